//! Copies, from whichever inputs overlap a task's piece of the output.

use alloc::vec::Vec;
use core::ops::Range;

use super::{Division, Task, Tasks};
use crate::{
    cpu::{inputs::Inputs, prepare::Setup, simd::Simd},
    ops::Excerpt,
};

pub struct ExcerptJob {
    count: usize,
    /// Where each input's values fall among the output's.
    places: Vec<Range<isize>>,
}

impl ExcerptJob {
    pub fn new(op: Excerpt, setup: &Setup<'_>) -> Self {
        let lengths = setup.inputs.iter().map(|shape| shape.elements());
        let places = op.positions(lengths.clone()).zip(lengths).map(|(start, length)| start..start + length as isize);
        Self { count: setup.output.elements(), places: places.collect() }
    }
}

impl Tasks for ExcerptJob {
    fn division(&self) -> Division {
        Division::of_values(self.count)
    }

    fn compute<S: Simd>(&self, _: S, inputs: &Inputs<'_>, Task { units, pieces: [piece, ..], .. }: Task<'_>) {
        let within = |at: isize| (at - units.start as isize).clamp(0, units.len() as isize) as usize;
        piece[..within(self.places[0].start)].fill(0.0);
        piece[within(self.places[self.places.len() - 1].end)..].fill(0.0);
        for (index, place) in self.places.iter().enumerate() {
            let to = within(place.start)..within(place.end);
            if !to.is_empty() {
                let from = ((units.start + to.start) as isize - place.start) as usize;
                piece[to.clone()].copy_from_slice(&inputs.values(index)[from..][..to.len()]);
            }
        }
    }
}
