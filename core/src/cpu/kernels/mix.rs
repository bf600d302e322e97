//! Maps between colour spaces. With the channel counts constant, the compiler vectorises across pixels.

use super::{Footprint, Inputs, Kernel};
use crate::{
    Shape,
    cpu::{
        simd::{Block, Simd},
        window::Window,
    },
    ops::Mix,
};

pub struct MixKernel(pub Mix, pub Shape);

impl MixKernel {
    #[inline(always)]
    fn row<const FROM: usize, const TO: usize>(&self, from: &[f32], to: &mut [f32]) {
        let matrix: [[f32; FROM]; TO] = core::array::from_fn(|o| core::array::from_fn(|i| self.0.matrix[o][i]));
        let offset = self.0.offset;
        for (to, from) in to.as_chunks_mut::<TO>().0.iter_mut().zip(from.as_chunks::<FROM>().0) {
            for (value, weights) in to.iter_mut().zip(&matrix) {
                *value = weights.iter().zip(from).fold(offset, |sum, (weight, value)| sum + weight * value);
            }
        }
    }
}

impl Kernel for MixKernel {
    fn footprint(&self) -> Footprint {
        Footprint::rows(self.1, 0)
    }

    #[inline(always)]
    fn compute<S: Simd>(&self, _: S, inputs: &Inputs<'_>, window: &mut Window<'_>, _: &mut [Block]) {
        let (input, area) = (inputs.view(0, window), window.area());
        for y in area.rows {
            let (from, to) = (input.from(y, area.columns.start), window.row(y));
            match (input.channels, self.1.channels) {
                (1, 1) => self.row::<1, 1>(from, to),
                (1, _) => self.row::<1, 3>(from, to),
                (_, 1) => self.row::<3, 1>(from, to),
                _ => self.row::<3, 3>(from, to),
            }
        }
    }
}
