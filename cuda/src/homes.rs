//! Filters that are being learned. As a stage starts, two launches pack all that lie in each state that it reads.
//!
//! Nodes that pack a filter alike share one copy, so a graph of several sizes has few more than one of a single size.

use std::{collections::BTreeMap, ops::Range};

use bytemuck::{Pod, cast_slice};
use evsharp_core::{Node, Result, Tensor, ops::Filter};

use crate::{
    Cuda, Precision,
    call::Call,
    driver::{Launch, Mode},
    interface::{PackArguments, Term},
    memory::{Area, Blueprint, Memory, Place},
};

/// What each packed number is made from, by state.
#[derive(Default)]
pub struct Homes {
    weights: BTreeMap<Tensor, Table<[u32; 4]>>,
    terms: BTreeMap<Tensor, Table<Term>>,
}

#[derive(Default)]
struct Table<T> {
    entries: Vec<T>,
    parts: Vec<Range<usize>>,
}

impl<T: Pod> Table<T> {
    /// Gives the bytes of the packed copy, where each entry makes `bytes`.
    fn add(&mut self, entries: &[T], bytes: usize) -> Range<usize> {
        let is_same =
            |part: &&Range<usize>| cast_slice::<T, u8>(&self.entries[part.start..part.end]) == cast_slice(entries);
        let part = self.parts.iter().find(is_same).cloned().unwrap_or_else(|| {
            let part = self.entries.len()..self.entries.len() + entries.len();
            self.entries.extend(entries);
            self.parts.push(part.clone());
            part
        });
        part.start * bytes..part.end * bytes
    }
}

impl Homes {
    /// Where the numbers at these positions will lie, at the back end's precision.
    pub fn weights(&mut self, state: Tensor, positions: &[u32], precision: Precision) -> Place {
        let bytes = self.weights.entry(state).or_default().add(cast_slice(positions), 4 * precision.bytes());
        Place::new(Area::Weights(state), bytes)
    }

    /// Where these sums will lie, in f32.
    pub fn terms(&mut self, state: Tensor, terms: &[Term]) -> Place {
        Place::new(Area::Terms(state), self.terms.entry(state).or_default().add(terms, size_of::<f32>()))
    }

    pub fn finish(self, cuda: &Cuda, blueprint: &mut Blueprint) -> Result<Vec<Packing>> {
        let weights = self.weights.iter().map(|(&state, Table { entries, .. })| {
            let packed = (Area::Weights(state), 4 * cuda.precision.bytes());
            (state, "pack_weights", cast_slice::<_, u8>(entries), entries.len(), packed)
        });
        let terms = self.terms.iter().map(|(&state, Table { entries, .. })| {
            (state, "pack_terms", cast_slice(entries), entries.len(), (Area::Terms(state), size_of::<f32>()))
        });
        let packings = weights.chain(terms).map(|(state, kernel, table, count, (area, bytes))| {
            let (table, packed) = (blueprint.constant(table), blueprint.within(area, 0..count * bytes));
            Ok(Packing { ptx: cuda.learning()?.pack, kernel, state, table, packed, count })
        });
        packings.collect()
    }
}

/// One launch that packs.
pub struct Packing {
    ptx: &'static str,
    kernel: &'static str,
    state: Tensor,
    table: Place,
    packed: Place,
    count: usize,
}

impl Packing {
    pub fn serves(&self, nodes: &[Node]) -> bool {
        let mut homes = nodes.iter().flat_map(|node| node.op.filters()).filter_map(Filter::home);
        homes.any(|(state, _)| state == self.state)
    }

    pub fn launch(&self, memory: &Memory) -> Launch {
        let mut call = Call::new(memory, self.ptx, self.kernel).threads(self.count);
        let arguments = PackArguments {
            state: call.input(self.state).data,
            table: call.constant(&self.table),
            packed: call.place(&self.packed, Mode::Write),
            count: self.count as u64,
        };
        call.launch(arguments)
    }
}
