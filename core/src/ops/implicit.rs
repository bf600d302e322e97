use alloc::{format, vec::Vec};

use super::{Filter, FilterValues, Inferred};
use crate::Shape;

/// The implicit sampler: an MLP that fuses coarse features into a fine grid of any size.
///
/// Along one axis, with the [`Scale`] n : m, output index i and a side v of -1 or +1:
///
/// ```text
/// coarse index  j = clamp(floor(((2i + 1) m + v n) / 2n))
/// fine index    k = clamp(floor(((2i + 1) m + v n) / 2m))
/// offset        d = ((2i + 1) m - (2j + 1) n) / n
/// cell            = 2m / n
/// ```
///
/// Each of a pixel's four corners starts from `coarse[j] + fine[k] + geometry(dy, dx, cell y, cell x)`, then goes
/// through each of `layers` with a ReLU before it. A corner's weight in the result is the opposite corner's
/// `|dy dx| + 1e-9`, normalised to sum to one.
///
/// The inputs are `coarse` and `fine`. They have already been through their parts of the MLP's first layer: it is
/// linear, so it runs once per feature and not once per corner.
#[derive(Clone, Debug, PartialEq)]
pub struct Implicit {
    /// The first layer's part for the four geometric inputs.
    pub geometry: Filter,
    /// The layers after the first; at least one. All are linear and keep the number of channels.
    pub layers: Vec<Filter>,
    /// The scale down the image.
    pub rows: Scale,
    /// The scale across it.
    pub columns: Scale,
}

/// Along one axis, `fine` pixels cover the same length as `coarse` pixels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scale {
    /// The n of [`Implicit`].
    pub fine: usize,
    /// The m of [`Implicit`].
    pub coarse: usize,
}

/// What one output index of [`Implicit`] reads along one axis, on one side.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Neighbour {
    /// The j of [`Implicit`].
    pub coarse: usize,
    /// Its k.
    pub fine: usize,
    /// Its d.
    pub offset: f32,
}

impl Scale {
    /// The neighbours of `index` on the sides -1 and +1, among features of these lengths.
    pub fn neighbours(self, index: usize, fine_length: usize, coarse_length: usize) -> [Neighbour; 2] {
        let (n, m) = (self.fine as i128, self.coarse as i128);
        let centre = (2 * index as i128 + 1) * m;
        [-1, 1].map(|side| {
            let under = |pitch: i128, length: usize| ((centre + side * n) / (2 * pitch)).clamp(0, length as i128 - 1);
            let j = under(n, coarse_length);
            let offset = ((centre - (2 * j + 1) * n) as f64 / n as f64) as f32;
            Neighbour { coarse: j as usize, fine: under(m, fine_length) as usize, offset }
        })
    }
}

impl Implicit {
    /// Added to each corner's area. Where all four areas are zero, it alone sets the weights.
    pub const AREA_FLOOR: f64 = 1e-9;

    /// The cell's height and width.
    pub fn cell(&self) -> [f32; 2] {
        [self.rows, self.columns].map(|scale| 2.0 * scale.coarse as f32 / scale.fine as f32)
    }

    /// The shape of the matrices of the geometry and of each layer, one below the other.
    pub fn matrices(&self) -> Shape {
        let rows = self.layers.iter().chain([&self.geometry]).map(|filter| filter.matrix().width).sum();
        Shape { width: rows, ..self.geometry.matrix() }
    }

    /// One channel of the geometry layer: the bias with the cell's terms, and the weights of dy and dx.
    pub fn geometry_terms(&self, values: FilterValues<'_>, channel: usize) -> [f32; 3] {
        let weight = |input| values.weight(channel, input, 0);
        let [cell_y, cell_x] = self.cell();
        [values.bias(channel) + weight(2) * cell_y + weight(3) * cell_x, weight(0), weight(1)]
    }

    pub(super) fn infer(&self, inputs: &[Shape]) -> Inferred {
        let width = self.geometry.outputs();
        let linear = |filter: &Filter, inputs| (filter.side(), filter.inputs(), filter.outputs()) == (1, inputs, width);
        let valid = linear(&self.geometry, 4)
            && !self.layers.is_empty()
            && self.layers.iter().all(|layer| linear(layer, width))
            && [self.rows, self.columns].iter().all(|scale| scale.fine > 0 && scale.coarse > 0);
        match *inputs {
            [coarse, fine] if valid && coarse.batch == fine.batch && [coarse.channels, fine.channels] == [width; 2] => {
                Ok(fine)
            }
            _ => Err(format!("positive scales, and two tensors and linear layers of {width} channels")),
        }
    }
}
