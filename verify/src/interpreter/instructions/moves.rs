//! Instructions that pass bits on unchanged.

use super::{
    Operation,
    form::{Decoded, Form},
    types::{Class, with_unsigned},
};
use crate::interpreter::{
    memory::window,
    ptx::{Operand, Space},
    registers::{LANES, Register, each},
};

/// `mov`, which also packs and unpacks vectors, with the first element lowest.
pub fn copy(form: &mut Form) -> Decoded {
    let of = form.typed(|of| of.bits != 8)?;
    let splits = |parts: &[Operand]| of.class == Class::Bits && matches!((of.bits, parts.len()), (_, 2) | (32.., 4));
    match form.remaining() {
        [Operand::Vector(parts), _] if splits(parts) => unpack(form, of.bits, parts.len()),
        [_, Operand::Vector(parts)] if splits(parts) => pack(form, of.bits, parts.len()),
        _ if of.class == Class::Predicate => {
            let (d, a) = (form.destination(1)?, form.condition()?);
            Operation::compute(move |registers, active| registers.set_predicate(d, a.holds(registers), active))
        }
        _ => with_unsigned!(of, T => form.unary(|a: T| a)),
    }
}

fn pack(form: &mut Form, bits: u32, count: usize) -> Decoded {
    let (whole, step) = (form.destination(bits)?, bits / count as u32);
    let parts: Vec<Register> = form.vector(count)?.iter().map(|part| form.read(part, step)).collect::<Decoded<_>>()?;
    Operation::compute(move |registers, active| {
        let mut packed = [0u64; LANES];
        for &part in parts.iter().rev() {
            let part = registers.bits(part);
            packed = each(|lane| packed[lane].wrapping_shl(step) | part[lane]);
        }
        registers.set_bits(whole, &packed, active);
    })
}

fn unpack(form: &mut Form, bits: u32, count: usize) -> Decoded {
    let step = bits / count as u32;
    let parts: Vec<Register> =
        form.vector(count)?.iter().map(|part| form.written(part, step)).collect::<Decoded<_>>()?;
    let whole = form.source(bits)?;
    Operation::compute(move |registers, active| {
        let mut rest = registers.bits(whole);
        for &part in &parts {
            registers.set_bits(part, &rest, active);
            rest = each(|lane| rest[lane].wrapping_shr(step));
        }
    })
}

/// `selp`.
pub fn select(form: &mut Form) -> Decoded {
    let of = form.typed(|of| of.bits >= 16)?;
    let (d, a, b, condition) =
        (form.destination(of.bits)?, form.source(of.bits)?, form.source(of.bits)?, form.condition()?);
    with_unsigned!(of, T => Operation::compute(move |registers, active| {
        let (a, b, chosen) = (registers.get::<T>(a), registers.get::<T>(b), condition.holds(registers));
        let select = |lane: usize| {
            let first = T::from(chosen & 1 << lane != 0).wrapping_neg();
            a[lane] & first | b[lane] & !first
        };
        registers.set(d, each(select), active);
    }))
}

/// `cvta`.
pub fn convert_address(form: &mut Form) -> Decoded {
    let space = form.space(&[Space::Global, Space::Shared, Space::Local, Space::Param]).ok_or("the state space")?;
    let step = if form.flag("to") { window(space).wrapping_neg() } else { window(space) };
    form.type_in(&[Class::Unsigned], 64)?;
    form.unary(move |address: u64| address.wrapping_add(step))
}
