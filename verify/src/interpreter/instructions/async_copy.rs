//! `cp.async` and its groups.

use super::{
    Members, Operation,
    form::{Decoded, Form},
    load_store::prefetch,
};
use crate::interpreter::{
    fault::{Outcome, Problem},
    memory::{Action, Local, Memory, Request, Words, fetch, put},
    ptx::Space,
    registers::{LANES, first, those},
};

pub fn decode(form: &mut Form) -> Decoded {
    form.one_of(&["async"])?;
    form.needs(80)?;
    match form.one_of(&["ca", "cg", "commit_group", "wait_group", "wait_all"])? {
        "commit_group" => Operation::effect(Members::Any, |threads, _, active| {
            threads.copies.commit(active);
            Ok(())
        }),
        "wait_group" => {
            let spared = u32::try_from(form.literal()?).map_err(|_| "the number of groups")?;
            Operation::effect(Members::Any, move |threads, memory, active| threads.copies.wait(spared, active, memory))
        }
        "wait_all" => Operation::effect(Members::Any, |threads, memory, active| {
            threads.copies.commit(active);
            threads.copies.wait(0, active, memory)
        }),
        cache => copy(form, if cache == "cg" { &[16] } else { &[4, 8, 16] }),
    }
}

fn copy(form: &mut Form, widths: &[u64]) -> Decoded {
    form.space(&[Space::Shared]).and(form.space(&[Space::Global])).ok_or("a copy that is not from global to shared")?;
    prefetch(form)?;
    let (to, from) = (form.address(Some(Space::Shared))?, form.address(Some(Space::Global))?);
    let width = Some(form.literal()?).filter(|width| widths.contains(width)).ok_or("the size of the copy")? as usize;
    let size = (!form.remaining().is_empty()).then(|| form.source(32)).transpose()?;
    Operation::effect(Members::Any, move |threads, memory, lanes| {
        let sizes = size.map_or([width as u32; LANES], |size| threads.registers.get(size));
        let reading = those(lanes, |lane| sizes[lane] != 0);
        let load =
            Request { action: Action::CopyLoad, addresses: from.resolve(&threads.registers), lanes: reading, width };
        let data = read(&load, &sizes, memory, &mut threads.local)?;
        let store = Request { action: Action::CopyStore, addresses: to.resolve(&threads.registers), lanes, width };
        let mut write = |lane: usize, bytes: &mut [u8]| put(bytes, &data[lane], width);
        memory.access(Some(Space::Shared), &store, &mut threads.local, &mut write)?;
        threads.copies.start(store, memory.order.line());
        Ok(())
    })
}

/// Reads as many bytes as each lane's size says, and gives zeros for the rest.
fn read(load: &Request, sizes: &[u32; LANES], memory: &mut Memory, local: &mut Local) -> Outcome<[Words; LANES]> {
    load.check_alignment()?;
    memory.count(Space::Global, load);
    let (mut data, mut left) = ([Words::default(); LANES], load.lanes);
    while left != 0 {
        let size = sizes[first(left)];
        if size as usize > load.width {
            return Err(
                Problem::AsyncCopy.at(first(left), format!("{size} bytes of source for a copy of {}", load.width))
            );
        }
        let part = Request { lanes: those(left, |lane| sizes[lane] == size), width: size as usize, ..*load };
        memory.access_uncounted(Space::Global, &part, local, &mut |lane, bytes| {
            put(bytemuck::bytes_of_mut(&mut data[lane]), &fetch(bytes), part.width);
        })?;
        left &= !part.lanes;
    }
    Ok(data)
}
