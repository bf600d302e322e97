//! Barriers, shuffles and votes.

use super::{
    Members, Operation, Tally,
    form::{Decoded, Form},
    types::{Class, Type},
};
use crate::interpreter::{
    fault::Problem,
    registers::{ALL, LANES, Mask, each, first, lanes, those},
};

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
    form.typed(|of| of == Type::B32)?;
    let mode = match form.one_of(&["up", "down", "bfly", "idx"])? {
        "up" => Mode::Up,
        "down" => Mode::Down,
        "bfly" => Mode::Butterfly,
        _ => Mode::Index,
    };
    let (d, in_range) = form.destination_pair(32)?;
    let (a, b, c, members) = (form.source(32)?, form.source(32)?, form.source(32)?, form.source(32)?);
    Operation::effect(Members::Named(members), move |threads, _, active| {
        let registers = &mut threads.registers;
        let (partners, found) = partners(mode, &registers.get(b), &registers.get(c));
        let (a, masks) = (registers.get::<u32>(a), registers.get::<Mask>(members));
        let is_absent = |&lane: &usize| (active & masks[lane]) >> partners[lane] & 1 == 0;
        if (active != ALL || !registers.is_full(members))
            && let Some(lane) = lanes(active).find(is_absent)
        {
            let detail = format!("lane {} takes no part in the shuffle", partners[lane]);
            return Err(Problem::DivergentBarrier.at(lane, detail));
        }
        registers.set(d, each(|lane| a[partners[lane] as usize % LANES]), active);
        in_range.into_iter().for_each(|in_range| registers.set_predicate(in_range, found, active));
        Ok(())
    })
}

#[derive(Clone, Copy)]
enum Mode {
    Up,
    Down,
    Butterfly,
    Index,
}

/// The lane that each lane reads, and those that found one in range. The others read their own.
fn partners(mode: Mode, b: &[i32; LANES], c: &[i32; LANES]) -> ([i32; LANES], Mask) {
    // `c` holds the bits that name a lane's segment, and the bound within it.
    let (own, b, segment) = (each(|lane| lane as i32), each(|lane| b[lane] & 31), each(|lane| c[lane] >> 8 & 31));
    let within = |lane: usize, place: i32| own[lane] & segment[lane] | place & 31 & !segment[lane];
    let wanted = match mode {
        Mode::Up => each(|lane| own[lane] - b[lane]),
        Mode::Down => each(|lane| own[lane] + b[lane]),
        Mode::Butterfly => each(|lane| own[lane] ^ b[lane]),
        Mode::Index => each(|lane| within(lane, b[lane])),
    };
    let found = match mode {
        Mode::Up => each(|lane| wanted[lane] >= within(lane, c[lane])),
        _ => each(|lane| wanted[lane] <= within(lane, c[lane])),
    };
    (each(|lane| if found[lane] { wanted[lane] } else { own[lane] }), those(ALL, |lane| found[lane]))
}

pub fn vote(form: &mut Form) -> Decoded {
    form.one_of(&["sync"])?;
    let mode = form.one_of(&["all", "any", "uni", "ballot"])?;
    let of = form.typed(|of| if mode == "ballot" { of == Type::B32 } else { of.class == Class::Predicate })?;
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
