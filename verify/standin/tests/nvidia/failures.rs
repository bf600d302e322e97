//! The driver's errors reach the caller.

use evsharp_core::{Error, Result};
use evsharp_cuda::{
    Nvidia,
    driver::{Device, Driver, Launch},
};

use crate::{child::*, kernels::*};

/// Uses every entry point, and leaves the driver for the caller to drop.
fn tour(kept: &mut Option<Box<dyn Driver>>) -> Result<()> {
    let nvidia = Nvidia::new(0)?;
    let driver = &mut **kept.insert(nvidia.open()?);
    let [x, y] = words(driver, [0, 0])?;
    let input = mirror(driver, x)?;
    let recording = driver.record(&[Launch { shared_bytes: 50 << 10, ..add(y, x, 1) }])?;
    send(driver, input, 5)?;
    driver.replay(recording)?;
    assert_eq!(fetch(driver, y)?, 6);
    driver.forget(recording)?;
    run(driver, &[add(y, x, 1)])?;
    driver.free(x)?;
    driver.finish()
}

#[test]
fn whichever_call_fails_is_reported_and_nothing_panics_or_leaks() {
    if is_child() {
        let mut driver = None;
        return eprintln!("outcome: {:?}", tour(&mut driver));
    }
    let mut reported = 0;
    for number in 1.. {
        let log = spawn(&[("FAIL", &number.to_string())]);
        let (before, outcome) = log.split_once("outcome: ").unwrap();
        if let Some(call) = before.trim().strip_prefix("stand-in: failing ") {
            let cause = format!("{call} failed with CUDA_ERROR_UNKNOWN (the stand-in was told to fail)");
            assert!(outcome.starts_with("Err(Device") && outcome.contains(&cause), "call {number}:\n{log}");
            reported += 1;
        } else if !outcome.contains("failing") {
            assert_eq!(outcome, "Ok(())\n");
            break;
        }
    }
    assert!(reported > 100, "the tour made only {reported} calls");
}

#[test]
fn an_error_that_nobody_knows_is_given_by_number() {
    on_standin(&[("FAIL", "cuGraphLaunch"), ("CODE", "4321")], || {
        assert_eq!(tour(&mut None).unwrap_err().to_string(), "NVIDIA GPU 0: cuGraphLaunch failed with error 4321");
    });
}

#[test]
fn a_copy_whose_event_cannot_be_recorded_is_over_when_that_is_reported() {
    on_standin(&[("FAIL", "cuEventRecord")], || {
        let driver = &mut *Nvidia::new(0).unwrap().open().unwrap();
        let [x] = words(driver, [7]).unwrap();
        let mirror = mirror(driver, x).unwrap();
        assert!(driver.download(mirror, 4).is_err());
        assert_eq!(held(driver, mirror), Ok(7));
    });
}

#[test]
fn running_out_of_memory_is_told_apart_and_can_be_survived() {
    on_standin(&[("MEMORY", "1000"), ("PINNED", "100")], || {
        let mut driver = Nvidia::new(0).unwrap().open().unwrap();
        let address = driver.allocate(600, &[]).unwrap();
        assert_eq!(driver.allocate(500, &[]), Err(Error::OutOfMemory { bytes: 500 }));
        assert_eq!(driver.mirror(address..address + 200), Err(Error::OutOfMemory { bytes: 200 }));
        driver.free(address).unwrap();
        driver.allocate(500, &[]).unwrap();
    });
}

#[test]
fn a_refused_launch_is_explained() {
    with_driver(|driver| {
        let mut explain = |launch, expected| {
            let message = driver.record(&[launch]).unwrap_err().to_string();
            assert!(message.contains(expected), "{message}");
        };
        let valid = || add(0, 0, 0);
        explain(Launch { ptx: ".target sm_120", ..valid() }, "does not compile): the target sm_120 is newer");
        explain(Launch { ptx: "\0", ..valid() }, "NUL");
        explain(Launch { kernel: "absent".into(), ..valid() }, "NOT_FOUND (nothing has that name): `absent`");
        explain(Launch { block: [2048, 1, 1], ..valid() }, "`add` with [1, 1, 1] blocks of [2048, 1, 1] threads");
        explain(Launch { arguments: vec![0; 8], ..valid() }, "cuGraphAddKernelNode_v2 failed");
        Ok(())
    });
}
