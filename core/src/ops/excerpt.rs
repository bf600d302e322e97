use super::Inferred;
use crate::Shape;

/// Some of the values of all its inputs, laid end to end, in a new shape. It joins batches and takes them apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Excerpt {
    /// The index, among those values, of the result's first. What lies before or after them is zero.
    pub start: isize,
    /// The result's shape.
    pub shape: Shape,
}

impl Excerpt {
    /// From the start of the first input.
    pub fn all(shape: Shape) -> Self {
        Self { start: 0, shape }
    }

    /// Some samples of a tensor of `shape`.
    pub fn samples(shape: Shape, samples: core::ops::Range<usize>) -> Self {
        let start = (samples.start * shape.elements() / shape.batch) as isize;
        Self { start, shape: Shape { batch: samples.len(), ..shape } }
    }

    /// For each input, where its first value falls among the result's.
    pub fn positions(self, lengths: impl IntoIterator<Item = usize>) -> impl Iterator<Item = isize> {
        lengths.into_iter().scan(-self.start, |next, length| Some(core::mem::replace(next, *next + length as isize)))
    }

    pub(super) fn infer(&self, inputs: &[Shape]) -> Inferred {
        let reach = isize::MAX / 4;
        let fits = !inputs.is_empty() && (-reach..reach).contains(&self.start);
        if fits { Ok(self.shape) } else { Err("an input, and a start within reach of it".into()) }
    }
}
