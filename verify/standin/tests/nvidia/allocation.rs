//! Replays and transfers leave the heap alone. The stand-in has an allocator of its own, so it is not counted.

use std::{
    alloc::{GlobalAlloc, Layout, System},
    cell::Cell,
};

use crate::{child::with_driver, kernels::*};

thread_local! {
    /// By thread, so that the test runner is not counted.
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn nothing_allocates_from_the_first_frame_on() {
    with_driver(|driver| {
        let [x, y] = words(driver, [0, 0])?;
        let (input, output, recording) = (mirror(driver, x)?, mirror(driver, y)?, driver.record(&[add(y, x, 1)])?);
        let before = ALLOCATIONS.get();
        assert!(before > 0);
        for value in 0..100 {
            send(driver, input, value)?;
            driver.replay(recording)?;
            driver.download(output, 4)?;
            assert_eq!(held(driver, output)?, value + 1);
        }
        assert_eq!(ALLOCATIONS.get(), before);
        Ok(())
    });
}
