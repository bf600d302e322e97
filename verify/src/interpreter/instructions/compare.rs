//! Comparisons.

use super::{
    Operation,
    bitwise::connective,
    form::{Decoded, Form},
    types::{Class, Type, with_integer},
};
use crate::interpreter::{
    float::{Format, Rounding, flush},
    registers::{ALL, LANES, Lane, Mask, Register, Registers, each},
};

const LESS: u8 = 1;
const EQUAL: u8 = 2;
const GREATER: u8 = 4;
const UNORDERED: u8 = 8;

/// The outcomes that each comparison accepts.
const ORDERED: [(&str, u8); 6] = [
    ("eq", EQUAL),
    ("ne", LESS | GREATER),
    ("lt", LESS),
    ("le", LESS | EQUAL),
    ("gt", GREATER),
    ("ge", GREATER | EQUAL),
];
const UNSIGNED: [(&str, u8); 4] = [("lo", LESS), ("ls", LESS | EQUAL), ("hi", GREATER), ("hs", GREATER | EQUAL)];
const FLOAT: [(&str, u8); 8] = [
    ("equ", EQUAL | UNORDERED),
    ("neu", !EQUAL),
    ("ltu", LESS | UNORDERED),
    ("leu", !GREATER),
    ("gtu", GREATER | UNORDERED),
    ("geu", !LESS),
    ("num", !UNORDERED),
    ("nan", UNORDERED),
];

/// The lanes in which two registers compare in one of the accepted ways.
type Test = Box<dyn Fn(&Registers, Register, Register) -> Mask + Send + Sync>;

/// `setp`, and `set`, which writes a number.
pub fn compare(form: &mut Form) -> Decoded {
    let is_single = |of: Type| of.bits >= 16 && !of.is_pair();
    let result = (form.name == "set").then(|| form.typed(|of| is_single(of) && of.class != Class::Bits)).transpose()?;
    let of = form.typed(is_single)?;
    let test = test(form, of)?;
    let combine = form.option(&["and", "or", "xor"]).map(connective);
    let (d, opposite) = form.destination_pair(result.map_or(1, |result| result.bits))?;
    let (a, b) = (form.source(of.bits)?, form.source(of.bits)?);
    let extra = combine.map(|combine| form.condition().map(|condition| (combine, condition))).transpose()?;
    let one = result.and_then(Type::format).map_or(u64::MAX, |format| format.encode(1.0.into(), Rounding::Nearest));
    Operation::compute(move |registers, active| {
        let passed = test(registers, a, b);
        let combined =
            |passed| extra.map_or(passed, |(combine, condition)| combine(passed, condition.holds(registers)));
        let (passed, failed) = (combined(passed), combined(!passed));
        match result {
            None => registers.set_predicate(d, passed, active),
            Some(_) => registers.set_bits(d, &each(|lane| u64::from(passed >> lane & 1) * one), active),
        }
        opposite.into_iter().for_each(|opposite| registers.set_predicate(opposite, failed, active));
    })
}

fn test(form: &mut Form, of: Type) -> Decoded<Test> {
    let (common, own): (&[_], &[_]) = match of.class {
        Class::Float(_) => (&ORDERED, &FLOAT),
        Class::Unsigned => (&ORDERED, &UNSIGNED),
        Class::Signed => (&ORDERED, &[]),
        _ => (&ORDERED[..2], &[]),
    };
    let &(_, accepted) = common.iter().chain(own).find(|(name, _)| form.flag(name)).ok_or("the comparison")?;
    let flushes = of.format() == Some(Format::F32) && form.flag("ftz");
    Ok(match of.format() {
        None => with_integer!(of, T => native::<T>(accepted)),
        Some(Format::F32) if !flushes => native::<f32>(accepted),
        Some(format) => {
            form.needs(if format == Format::Bf16 { 90 } else { 0 })?;
            Box::new(move |registers, a, b| {
                let value = |bits| format.decode(if flushes { flush(bits) } else { bits });
                passing(&registers.bits(a).map(value), &registers.bits(b).map(value), accepted)
            })
        }
    })
}

fn native<T: Lane + PartialOrd>(accepted: u8) -> Test {
    Box::new(move |registers, a, b| passing::<T>(&registers.get(a), &registers.get(b), accepted))
}

#[inline(always)]
fn passing<T: Copy + PartialOrd>(a: &[T; LANES], b: &[T; LANES], accepted: u8) -> Mask {
    let (mut less, mut equal, mut greater) = (0, 0, 0);
    for lane in 0..LANES {
        let bit: Mask = 1 << lane;
        less |= if a[lane] < b[lane] { bit } else { 0 };
        equal |= if a[lane] == b[lane] { bit } else { 0 };
        greater |= if a[lane] > b[lane] { bit } else { 0 };
    }
    let when = |outcome: u8| if accepted & outcome == 0 { 0 } else { ALL };
    less & when(LESS) | equal & when(EQUAL) | greater & when(GREATER) | !(less | equal | greater) & when(UNORDERED)
}

/// `testp`.
pub fn classify(form: &mut Form) -> Decoded {
    let test: fn(f64) -> bool = match form.one_of(&["finite", "infinite", "number", "notanumber"])? {
        "finite" => f64::is_finite,
        "infinite" => f64::is_infinite,
        "number" => |value| !value.is_nan(),
        _ => f64::is_nan,
    };
    let of = form.type_in(&[Class::Float(Format::F32), Class::Float(Format::F64)], 32)?;
    let format = if of.bits == 32 { Format::F32 } else { Format::F64 };
    form.scalar(1, [of.bits], move |[a]| test(format.decode(a)).into())
}
