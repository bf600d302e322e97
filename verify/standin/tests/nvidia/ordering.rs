//! Work takes effect in the order of the calls, and waits for nothing else.

use evsharp_core::{Error, Result};
use evsharp_cuda::driver::Launch;

use crate::{child::with_driver, kernels::*};

#[test]
fn a_kernel_sees_the_first_contents_and_a_download_sees_its_result() {
    with_driver(|driver| {
        let [x, y] = words(driver, [5, 0])?;
        run(driver, &[add(y, x, 1)])?;
        assert_eq!(fetch(driver, y)?, 6);
        Ok(())
    });
}

#[test]
fn launches_in_a_recording_wait_for_writers_and_readers() {
    with_driver(|driver| {
        let [x, y, z, w] = words(driver, [1, 0, 0, 0])?;
        run(driver, &[add(y, x, 10), add(z, y, 100), add(y, x, 1000), add(w, x, 5), add(w, x, 7)])?;
        assert_eq!([fetch(driver, y)?, fetch(driver, z)?, fetch(driver, w)?], [1001, 111, 8]);
        Ok(())
    });
}

#[test]
fn launches_that_declare_no_conflict_are_not_ordered() {
    with_driver(|driver| {
        let [x, y, z] = words(driver, [1, 0, 0])?;
        let mut undeclared = add(z, y, 100);
        undeclared.accesses.remove(0);
        run(driver, &[add(y, x, 10), undeclared])?;
        assert_eq!(fetch(driver, z)?, 100);
        Ok(())
    });
}

#[test]
fn a_download_does_not_wait_for_a_replay_that_it_does_not_conflict_with() {
    with_driver(|driver| {
        let [x, y, z] = words(driver, [1, 0, 0])?;
        run(driver, &[add(y, x, 10)])?;
        // Had this one run, its fault would show.
        run(driver, &[add(z, 8, 0)])?;
        assert_eq!(fetch(driver, y)?, 11);
        let Err(Error::Device { cause, .. }) = fetch(driver, z) else { panic!("the fault did not surface") };
        assert_eq!(cause, "cuEventSynchronize failed with CUDA_ERROR_LAUNCH_FAILED (a kernel faulted)");
        Ok(())
    });
}

#[test]
fn finishing_reports_a_fault() {
    with_driver(|driver| {
        let [x] = words(driver, [1])?;
        run(driver, &[add(x, 8, 0)])?;
        assert!(matches!(driver.finish(), Err(Error::Device { .. })));
        Ok(())
    });
}

#[test]
fn a_forgotten_recording_still_takes_effect() {
    with_driver(|driver| {
        let [x, y] = words(driver, [5, 0])?;
        let recording = driver.record(&[add(y, x, 1)])?;
        driver.replay(recording)?;
        driver.forget(recording)?;
        assert_eq!(fetch(driver, y)?, 6);
        Ok(())
    });
}

#[test]
fn the_grid_the_block_and_several_parameters_arrive() {
    with_driver(|driver| {
        let [x] = words(driver, [0])?;
        let arguments = [123_456, x].map(u64::to_le_bytes).concat();
        run(driver, &[Launch { kernel: "find".into(), grid: [2, 3, 4], block: [5, 6, 7], arguments, ..add(x, x, 0) }])?;
        assert_eq!(fetch(driver, x)?, 123_456);
        Ok(())
    });
}

#[test]
fn random_programs_match_running_them_in_order() {
    const WORDS: usize = 5;
    let mut seed = 1u64;
    let mut below = move |bound: usize| {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (seed >> 33) as usize % bound
    };
    with_driver(|driver| {
        for _ in 0..50 {
            let (mut on_device, mut on_host) = ([0; WORDS], [0; 2 * WORDS]);
            let addresses = words(driver, on_device)?;
            // Each word has two mirrors.
            let mirrors: Vec<_> =
                (0..2 * WORDS).map(|index| mirror(driver, addresses[index / 2])).collect::<Result<_>>()?;
            let mut recordings = Vec::new();
            for length in 0..6 {
                let sums: Vec<_> = (0..length).map(|_| (below(WORDS), below(WORDS), below(1000) as u32)).collect();
                let launches = sums.iter().map(|&(to, from, amount)| add(addresses[to], addresses[from], amount));
                recordings.push((driver.record(&launches.collect::<Vec<_>>())?, sums));
            }
            for _ in 0..200 {
                let index = below(mirrors.len());
                match below(8) {
                    0 => assert_eq!(held(driver, mirrors[index])?, on_host[index]),
                    1 => {
                        on_host[index] = below(1000) as u32;
                        driver.host(mirrors[index])?.copy_from_slice(&on_host[index].to_le_bytes());
                    }
                    2 | 3 => {
                        on_device[index / 2] = on_host[index];
                        driver.upload(mirrors[index], 4)?;
                    }
                    4 | 5 => {
                        on_host[index] = on_device[index / 2];
                        driver.download(mirrors[index], 4)?;
                    }
                    _ => {
                        let (recording, sums) = &recordings[below(recordings.len())];
                        sums.iter().for_each(|&(to, from, amount)| on_device[to] = on_device[from] + amount);
                        driver.replay(*recording)?;
                    }
                }
            }
            driver.free(addresses[0])?;
        }
        Ok(())
    });
}
