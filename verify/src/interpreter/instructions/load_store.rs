//! `ld` and `st`.

use multiversion::multiversion;

use super::{
    Members, Operation,
    form::{Decoded, Form},
    types::Type,
};
use crate::interpreter::{
    memory::{Action, Request, Words, fetch, put},
    ptx::Space,
    registers::{LANES, Mask, Register, Registers, each},
};

/// Hints for caches, which change no result.
const EVICTION: &[&str] = &["L1::evict_normal", "L1::evict_first", "L1::evict_last", "L1::no_allocate"];

/// Takes the hint of how much the L2 cache should fetch.
pub fn prefetch(form: &mut Form) -> Decoded<()> {
    if form.option(&["L2::64B", "L2::128B", "L2::256B"]) == Some("L2::256B") { form.needs(80) } else { Ok(()) }
}

/// The type and the number of elements, and the bytes that they take.
fn shape(form: &mut Form) -> Decoded<(Type, usize, usize)> {
    // `.volatile` keeps a compiler from dropping an access. It orders nothing, so races still count.
    form.option(&["volatile", "weak"]);
    form.option(EVICTION);
    let count = form.option(&["v2", "v4"]).map_or(1, |vector| if vector == "v2" { 2 } else { 4 });
    let of = form.typed(|of| of.bits >= 8 && of.bits as usize * count <= 128)?;
    Ok((of, count, of.bits as usize / 8 * count))
}

pub fn load(form: &mut Form) -> Decoded {
    let space = form.space(&[Space::Global, Space::Shared, Space::Local, Space::Param]);
    let action = if space == Some(Space::Global) && form.flag("nc") { Action::ReadOnlyLoad } else { Action::Load };
    form.option(&["ca", "cg", "cs", "lu", "cv"]);
    prefetch(form)?;
    let (of, count, width) = shape(form)?;
    let elements = form.vector(count)?.iter().map(|element| form.written_or_wider(element, of.bits));
    let (elements, address) = (elements.collect::<Decoded<Vec<Register>>>()?, form.address(space)?);
    Operation::effect(Members::Any, move |threads, memory, lanes| {
        let request = Request { action, addresses: address.resolve(&threads.registers), lanes, width };
        let mut data = [Words::default(); LANES];
        memory.access(space, &request, &mut threads.local, &mut |lane, bytes| data[lane] = fetch(bytes))?;
        deal(&data, of, &elements, &mut threads.registers, lanes);
        Ok(())
    })
}

/// Puts each element of what the lanes loaded in its register.
#[multiversion(targets("x86_64+avx512f+avx512vl+avx512bw+avx512dq", "x86_64+avx2+fma"))]
fn deal(data: &[Words; LANES], of: Type, elements: &[Register], registers: &mut Registers, lanes: Mask) {
    if let ([element], 32) = (elements, of.bits)
        && element.bits == 32
    {
        return registers.set(*element, each(|lane| data[lane][0]), lanes);
    }
    let mut words = [[0; LANES]; 4];
    for (lane, loaded) in data.iter().enumerate() {
        [words[0][lane], words[1][lane], words[2][lane], words[3][lane]] = *loaded;
    }
    for (index, &element) in elements.iter().enumerate() {
        let (word, shift) = place(of, index);
        if element.bits == 32 && of.bits == 32 {
            registers.set(element, words[word], lanes);
        } else {
            let bits = |lane: usize| u64::from(words[word | 1][lane]) << 32 | u64::from(words[word][lane]);
            registers.set_bits(element, &each(|lane| of.extend(bits(lane) >> shift)), lanes);
        }
    }
}

pub fn store(form: &mut Form) -> Decoded {
    let space = form.space(&[Space::Global, Space::Shared, Space::Local]);
    form.option(&["wb", "cg", "cs", "wt"]);
    let ((of, count, width), address) = (shape(form)?, form.address(space)?);
    let elements = form.vector(count)?.iter().map(|element| form.read_or_wider(element, of.bits));
    let elements = elements.collect::<Decoded<Vec<Register>>>()?;
    Operation::effect(Members::Any, move |threads, memory, lanes| {
        let mut data = [Words::default(); LANES];
        for (index, &element) in elements.iter().enumerate() {
            let ((word, shift), kept) = (place(of, index), u64::MAX >> (64 - of.bits));
            for (words, value) in data.iter_mut().zip(threads.registers.bits(element)) {
                words[word] |= ((value & kept) as u32) << shift;
                words[word | 1] |= ((value & kept) >> 32) as u32;
            }
        }
        let request = Request { action: Action::Store, addresses: address.resolve(&threads.registers), lanes, width };
        memory.access(space, &request, &mut threads.local, &mut |lane, bytes| put(bytes, &data[lane], width))
    })
}

/// The word and the bit at which an element of a vector starts.
#[inline]
fn place(of: Type, index: usize) -> (usize, u32) {
    let bit = of.bits * index as u32;
    (bit as usize / 32 % 4, bit % 32)
}
