//! A tensor that gradients are scattered into.

use evsharp_core::{Shape, ops::Filter};

use super::{Array, Ball, ball::Dot};

pub struct Sums {
    shape: Shape,
    values: Vec<Dot>,
}

impl Sums {
    pub fn new(shape: Shape) -> Self {
        Self { shape, values: vec![Dot::default(); shape.elements()] }
    }

    pub fn add(&mut self, [n, y, x, channel]: [usize; 4], a: Ball, b: Ball) {
        let Shape { height, width, channels, .. } = self.shape;
        self.values[((n * height + y) * width + x) * channels + channel].add(a, b);
    }

    /// Adds one pixel's part of a filter's gradient, given the input channels under each tap, to a matrix from a row on.
    pub fn add_to_matrix<'a>(
        &mut self,
        first_row: usize,
        filter: &Filter,
        taps: impl Iterator<Item = &'a [Ball]>,
        gradient: &[Ball],
    ) {
        let inputs =
            taps.enumerate().flat_map(|(tap, channels)| (tap * filter.inputs()..).zip(channels.iter().copied()));
        for (row, input) in
            inputs.chain(filter.is_biased().then(|| (filter.taps() * filter.inputs(), Ball::exact(1.0))))
        {
            gradient
                .iter()
                .enumerate()
                .for_each(|(output, &ball)| self.add([0, 0, first_row + row, output], input, ball));
        }
    }

    pub fn finish(self, unit: f64) -> Array {
        Array { shape: self.shape, values: self.values.into_iter().map(|dot| dot.finish(unit)).collect() }
    }
}
