//! Which GPUs `evsharp` keeps open.

use cudarc::driver::{result, sys};
use evsharp::{Config, Deblurrer, Method, Placement, Size};

use crate::child::*;

/// Makes a deblurrer and drops it. Gives where it was, and whether the context is still there.
fn visit(event_capacity: usize) -> (Placement, bool) {
    let config = Config::new(Size::new(4, 4), Size::new(4, 4)).threads(1).event_capacity(event_capacity);
    let placement = Deblurrer::new(Method::Edi { threshold: 0.3 }, config).unwrap().placement().clone();
    let mut active = 0;
    // SAFETY: the pointers are to locals.
    unsafe { sys::cuDevicePrimaryCtxGetState(result::device::get(0).unwrap(), &mut 0, &mut active) }.result().unwrap();
    (placement, active == 1)
}

#[test]
fn a_gpu_stays_open_only_once_it_has_taken_work() {
    on_standin(&[("MEMORY", "1000000")], || {
        let (fits, too_many) = (10, 100_000);
        assert!(matches!(visit(too_many), (Placement::CpuAfter(_), false)));
        assert!(matches!(visit(fits), (Placement::Gpu(_), true)));
        assert!(matches!(visit(too_many), (Placement::CpuAfter(_), true)));
    });
}
