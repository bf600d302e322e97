use alloc::{format, vec::Vec};

use super::{Filter, Inferred};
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

impl Implicit {
    /// Added to each corner's area. Where all four areas are zero, it alone sets the weights.
    pub const AREA_FLOOR: f64 = 1e-9;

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
