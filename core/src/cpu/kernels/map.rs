//! Functions of each value.

use super::{Footprint, Inputs, Kernel};
use crate::{
    Shape,
    cpu::{
        simd::{Block, LANES, Simd, blocks_for, math},
        window::Window,
    },
    ops::{Binary, Map, Unary},
};

#[inline(always)]
pub fn unary<S: Simd>(simd: S, function: Unary, x: S::Vector) -> S::Vector {
    match function {
        Unary::Relu => math::relu(simd, x),
        Unary::Softplus => math::softplus(simd, x),
        Unary::Exp => math::exp(simd, x),
        Unary::Clamp(low, high) => math::clamp(simd, x, low, high),
        Unary::Sigmoid => math::sigmoid(simd, x),
        Unary::Scale(factor) => simd.mul(simd.splat(factor), x),
        Unary::Sign(factor) => {
            let (factor, negated) = (simd.splat(factor), simd.sub(simd.zero(), x));
            simd.sub(math::where_positive(simd, factor, x), math::where_positive(simd, factor, negated))
        }
    }
}

#[inline(always)]
fn binary<S: Simd>(simd: S, function: Binary, a: S::Vector, b: S::Vector) -> S::Vector {
    match function {
        Binary::Add => simd.add(a, b),
        Binary::Subtract => simd.sub(a, b),
        Binary::Multiply => simd.mul(a, b),
        Binary::Divide => simd.div(a, b),
        Binary::Gate(low, high) => math::gate(simd, a, b, low, high),
    }
}

/// The function, the shape of its result, and whether one channel of an input serves all.
pub struct MapKernel(pub Map, pub Shape, pub bool);

impl Kernel for MapKernel {
    fn footprint(&self) -> Footprint {
        Footprint::rows(self.1, if self.2 { blocks_for(self.1.width * self.1.channels) + 1 } else { 0 })
    }

    #[inline(always)]
    fn compute<S: Simd>(&self, simd: S, inputs: &Inputs<'_>, window: &mut Window<'_>, scratch: &mut [Block]) {
        let (first, last, area) = (inputs.view(0, window), inputs.last_view(window), window.area());
        let repeated: &mut [f32] = bytemuck::cast_slice_mut(scratch);
        for y in area.rows {
            let (row, a, mut b) = (window.row(y), first.from(y, area.columns.start), last.from(y, area.columns.start));
            if last.channels < first.channels {
                for (x, &value) in b[..area.columns.len()].iter().enumerate() {
                    for block in 0..blocks_for(first.channels) {
                        simd.store_at(repeated, x * first.channels + block * LANES, simd.splat(value));
                    }
                }
                b = repeated;
            }
            for at in (0..row.len()).step_by(LANES) {
                let result = match self.0 {
                    Map::Unary(function) => unary(simd, function, simd.load_at(a, at)),
                    Map::Binary(function) => binary(simd, function, simd.load_at(a, at), simd.load_at(b, at)),
                };
                simd.store_at(row, at, result);
            }
        }
    }
}
