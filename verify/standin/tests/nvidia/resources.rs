//! Memory, modules, contexts and threads. The stand-in also checks every test for leaks and early frees.

use std::{env, ptr, thread};

use cudarc::driver::{result, sys};
use evsharp_core::{Error, Result};
use evsharp_cuda::{
    Nvidia,
    driver::{Device, Launch},
};

use crate::{child::*, kernels::*};

#[test]
fn empty_things_are_allowed() {
    with_driver(|driver| {
        let nothing = driver.allocate(0, &[])?;
        let empty = driver.mirror(nothing..nothing)?;
        driver.upload(empty, 0)?;
        driver.download(empty, 0)?;
        assert!(driver.host(empty)?.is_empty());
        run(driver, &[])
    });
}

#[test]
fn a_mirror_starts_as_zeros_and_copies_only_what_is_asked() {
    with_driver(|driver| {
        let address = driver.allocate(16, &[1, 2, 3, 4, 5, 6])?;
        let mirror = driver.mirror(address + 1..address + 6)?;
        driver.upload(mirror, 1)?;
        driver.download(mirror, 3)?;
        assert_eq!(driver.host(mirror)?, [0, 3, 4, 0, 0]);

        assert!(driver.upload(mirror, 6).is_err() && driver.download(mirror, 6).is_err());
        assert!(driver.mirror(address + 8..address + 17).is_err() && driver.mirror(address - 1..address).is_err());
        assert!(driver.allocate(1, &[1, 2]).is_err());
        Ok(())
    });
}

#[test]
fn freeing_takes_what_touches_the_allocation_and_nothing_else() {
    with_driver(|driver| {
        let ([x], [y, z]) = (words(driver, [1])?, words(driver, [0, 0])?);
        let (touching, other) = (driver.record(&[add(y, x, 1)])?, driver.record(&[add(z, y, 1)])?);
        let (gone, kept) = (mirror(driver, x)?, mirror(driver, z)?);
        driver.replay(touching)?;
        driver.download(gone, 4)?;
        driver.free(x)?;

        assert_eq!(driver.replay(touching), Err(Error::Handle("recording")));
        assert_eq!(driver.upload(gone, 4), Err(Error::Handle("mirror")));
        assert_eq!(driver.free(x), Err(Error::Handle("allocation")));
        driver.forget(touching)?;
        driver.replay(other)?;
        driver.download(kept, 4)?;
        assert_eq!(held(driver, kept)?, 3);
        Ok(())
    });
}

#[test]
fn dropping_waits_for_every_stream() {
    with_driver(|driver| {
        let [x, y, z, w] = words(driver, [0; 4])?;
        let (up, down) = (mirror(driver, z)?, mirror(driver, w)?);
        run(driver, &[add(y, x, 1)])?;
        driver.upload(up, 4)?;
        driver.download(down, 4)
    });
}

#[test]
fn the_shared_memory_limit_is_raised_and_never_lowered() {
    with_driver(|driver| {
        let [x, y] = words(driver, [1, 0])?;
        let large = driver.record(&[Launch { shared_bytes: 64 << 10, ..add(y, x, 1) }])?;
        driver.record(&[Launch { shared_bytes: 50 << 10, ..add(y, x, 2) }])?;
        driver.replay(large)?;
        assert_eq!(fetch(driver, y)?, 2);

        let refusal = driver.record(&[Launch { shared_bytes: 1 << 20, ..add(y, x, 1) }]).unwrap_err().to_string();
        assert!(refusal.contains("cuFuncSetAttribute") && refusal.contains("1048576 bytes"), "{refusal}");
        Ok(())
    });
}

#[test]
fn a_module_is_loaded_once_for_all_drivers() {
    on_standin(&[], || {
        let gpu = Nvidia::new(0).unwrap();
        let record = |gpu: &Nvidia| gpu.open()?.record(&[add(0, 0, 0)]);
        record(&gpu).unwrap();
        // SAFETY: the only other thread is the test runner's, which is waiting for this one.
        unsafe { env::set_var("EVSHARP_STANDIN_FAIL", "cuModuleLoadDataEx") };
        record(&gpu).unwrap();
        record(&Nvidia::new(0).unwrap()).unwrap_err();
    });
}

#[test]
fn drivers_work_at_once_and_move_between_threads() {
    on_standin(&[], || {
        let gpu = Nvidia::new(0).unwrap();
        let threads = [1, 2, 3].map(|amount| {
            let mut driver = gpu.open().unwrap();
            let [x, y] = words(&mut *driver, [0, 0]).unwrap();
            thread::spawn(move || -> Result<u32> {
                (0..50).try_for_each(|_| run(&mut *driver, &[add(y, x, amount), add(x, y, 0)]))?;
                fetch(&mut *driver, x)
            })
        });
        assert_eq!(threads.map(|thread| thread.join().unwrap()), [Ok(50), Ok(100), Ok(150)]);
    });
}

#[test]
fn the_callers_context_is_left_as_it_was() {
    on_standin(&[], || {
        let work = || {
            let mut driver = Nvidia::new(0).unwrap().open().unwrap();
            assert!(driver.record(&[Launch { kernel: "absent".into(), ..add(0, 0, 0) }]).is_err());
        };
        work();
        assert_eq!(result::ctx::get_current(), Ok(None));
        let (device, mut active, mut context) = (result::device::get(0).unwrap(), 1, ptr::null_mut());
        // SAFETY: the pointers are to locals, and the context is retained before it is pushed.
        unsafe {
            sys::cuDevicePrimaryCtxGetState(device, &mut 0, &mut active).result().unwrap();
            sys::cuDevicePrimaryCtxRetain(&mut context, device).result().unwrap();
            sys::cuCtxPushCurrent_v2(context).result().unwrap();
        }
        assert_eq!(active, 0);

        work();
        assert_eq!(result::ctx::get_current(), Ok(Some(context)));
        // SAFETY: as above.
        unsafe { sys::cuDevicePrimaryCtxGetState(device, &mut 0, &mut active) }.result().unwrap();
        assert_eq!(active, 1);
    });
}
