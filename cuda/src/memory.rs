//! Where everything lies on the device.

use std::ops::Range;

use bytemuck::Pod;
use evsharp_core::{Error, Plan, Result, Tensor};

use crate::{events::Sample, layout::Layout};

/// What everything in the arena is aligned to: two cache lines.
pub const ALIGNMENT: usize = 256;

/// Some bytes of the arena, from its start.
#[derive(Clone, Debug)]
pub struct Place(Range<usize>);

/// The arena before it is allocated: constants, and then space that starts undefined.
#[derive(Default)]
pub struct Blueprint {
    pub constants: Vec<u8>,
    pub bytes: usize,
}

impl Blueprint {
    /// Adds packed weights or a table. All come before the first [`Blueprint::reserve`].
    pub fn constant<T: Pod>(&mut self, values: &[T]) -> Place {
        assert_eq!(self.bytes, self.constants.len());
        self.constants.extend(bytemuck::cast_slice(values));
        let place = Place(self.bytes..self.constants.len());
        self.bytes = place.0.end.next_multiple_of(ALIGNMENT);
        self.constants.resize(self.bytes, 0);
        place
    }

    pub fn reserve(&mut self, bytes: usize) -> Result<Place> {
        let start = self.bytes;
        let end = start.checked_add(bytes).and_then(|end| end.checked_next_multiple_of(ALIGNMENT));
        self.bytes = end.ok_or(Error::OutOfMemory { bytes: usize::MAX })?;
        Ok(Place(start..start + bytes))
    }
}

/// The addresses that launches are made from.
pub struct Memory {
    pub layout: Layout,
    pub plan: Plan,
    pub arena: u64,
    /// The plan's part of the arena.
    pub tensors: Place,
    /// By stream, then by sample.
    pub streams: Vec<Vec<Sample>>,
}

impl Memory {
    pub fn at(&self, Place(place): &Place) -> Range<u64> {
        self.arena + place.start as u64..self.arena + place.end as u64
    }

    /// All samples of a tensor.
    pub fn tensor(&self, tensor: Tensor) -> Range<u64> {
        self.samples(tensor, 0..self.layout.graph.shape(tensor).batch)
    }

    pub fn samples(&self, tensor: Tensor, samples: Range<usize>) -> Range<u64> {
        let start = self.tensors.0.start + self.plan.place(tensor).start;
        let bytes = self.layout.sample_bytes(tensor);
        self.at(&Place(start + samples.start * bytes..start + samples.end * bytes))
    }
}
