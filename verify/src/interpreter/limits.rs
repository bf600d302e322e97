//! What a driver would refuse to launch.

use evsharp_cuda::driver::{Gpu, Launch};

use super::kernel::Kernel;

const GRID: [u32; 3] = [i32::MAX as u32, 65_535, 65_535];
const BLOCK: [u32; 3] = [1024, 1024, 64];
const THREADS: u128 = 1024;
const STATIC_SHARED_BYTES: usize = 48 << 10;
const PARAM_BYTES: usize = 4 << 10;
const LOCAL_BYTES: usize = 512 << 10;

/// Says which limit a launch breaks, if any.
pub fn broken(launch: &Launch, kernel: &Kernel, gpu: &Gpu) -> Option<String> {
    let (Launch { grid, block, .. }, layout) = (launch, &kernel.layout);
    let within = |sizes: &[u32; 3], most: [u32; 3]| (0..3).all(|axis| (1..=most[axis]).contains(&sizes[axis]));
    let threads = |sizes: &[u32; 3]| sizes.iter().map(|&size| u128::from(size)).product::<u128>();
    if !within(grid, GRID) {
        return Some(format!("the grid {grid:?} is empty or larger than {GRID:?}"));
    }
    if !within(block, BLOCK) || threads(block) > THREADS {
        return Some(format!("the block {block:?} is empty, or larger than {BLOCK:?} or {THREADS} threads"));
    }
    if let Some(largest) = kernel.largest_block.filter(|largest| threads(block) > threads(largest)) {
        return Some(format!("the block {block:?} has more threads than .maxntid {largest:?}"));
    }
    if let Some(required) = kernel.required_block.filter(|required| required != block) {
        return Some(format!("the block {block:?} is not .reqntid {required:?}"));
    }
    if launch.arguments.len() != layout.param_bytes {
        return Some(format!("{} bytes of arguments for {} of parameters", launch.arguments.len(), layout.param_bytes));
    }
    let sizes = [
        ("static shared memory", layout.static_shared_bytes, STATIC_SHARED_BYTES),
        ("shared memory", layout.static_shared_bytes.saturating_add(launch.shared_bytes), gpu.shared_bytes),
        ("parameters", layout.param_bytes, PARAM_BYTES),
        ("local memory", layout.local_bytes, LOCAL_BYTES),
    ];
    let (what, bytes, most) = sizes.into_iter().find(|(_, bytes, most)| bytes > most)?;
    Some(format!("{bytes} bytes of {what} are more than {most}"))
}
