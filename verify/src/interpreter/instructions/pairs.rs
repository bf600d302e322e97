//! Arithmetic on pairs of halves, rounded to nearest. Kernels do much of it, so it is vectorised.

use multiversion::multiversion;

use super::{
    Operation,
    arithmetic::extreme,
    form::{Decoded, Form},
};
use crate::interpreter::{
    float::{Exact, Format, Rounding, widen_bf16, widen_f16},
    registers::{LANES, Mask, Register, Registers, each},
};

/// The lower halves of a register, and its upper halves.
pub type Halves = [[f64; LANES]; 2];

#[derive(Clone, Copy)]
pub enum Function {
    MultiplyAdd,
    Extreme {
        least: bool,
        keeps_nan: bool,
    },
    /// Two f32s, of which the first fills the upper half.
    Narrow,
}

struct Pairs {
    function: Function,
    format: Format,
    rectifies: bool,
    destination: Register,
    sources: [Register; 3],
}

pub fn decode(form: &mut Form, function: Function, format: Format, rectifies: bool) -> Decoded {
    let (destination, a, b) = (form.destination(32)?, form.source(32)?, form.source(32)?);
    let c = if matches!(function, Function::MultiplyAdd) { form.source(32)? } else { b };
    let pairs = Pairs { function, format, rectifies, destination, sources: [a, b, c] };
    Operation::compute(move |registers, active| compute(registers, &pairs, active))
}

#[multiversion(targets("x86_64+avx512f+avx512vl+avx512bw+avx512dq", "x86_64+avx2+fma"))]
fn compute(registers: &mut Registers, pairs: &Pairs, active: Mask) {
    let ([a, b, c], format) = (pairs.sources, pairs.format);
    let mut results: Halves = [[0.0; LANES]; 2];
    match pairs.function {
        Function::Narrow => {
            let (upper, lower) = (registers.get::<f32>(a), registers.get::<f32>(b));
            results = [each(|lane| lower[lane].into()), each(|lane| upper[lane].into())];
        }
        Function::MultiplyAdd => {
            let (a, b) = (widen(&registers.get(a), format), widen(&registers.get(b), format));
            let c = widen(&registers.get(c), format);
            let (a, b, c) = (a.as_flattened(), b.as_flattened(), c.as_flattened());
            for (index, result) in results.as_flattened_mut().iter_mut().enumerate() {
                *result = Exact::sum(a[index] * b[index], c[index], Rounding::Nearest).to_odd();
            }
        }
        Function::Extreme { least, keeps_nan } => {
            let (a, b) = (widen(&registers.get(a), format), widen(&registers.get(b), format));
            for (index, result) in results.as_flattened_mut().iter_mut().enumerate() {
                *result = extreme(a.as_flattened()[index], b.as_flattened()[index], least, keeps_nan);
            }
        }
    }
    let mut bits = [0; 2 * LANES];
    for (bits, &result) in bits.iter_mut().zip(results.as_flattened()) {
        *bits = format.nearest(if pairs.rectifies & (result <= 0.0) { 0.0 } else { result }) as u32;
    }
    registers.set(pairs.destination, each(|lane| bits[LANES + lane] << 16 | bits[lane]), active);
}

#[inline(always)]
pub fn widen(pairs: &[u32; LANES], format: Format) -> Halves {
    let mut halves = [[0.0; LANES]; 2];
    let [lower, upper] = &mut halves;
    let lanes = lower.iter_mut().zip(upper).zip(pairs);
    if format == Format::F16 {
        for ((lower, upper), &pair) in lanes {
            (*lower, *upper) = (widen_f16(pair).into(), widen_f16(pair >> 16).into());
        }
    } else {
        for ((lower, upper), &pair) in lanes {
            (*lower, *upper) = (widen_bf16(pair).into(), widen_bf16(pair >> 16).into());
        }
    }
    halves
}
