//! Logic, shifts and bit fields.

use super::{
    Operation,
    form::{Decoded, Form},
    lanewise::scalar,
    types::{Class, Type, with_integer, with_unsigned},
};
use crate::interpreter::{ptx::Operand, registers::Mask};

pub fn logic(form: &mut Form) -> Decoded {
    let of = form.typed(|of| of.class == Class::Predicate || of.class == Class::Bits && of.bits >= 16)?;
    match form.name {
        _ if of.class == Class::Predicate => predicate_logic(form),
        "and" => with_unsigned!(of, T => form.binary(|a: T, b: T| a & b)),
        "or" => with_unsigned!(of, T => form.binary(|a: T, b: T| a | b)),
        "xor" => with_unsigned!(of, T => form.binary(|a: T, b: T| a ^ b)),
        _ => with_unsigned!(of, T => form.unary(|a: T| !a)),
    }
}

/// `and`, `or` or `xor` of sets of lanes, and otherwise `not` of the first.
pub fn connective(name: &str) -> fn(Mask, Mask) -> Mask {
    match name {
        "and" => |a, b| a & b,
        "or" => |a, b| a | b,
        "xor" => |a, b| a ^ b,
        _ => |a, _| !a,
    }
}

fn predicate_logic(form: &mut Form) -> Decoded {
    let (combine, d, a) = (connective(form.name), form.destination(1)?, form.condition()?);
    let b = if form.name == "not" { a } else { form.condition()? };
    Operation::compute(move |registers, active| {
        registers.set_predicate(d, combine(a.holds(registers), b.holds(registers)), active);
    })
}

pub fn shift(form: &mut Form) -> Decoded {
    let left = form.name == "shl";
    let of = form.type_in(if left { &[Class::Bits] } else { &[Class::Bits, Class::Unsigned, Class::Signed] }, 16)?;
    // One amount for all lanes vectorises on any CPU.
    if let [_, _, Operand::Integer(amount)] = *form.remaining()
        && amount < of.bits.into()
    {
        let amount = amount as u32;
        let operation = match left {
            true => with_unsigned!(of, T => form.unary(move |a: T| a.wrapping_shl(amount))),
            false => with_integer!(of, T => form.unary(move |a: T| a.wrapping_shr(amount))),
        };
        return form.literal().and(operation);
    }
    form.scalar(of.bits, [of.bits, 32], move |[a, amount]| match left {
        true => a.unbounded_shl(amount as u32),
        false if of.is_signed() => (of.extend(a) as i64).unbounded_shr(amount as u32) as u64,
        false => a.unbounded_shr(amount as u32),
    })
}

pub fn funnel_shift(form: &mut Form) -> Decoded {
    let (left, clamps) = (form.one_of(&["l", "r"])? == "l", form.one_of(&["clamp", "wrap"])? == "clamp");
    form.typed(|of| of == Type::B32)?;
    form.scalar(32, [32; 3], move |[low, high, amount]| {
        let (both, amount) = (high << 32 | low, if clamps { amount.min(32) } else { amount % 32 });
        if left { both << amount >> 32 } else { both >> amount }
    })
}

/// `bfe` and `bfi`.
pub fn field(form: &mut Form) -> Decoded {
    let ones = |length: u64| !u64::MAX.unbounded_shl(length as u32);
    if form.name == "bfi" {
        let bits = form.type_in(&[Class::Bits], 32)?.bits;
        return form.scalar(bits, [bits, bits, 32, 32], move |[field, into, start, length]| {
            let start = start as u32 & 0xff;
            let place = ones(length & 0xff).unbounded_shl(start);
            into & !place | field.unbounded_shl(start) & place
        });
    }
    let of = form.type_in(&[Class::Unsigned, Class::Signed], 32)?;
    form.scalar(of.bits, [of.bits, 32, 32], move |[a, start, length]| {
        // Beyond its top, a value goes on with its sign.
        let shifted = (of.integer(a) >> (start & 0xff).min(64)) as u64;
        match length as u32 & 0xff {
            0 => 0,
            length => Type { bits: length.min(64), ..of }.extend(shifted),
        }
    })
}

/// `popc`, `clz`, `brev` and `bfind`.
pub fn scan(form: &mut Form) -> Decoded {
    let of = form.type_in(if form.name == "bfind" { &[Class::Unsigned, Class::Signed] } else { &[Class::Bits] }, 32)?;
    let (bits, unused) = (of.bits, 64 - of.bits);
    match form.name {
        "popc" => form.scalar(32, [bits], |[a]| a.count_ones().into()),
        "clz" => form.scalar(32, [bits], move |[a]| (a.leading_zeros() - unused).into()),
        "brev" => form.scalar(bits, [bits], move |[a]| a.reverse_bits() >> unused),
        _ => {
            let from_top = form.flag("shiftamt");
            form.scalar(32, [bits], move |[a]| {
                let highest = if of.integer(a) < 0 { !of.extend(a) } else { a }.checked_ilog2();
                highest.map_or(u32::MAX, |bit| if from_top { bits - 1 - bit } else { bit }).into()
            })
        }
    }
}

pub fn permute(form: &mut Form) -> Decoded {
    form.typed(|of| of == Type::B32)?;
    form.scalar(32, [32; 3], |[low, high, selectors]| {
        (0..4).fold(0, |result, place| {
            let selector = selectors >> (4 * place);
            let byte = (high << 32 | low) >> (8 * (selector & 7)) & 0xff;
            result | (if selector & 8 == 0 { byte } else { (byte >> 7) * 0xff }) << (8 * place)
        })
    })
}

/// `lop3`, whose literal is a truth table.
pub fn lookup(form: &mut Form) -> Decoded {
    form.typed(|of| of == Type::B32)?;
    let (destination, sources) = (form.destination(32)?, [form.source(32)?, form.source(32)?, form.source(32)?]);
    let table = form.literal()?;
    scalar(destination, sources, move |[a, b, c]| {
        let term = |row: u64, bit: u64, value: u64| if row & bit == 0 { !value } else { value };
        let rows = (0..8).filter(|row| table >> row & 1 == 1);
        rows.fold(0, |result, row| result | term(row, 4, a) & term(row, 2, b) & term(row, 1, c))
    })
}
