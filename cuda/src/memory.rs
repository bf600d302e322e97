//! Where everything lies on the device.

use std::{collections::BTreeMap, ops::Range};

use bytemuck::Pod;
use evsharp_core::{Error, Plan, Result, Tensor};

use crate::{events::Feed, layout::Layout};

/// What everything in the arena is aligned to: two cache lines.
pub const ALIGNMENT: usize = 256;

/// A part of the arena. All but the whole grow as nodes are prepared, and are placed afterwards.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Area {
    Whole,
    /// What a node's launches pass to one another. All nodes share it.
    Scratch,
    /// The packed weights of the filters in a state.
    Weights(Tensor),
    /// Their biases, and the sampler's geometry.
    Terms(Tensor),
}

/// Some bytes of an area, from its start.
#[derive(Clone, Debug)]
pub struct Place {
    area: Area,
    bytes: Range<usize>,
}

impl Place {
    pub fn new(area: Area, bytes: Range<usize>) -> Self {
        Self { area, bytes }
    }

    /// Some of its bytes, from its own start.
    pub fn part(&self, bytes: Range<usize>) -> Self {
        Self::new(self.area, self.bytes.start + bytes.start..self.bytes.start + bytes.end)
    }
}

/// The arena before it is allocated: constants, and then space that starts undefined.
#[derive(Default)]
pub struct Blueprint {
    pub constants: Vec<u8>,
    pub bytes: usize,
    area_bytes: BTreeMap<Area, usize>,
}

impl Blueprint {
    /// Adds packed weights or a table. All come before the first [`Blueprint::reserve`].
    pub fn constant<T: Pod>(&mut self, values: &[T]) -> Place {
        assert_eq!(self.bytes, self.constants.len());
        self.constants.extend(bytemuck::cast_slice(values));
        let place = Place::new(Area::Whole, self.bytes..self.constants.len());
        self.bytes = place.bytes.end.next_multiple_of(ALIGNMENT);
        self.constants.resize(self.bytes, 0);
        place
    }

    pub fn reserve(&mut self, bytes: usize) -> Result<Place> {
        let start = self.bytes;
        let end = start.checked_add(bytes).and_then(|end| end.checked_next_multiple_of(ALIGNMENT));
        self.bytes = end.ok_or(Error::OutOfMemory { bytes: usize::MAX })?;
        Ok(Place::new(Area::Whole, start..start + bytes))
    }

    /// Makes an area large enough for a place in it.
    pub fn within(&mut self, area: Area, bytes: Range<usize>) -> Place {
        let size = self.area_bytes.entry(area).or_default();
        *size = bytes.end.max(*size);
        Place::new(area, bytes)
    }

    /// All the scratch space of one node.
    pub fn scratch<const N: usize>(&mut self, sizes: [usize; N]) -> [Place; N] {
        let mut end = 0_usize;
        sizes.map(|bytes| {
            let start = end.next_multiple_of(ALIGNMENT);
            end = start + bytes;
            self.within(Area::Scratch, start..end)
        })
    }

    /// Places the areas, and gives where each starts.
    pub fn reserve_areas(&mut self) -> Result<BTreeMap<Area, usize>> {
        let areas = std::mem::take(&mut self.area_bytes).into_iter();
        areas.map(|(area, bytes)| Ok((area, self.reserve(bytes)?.bytes.start))).chain([Ok((Area::Whole, 0))]).collect()
    }
}

/// The addresses that launches are made from.
pub struct Memory {
    pub layout: Layout,
    pub plan: Plan,
    pub arena: u64,
    pub areas: BTreeMap<Area, usize>,
    /// The plan's part of the arena.
    pub tensors: Place,
    pub streams: Vec<Feed>,
}

impl Memory {
    pub fn at(&self, Place { area, bytes }: &Place) -> Range<u64> {
        let start = self.arena + self.areas[area] as u64;
        start + bytes.start as u64..start + bytes.end as u64
    }

    pub fn tensor(&self, tensor: Tensor) -> Range<u64> {
        let start = self.plan.place(tensor).start;
        let bytes = self.layout.graph.shape(tensor).batch * self.layout.sample_bytes(tensor);
        self.at(&self.tensors.part(start..start + bytes))
    }
}
