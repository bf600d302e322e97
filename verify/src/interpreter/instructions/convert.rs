//! `cvt`.

use super::{
    Operation,
    arithmetic::Style,
    form::{Decoded, Form},
    lanewise::scalar,
    pairs::{self, Function},
    types::{Class, Type},
};
use crate::interpreter::{
    float::{Exact, Format, Rounding, canonical, widen_f16},
    registers::{Register, each},
};

const TO_FLOAT: [&str; 4] = ["rn", "rz", "rm", "rp"];
const TO_INTEGER: [&str; 4] = ["rni", "rzi", "rmi", "rpi"];

pub fn decode(form: &mut Form) -> Decoded {
    let is_number = |of: Type| !matches!(of.class, Class::Predicate | Class::Bits);
    let (to, from) = (form.typed(is_number)?, form.typed(|of| is_number(of) && !of.is_pair())?);
    let formats = [to.format(), from.format()];
    if formats.contains(&Some(Format::Bf16)) {
        form.needs(if formats.contains(&Some(Format::F32)) { 80 } else { 90 })?;
    }
    let flushes = formats.contains(&Some(Format::F32)) && form.flag("ftz");
    let style = |format| Style { flushes: flushes && format == Format::F32, ..Style::plain(format) };
    let saturates = !to.is_pair() && form.flag("sat");
    match formats {
        [None, None] => between_integers(form, to, from, saturates),
        [None, Some(format)] => to_integer(form, to, from, style(format)),
        [Some(format), None] if !to.is_pair() => from_integer(form, to, from, Style { saturates, ..style(format) }),
        [Some(output), Some(input)] => between_floats(form, to, Style { saturates, ..style(output) }, style(input)),
        _ => Err("a pair made from integers".into()),
    }
}

fn operands(form: &mut Form, to: u32, from: u32) -> Decoded<(Register, Register)> {
    let (destination, source) = (form.operand()?, form.operand()?);
    Ok((form.written_or_wider(destination, to)?, form.read_or_wider(source, from)?))
}

fn between_integers(form: &mut Form, to: Type, from: Type, saturates: bool) -> Decoded {
    let (d, a) = operands(form, to.bits, from.bits)?;
    if saturates {
        return scalar(d, [a], move |[a]| to.saturate(from.integer(a)));
    }
    Operation::compute(move |registers, active| {
        let a = registers.bits(a);
        registers.set_bits(d, &each(|lane| to.extend(from.extend(a[lane]))), active);
    })
}

fn to_integer(form: &mut Form, to: Type, from: Type, input: Style) -> Decoded {
    let rounding = form.rounding(TO_INTEGER).ok_or("a conversion with no rounding")?;
    let (d, a) = operands(form, to.bits, from.bits)?;
    // NaN becomes 0, unless either side has 64 bits.
    let nan = if to.bits == 64 || from.bits == 64 { to.extend(1 << (to.bits - 1)) } else { 0 };
    scalar(d, [a], move |[a]| match rounding.to_integer(input.read(a)) {
        value if value.is_nan() => nan,
        value if to.bits < 64 => to.saturate((value as i64).into()),
        value => to.saturate(value as i128),
    })
}

fn from_integer(form: &mut Form, to: Type, from: Type, mut output: Style) -> Decoded {
    output.rounding = form.rounding(TO_FLOAT).ok_or("a conversion with no rounding")?;
    let (d, a) = operands(form, to.bits, from.bits)?;
    scalar(d, [a], move |[a]| {
        output.write(if from.bits < 64 {
            (from.extend(a) as i64 as f64).into()
        } else {
            Exact::integer(from.integer(a))
        })
    })
}

fn between_floats(form: &mut Form, to: Type, mut output: Style, input: Style) -> Decoded {
    let (to_bits, from_bits) = (output.format.bits(), input.format.bits());
    let same = output.format == input.format;
    if !same && to_bits <= from_bits {
        output.rounding = form.rounding(TO_FLOAT).ok_or("a conversion with no rounding")?;
    }
    output.rectifies = form.flag("relu");
    if output.rectifies || to.is_pair() {
        form.needs(80)?;
        if to_bits != 16
            || input.format != Format::F32
            || !matches!(output.rounding, Rounding::Nearest | Rounding::Zero)
        {
            return Err("a pair or `.relu` with these types and this rounding".into());
        }
    }
    if to.is_pair() && output.rounding == Rounding::Nearest && !input.flushes {
        return pairs::decode(form, Function::Narrow, output.format, output.rectifies);
    }
    if to.is_pair() {
        // The first operand fills the upper half.
        let convert = move |bits| output.write(input.read(bits).into());
        return form.scalar(32, [32; 2], move |[upper, lower]| convert(upper) << 16 | convert(lower));
    }
    let whole = if same { form.rounding(TO_INTEGER) } else { None };
    let (d, a) = operands(form, to_bits, from_bits)?;
    if (output.format, input.format, d.bits) == (Format::F32, Format::F16, 32) && a.bits <= 32 && !output.saturates {
        return Operation::compute(move |registers, active| {
            let halves = registers.get(a);
            registers.set(d, each(|lane| canonical(widen_f16(halves[lane]))), active);
        });
    }
    if same && (d.bits, to_bits) == (32, 32) && a.bits == 32 && output.saturates && whole.is_none() && !input.flushes {
        return Operation::compute(move |registers, active| {
            let a = registers.get::<f32>(a);
            registers.set(d, each(|lane| if a[lane] > 0.0 { a[lane].min(1.0) } else { 0.0 }), active);
        });
    }
    scalar(d, [a], move |[a]| {
        let value = input.read(a);
        output.write(whole.map_or(value, |rounding| rounding.to_integer(value)).into())
    })
}
