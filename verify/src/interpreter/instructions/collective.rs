//! Barriers, shuffles and votes.

use super::{
    Members, Operation, Tally,
    form::{Decoded, Form},
    types::{Class, Type},
};
use crate::interpreter::{
    fault::Problem,
    registers::{LANES, Mask, each, first, lanes, those},
};

const WORD: Type = Type { class: Class::Bits, bits: 32 };

pub fn barrier(form: &mut Form) -> Decoded {
    if form.name == "bar" && form.flag("warp") {
        return warp_barrier(form);
    }
    form.flag("cta");
    // `bar` is always aligned, and `barrier` is held to the same.
    let _ = form.name == "barrier" && form.flag("aligned");
    let reduces = form.one_of(&["sync", "red"])? == "red";
    let reduction = reduces.then(|| form.one_of(&["popc", "and", "or"])).transpose()?;
    let destination = reduction.map(|reduction| {
        let class = if reduction == "popc" { Class::Unsigned } else { Class::Predicate };
        form.type_in(&[class], 1).and_then(|of| form.destination(of.bits))
    });
    let destination = destination.transpose()?;
    // All warps must meet at one instruction, so which of the 16 barriers it uses does not matter.
    if form.literal()? >= 16 {
        return Err("the number of the barrier".into());
    }
    let Some(destination) = destination else { return Ok(Operation::Barrier(None)) };
    let result: fn(u32, u32) -> u32 = match reduction {
        Some("and") => |ayes, voters| (ayes == voters).into(),
        Some("or") => |ayes, _| (ayes > 0).into(),
        _ => |ayes, _| ayes,
    };
    Ok(Operation::Barrier(Some(Box::new(Tally { destination, vote: form.condition()?, result }))))
}

fn warp_barrier(form: &mut Form) -> Decoded {
    form.one_of(&["sync"])?;
    let members = form.source(32)?;
    Operation::effect(Members::Named(members), move |threads, memory, mut left| {
        let masks: [Mask; LANES] = threads.registers.get(members);
        while left != 0 {
            let group = masks[first(left)];
            memory.order.pass_warp_barrier(group);
            left &= !group;
        }
        Ok(())
    })
}

pub fn shuffle(form: &mut Form) -> Decoded {
    form.one_of(&["sync"])?;
    form.typed(|of| of == WORD)?;
    // From the lane, the operand and the bits that name a lane's segment.
    let mode = form.one_of(&["up", "down", "bfly", "idx"])?;
    let partner: fn(i32, i32, i32) -> i32 = match mode {
        "up" => |lane, b, _| lane - b,
        "down" => |lane, b, _| lane + b,
        "bfly" => |lane, b, _| lane ^ b,
        _ => |lane, b, segment| lane & segment | b & !segment,
    };
    let (upwards, (d, in_range)) = (mode == "up", form.destination_pair(32)?);
    let (a, b, c, members) = (form.source(32)?, form.source(32)?, form.source(32)?, form.source(32)?);
    Operation::effect(Members::Named(members), move |threads, _, active| {
        let registers = &mut threads.registers;
        let ([b, c], [a, masks]) =
            ([b, c].map(|row| registers.get::<i32>(row)), [a, members].map(|row| registers.get::<u32>(row)));
        let (mut results, mut found) = (a, 0);
        for lane in lanes(active) {
            let segment = c[lane] >> 8 & 31;
            let (from, bound) =
                (partner(lane as i32, b[lane] & 31, segment), lane as i32 & segment | c[lane] & 31 & !segment);
            if if upwards { from >= bound } else { from <= bound } {
                if (active & masks[lane]) >> from & 1 == 0 {
                    return Err(Problem::DivergentBarrier.at(lane, format!("lane {from} takes no part in the shuffle")));
                }
                (results[lane], found) = (a[from as usize], found | 1 << lane);
            }
        }
        registers.set(d, results, active);
        in_range.into_iter().for_each(|in_range| registers.set_predicate(in_range, found, active));
        Ok(())
    })
}

pub fn vote(form: &mut Form) -> Decoded {
    form.one_of(&["sync"])?;
    let mode = form.one_of(&["all", "any", "uni", "ballot"])?;
    let of = form.typed(|of| if mode == "ballot" { of == WORD } else { of.class == Class::Predicate })?;
    let passes: Option<fn(Mask, Mask) -> bool> = match mode {
        "all" => Some(|ayes, voters| ayes == voters),
        "any" => Some(|ayes, _| ayes != 0),
        "uni" => Some(|ayes, voters| ayes == 0 || ayes == voters),
        _ => None,
    };
    let (d, vote, members) = (form.destination(of.bits)?, form.condition()?, form.source(32)?);
    Operation::effect(Members::Named(members), move |threads, _, active| {
        let registers = &mut threads.registers;
        let (ayes, masks) = (vote.holds(registers) & active, registers.get::<Mask>(members));
        match passes {
            Some(passes) => {
                let passed = those(active, |lane| passes(ayes & masks[lane], active & masks[lane]));
                registers.set_predicate(d, passed, active);
            }
            None => registers.set(d, each(|lane| ayes & masks[lane]), active),
        }
        Ok(())
    })
}
