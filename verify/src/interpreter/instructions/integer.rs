//! Integer arithmetic.

use super::{
    form::{Decoded, Form},
    types::{Class, Type, with_integer, with_unsigned},
};

const INTEGERS: &[Class] = &[Class::Unsigned, Class::Signed];

pub fn decode(form: &mut Form) -> Decoded {
    let of = form.type_in(if matches!(form.name, "abs" | "neg") { &[Class::Signed] } else { INTEGERS }, 16)?;
    let bits = of.bits;
    match form.name {
        "add" => with_unsigned!(of, T => form.binary(T::wrapping_add)),
        "sub" => with_unsigned!(of, T => form.binary(T::wrapping_sub)),
        "min" => with_integer!(of, T => form.binary(T::min)),
        "max" => with_integer!(of, T => form.binary(T::max)),
        "neg" => with_unsigned!(of, T => form.unary(T::wrapping_neg)),
        "abs" => form.scalar(bits, [bits], move |[a]| of.integer(a).unsigned_abs() as u64),
        // The manual leaves division by zero to the machine.
        "div" => form.scalar(bits, [bits; 2], move |[a, b]| divide(of, a, b).map_or(u64::MAX, |pair| pair.0)),
        "rem" => form.scalar(bits, [bits; 2], move |[a, b]| divide(of, a, b).map_or(u64::MAX, |pair| pair.1)),
        _ => multiply(form, of),
    }
}

/// The quotient, rounded towards zero, and the remainder.
#[inline]
fn divide(of: Type, a: u64, b: u64) -> Option<(u64, u64)> {
    let (a, b) = (of.extend(a), of.extend(b));
    let quotient = if of.is_signed() && b != 0 { (a as i64).wrapping_div(b as i64) as u64 } else { a.checked_div(b)? };
    Some((quotient, a.wrapping_sub(quotient.wrapping_mul(b))))
}

fn multiply(form: &mut Form, of: Type) -> Decoded {
    let (part, adds, bits) = (form.one_of(&["lo", "hi", "wide"])?, form.name == "mad", of.bits);
    match (part, adds, bits, of.is_signed()) {
        ("lo", false, ..) => with_unsigned!(of, T => form.binary(T::wrapping_mul)),
        ("lo", true, ..) => with_unsigned!(of, T => form.ternary(|a: T, b: T, c: T| a.wrapping_mul(b).wrapping_add(c))),
        ("wide", _, 64, _) => Err("a product of 128 bits".into()),
        ("wide", false, 32, true) => form.binary(|a: i32, b: i32| i64::from(a).wrapping_mul(b.into())),
        ("wide", false, 32, false) => form.binary(|a: u32, b: u32| u64::from(a).wrapping_mul(b.into())),
        _ => {
            let (result, dropped) = if part == "hi" { (bits, bits) } else { (2 * bits, 0) };
            let product = move |a, b| (of.integer(a).wrapping_mul(of.integer(b)) >> dropped) as u64;
            if adds {
                form.scalar(result, [bits, bits, result], move |[a, b, c]| product(a, b).wrapping_add(c))
            } else {
                form.scalar(result, [bits; 2], move |[a, b]| product(a, b))
            }
        }
    }
}

/// `mul24.lo` and `mad24.lo`.
pub fn decode_24_bits(form: &mut Form) -> Decoded {
    form.one_of(&["lo"])?;
    let of = Type { bits: 24, ..form.typed(|of| INTEGERS.contains(&of.class) && of.bits == 32)? };
    let product = move |a, b| of.extend(a).wrapping_mul(of.extend(b));
    match form.name {
        "mul24" => form.scalar(32, [32; 2], move |[a, b]| product(a, b)),
        _ => form.scalar(32, [32; 3], move |[a, b, c]| product(a, b).wrapping_add(c)),
    }
}
