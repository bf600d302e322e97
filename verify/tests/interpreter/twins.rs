//! nvcc's code for `oracles/twins.cu`, against the same source on the host and against Rust's maths.

use evsharp_cuda::driver::Device;
use evsharp_verify::interpreter::Interpreter;

use crate::bench::{Bench, bench};

const PTX: &str = include_str!("fixtures/twins.ptx");
const THREADS: usize = 16384;

/// The same as `operand` in the source.
pub fn operand(index: u64) -> u64 {
    const EDGES: [u64; 10] =
        [0, 1, 0x3f800000, 0x7f800000, 0x7fc00000, 0x7f7fffff, 0x477ff000, 0x33000000, 0x7c007bff, 0x4f000000];
    let random = (index + 1).wrapping_mul(0x9e3779b97f4a7c15);
    let random = (random ^ random >> 31).wrapping_mul(0xbf58476d1ce4e5b9);
    let random = random ^ random >> 29;
    let (edge, signs) = (EDGES[(random >> 8) as usize % 10], random & 0x8000000080000000);
    let (moderate, short) = (random & 0x80ffffff87ffffff | 0x3f00000038000000, random >> (random >> 58));
    let ties = [moderate & 0xfffffe00fffff000, (moderate + 0x8000000) & !0x7fff];
    [random, moderate, ties[0], ties[1], signs | edge, signs | edge << 32, short, !short][(random >> 40) as usize % 8]
}

fn results(device: &dyn Device, kernel: &'static str, operands: &[u64]) -> Vec<u64> {
    let (input, output_words) = (bytemuck::cast_slice(operands).to_vec(), 2 * THREADS);
    let twin = Bench { ptx: PTX, kernel, input, output_words, ..bench("") };
    bytemuck::pod_collect_to_vec(&twin.threads(256).blocks(THREADS as u32 / 256).run_on(device).unwrap())
}

#[test]
fn kernels_give_the_same_bits_as_their_host_twins() {
    check_bits(&Interpreter::ampere());
}

pub fn check_bits(device: &dyn Device) {
    let operands: Vec<u64> = (0..3 * THREADS as u64).map(operand).collect();
    let mix = |sum: u64, result: u64| (sum.rotate_left(5) ^ result).wrapping_mul(0x9e3779b97f4a7c15);
    let twins = include_str!("fixtures/twins.txt").lines().map(|line| line.split_once(' ').unwrap());
    assert_eq!(twins.clone().count(), PTX.matches(".entry").count() - PTX.matches(".entry library").count());
    let differs =
        |&(kernel, sum): &_| format!("{:016x}", results(device, kernel, &operands).into_iter().fold(0, mix)) != sum;
    assert_eq!(twins.filter(differs).collect::<Vec<_>>(), []);
}

#[test]
fn nvidias_maths_library_agrees_with_rusts() {
    let operands: Vec<u64> = (0..3 * THREADS as u64).map(operand).collect();
    let check = |kernel, function: fn(f64) -> f64, ulps: fn(f32) -> f32| {
        for (result, operands) in results(&Interpreter::ampere(), kernel, &operands).into_iter().zip(operands.chunks(3))
        {
            let x = f32::from_bits(operands[0] as u32);
            let expected = function(x.into()) as f32;
            // The kernels write NaN as 1.
            let expected = if expected.is_nan() { 1 } else { expected.to_bits().into() };
            assert!(result.abs_diff(expected) as f32 <= ulps(x), "{kernel}({x:e}) is {result:x}, not {expected:x}");
        }
    };
    check("library_exp", f64::exp, |_| 2.0);
    check("library_log", f64::ln, |_| 1.0);
    check("library_log1p", f64::ln_1p, |_| 1.0);
    check("library_tanh", f64::tanh, |_| 2.0);
    check("library_wide_log", f64::ln, |_| 0.0);
    check("library_fast_exp", f64::exp, |x| 2.0 + 1.2 * x.abs().min(104.0));
    check("library_fast_divide", |x| if x.abs() > 2f64.powi(126) { 0.0 / x } else { 3.0 / x }, |_| 2.0);
}
