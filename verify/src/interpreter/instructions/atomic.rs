//! `atom`, and `red`, which gives no result.

use super::{
    Members, Operation,
    arithmetic::Style,
    form::{Decoded, Form},
    types::{Class, Type},
};
use crate::interpreter::{
    float::{Exact, Format, Rounding},
    memory::{Action, Request, fetch, put},
    ptx::Space,
    registers::LANES,
};

/// The new value, from the old one and the operands.
type Update = Box<dyn Fn(u64, u64, u64) -> u64 + Send + Sync>;

pub fn decode(form: &mut Form) -> Decoded {
    let space = form.space(&[Space::Global, Space::Shared]);
    // These are the defaults, or wider. A narrower scope or a stronger order would change what races.
    form.flag("relaxed");
    form.option(&["gpu", "sys"]);
    let name = form.one_of(&["add", "min", "max", "inc", "dec", "and", "or", "xor", "exch", "cas"])?;
    let of = form.typed(|of| match name {
        "add" => of.format().is_some() || of.bits >= 32 && of.class != Class::Bits,
        "min" | "max" => of.bits >= 32 && matches!(of.class, Class::Unsigned | Class::Signed),
        "inc" | "dec" => of.bits == 32 && of.class == Class::Unsigned,
        _ => of.bits >= 32 && of.class == Class::Bits,
    })?;
    let update = match of.format() {
        Some(format) => float_sum(form, of, format, space)?,
        None => integer_update(name, of),
    };
    let result = (form.name == "atom").then(|| form.destination(of.bits)).transpose()?;
    let (address, b) = (form.address(space)?, form.source(of.bits)?);
    let c = if name == "cas" { form.source(of.bits)? } else { b };
    let width = of.bits as usize / 8;
    Operation::effect(Members::Any, move |threads, memory, lanes| {
        let request = Request { action: Action::Atomic, addresses: address.resolve(&threads.registers), lanes, width };
        let (b, c, mut olds) = (threads.registers.bits(b), threads.registers.bits(c), [0; LANES]);
        memory.access(space, &request, &mut threads.local, &mut |lane, bytes| {
            let [low, high, ..] = fetch(bytes);
            olds[lane] = (u64::from(high) << 32 | u64::from(low)) & u64::MAX >> (64 - of.bits);
            let new = update(olds[lane], b[lane], c[lane]);
            put(bytes, &[new as u32, (new >> 32) as u32, 0, 0], width);
        })?;
        result.into_iter().for_each(|result| threads.registers.set_bits(result, &olds, lanes));
        Ok(())
    })
}

fn float_sum(form: &mut Form, of: Type, format: Format, space: Option<Space>) -> Decoded<Update> {
    if format.bits() == 16 {
        form.one_of(&["noftz"])?;
        form.needs(if format == Format::Bf16 { 90 } else { 0 })?;
    }
    // Sums of f32 flush subnormals in global memory, but not in shared memory.
    let style = Style { flushes: format == Format::F32 && space != Some(Space::Shared), ..Style::plain(format) };
    Ok(Box::new(move |old, b, _| style.apply(of, [old, b], &|[old, b]| Exact::sum(old, b, Rounding::Nearest))))
}

fn integer_update(name: &str, of: Type) -> Update {
    match name {
        "add" => Box::new(|old, b, _| old.wrapping_add(b)),
        "min" => Box::new(move |old, b, _| of.integer(old).min(of.integer(b)) as u64),
        "max" => Box::new(move |old, b, _| of.integer(old).max(of.integer(b)) as u64),
        "inc" => Box::new(|old, b, _| if old >= b { 0 } else { old + 1 }),
        "dec" => Box::new(|old, b, _| if old == 0 || old > b { b } else { old - 1 }),
        "and" => Box::new(|old, b, _| old & b),
        "or" => Box::new(|old, b, _| old | b),
        "xor" => Box::new(|old, b, _| old ^ b),
        "exch" => Box::new(|_, b, _| b),
        _ => Box::new(|old, b, c| if old == b { c } else { old }),
    }
}
