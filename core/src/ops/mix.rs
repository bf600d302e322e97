use alloc::vec::Vec;

use super::Inferred;
use crate::Shape;

/// A fixed affine map between colour spaces: `out[o] = offset + sum of matrix[o][i] * in[i]`.
///
/// The input and the output each have one channel or three.
#[derive(Clone, Debug, PartialEq)]
pub struct Mix {
    /// One row for each output channel.
    pub matrix: Vec<Vec<f32>>,
    /// Added to every output channel.
    pub offset: f32,
}

impl Mix {
    pub(super) fn infer(&self, inputs: &[Shape]) -> Inferred {
        match *inputs {
            [x] if matches!((x.channels, self.matrix.len()), (1 | 3, 1 | 3))
                && self.matrix.iter().all(|row| row.len() == x.channels) =>
            {
                Ok(x.with_channels(self.matrix.len()))
            }
            _ => Err("one tensor, and a matrix between one or three channels that fits it".into()),
        }
    }
}
