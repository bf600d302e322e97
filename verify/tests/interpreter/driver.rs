//! Allocations, mirrors and recordings.

use std::ops::Range;

use evsharp_core::Error;
use evsharp_cuda::driver::{Access, Device, Driver, Launch, Mode};
use evsharp_verify::interpreter::Interpreter;

use crate::bench::{cause, module};

const OUT: &str = "out of bounds";

fn driver() -> Box<dyn Driver> {
    Interpreter::ampere().open().unwrap()
}

/// One thread, whose `%in` and `%out` are both `address`.
fn launch(body: &str, address: u64, accesses: &[(Range<u64>, Mode)]) -> Launch {
    let accesses = accesses.iter().cloned().map(|(bytes, mode)| Access { bytes, mode }).collect();
    let (ptx, arguments) = (module(80, "", body), address.to_le_bytes().repeat(2));
    Launch { ptx, kernel: "test".into(), grid: [1; 3], block: [1; 3], shared_bytes: 0, arguments, accesses }
}

#[test]
fn transfers_move_only_the_bytes_asked_for() {
    let mut driver = driver();
    driver.allocate(1, &[]).unwrap();
    let address = driver.allocate(40, &[9; 20]).unwrap();
    let (part, whole) =
        (driver.mirror(address + 19..address + 30).unwrap(), driver.mirror(address..address + 40).unwrap());
    assert!(address % 256 == 0 && driver.host(part).unwrap().as_ptr().addr() % 8 == 0);
    assert_eq!(driver.host(part).unwrap(), [0; 11]);
    driver.host(part).unwrap().fill(5);
    driver.upload(part, 3).unwrap();
    assert!(cause(driver.download(whole, 23), "uninitialised").contains("byte 22 "));
    driver.download(whole, 22).unwrap();
    assert_eq!(driver.host(whole).unwrap()[18..24], [9, 5, 5, 5, 0, 0]);
    cause(driver.upload(part, 12), OUT);
    cause(driver.download(part, 12), OUT);
}

#[test]
fn ranges_must_lie_in_one_live_allocation() {
    let mut driver = driver();
    let [freed, address, next] = [256; 3].map(|bytes| driver.allocate(bytes, &[]).unwrap());
    driver.free(freed).unwrap();
    for range in [freed..freed + 1, address..address + 257, address..next + 1, address + 1..address, 0..1] {
        cause(driver.mirror(range.clone()), OUT);
        cause(driver.record(&[launch("", 0, &[(range, Mode::Read)])]), OUT);
    }
    driver.record(&[launch("", 0, &[(address..address + 256, Mode::Read), (0..0, Mode::Write)])]).unwrap();
    cause(driver.allocate(1, &[0; 2]), OUT);
}

#[test]
fn freeing_makes_only_its_own_handles_stale() {
    let mut driver = driver();
    let [(address, mirror, recording), (_, other_mirror, other_recording)] = [8; 2].map(|bytes| {
        let address = driver.allocate(bytes, &[]).unwrap();
        let launches = [launch("", 0, &[(address..address + 8, Mode::Read)])];
        (address, driver.mirror(address..address + 8).unwrap(), driver.record(&launches).unwrap())
    });
    assert!(driver.free(address + 1).is_err());
    driver.free(address).unwrap();
    assert!(driver.free(address).is_err() && driver.replay(recording).is_err());
    assert!(driver.host(mirror).is_err() && driver.upload(mirror, 0).is_err() && driver.download(mirror, 0).is_err());
    driver.forget(recording).unwrap();
    driver.upload(other_mirror, 8).unwrap();
    driver.replay(other_recording).unwrap();
    driver.forget(other_recording).unwrap();
    assert!(driver.replay(other_recording).is_err());
}

#[test]
fn launches_see_what_earlier_ones_wrote_until_it_is_declared_as_written() {
    let mut driver = driver();
    let address = driver.allocate(8, &[]).unwrap();
    let (all, increment) =
        (address..address + 8, "ld.global.u32 %r0, [%in]; add.u32 %r0, %r0, 1; st.global.u32 [%out], %r0;");
    let start = driver.record(&[launch("st.global.u64 [%out], 5;", address, &[(all.clone(), Mode::Write)])]).unwrap();
    let overlapping = [(all.clone(), Mode::Read), (address..address + 4, Mode::Update)];
    let twice = driver.record(&vec![launch(increment, address, &overlapping); 2]).unwrap();
    let discard = driver.record(&[launch("", address, &[(address + 3..address + 4, Mode::Write)])]).unwrap();
    let mirror = driver.mirror(all).unwrap();

    cause(driver.replay(twice), "uninitialised");
    [start, twice, twice].into_iter().try_for_each(|recording| driver.replay(recording)).unwrap();
    driver.download(mirror, 8).unwrap();
    assert_eq!(driver.host(mirror).unwrap(), 9u64.to_le_bytes());
    driver.replay(discard).unwrap();
    assert!(cause(driver.download(mirror, 8), "uninitialised").contains("byte 3 "));
}

#[test]
fn an_impossible_allocation_is_an_error() {
    for bytes in [1 << 60, usize::MAX] {
        assert_eq!(driver().allocate(bytes, &[]), Err(Error::OutOfMemory { bytes }));
    }
}
