//! What the gradients of filters share: the host's side of `kernels/outer.cuh`.

use std::ops::Range;

use evsharp_core::ops::Filter;

use crate::{Cuda, call::Call, driver::Mode, interface::MatrixGradient, layout::planes};

/// A filter's matrix, in parts that are a block's each.
#[derive(Clone, Copy)]
pub struct Parts {
    matrix: MatrixGradient,
    count: usize,
}

impl Parts {
    /// Each has `tiles` tiles of outputs, a plane of inputs, and one of `groups` groups of taps.
    pub fn new(filter: &Filter, tiles: usize, groups: usize) -> Self {
        let parts = filter.outputs().div_ceil(8 * tiles);
        let matrix = MatrixGradient {
            inputs: filter.inputs() as u32,
            outputs: filter.outputs() as u32,
            side: filter.side() as u32,
            biased: filter.is_biased().into(),
            parts: parts as u32,
            ..MatrixGradient::default()
        };
        Self { matrix, count: parts * planes(filter.inputs()) * groups }
    }

    pub fn count(self) -> usize {
        self.count
    }

    /// Shares `turns` of work among as many blocks as run at once. More would only add atomics at the end.
    pub fn grid(self, cuda: &Cuda, resident_blocks: usize, turns: usize) -> [usize; 3] {
        let blocks = cuda.device.gpu().multiprocessors as usize * resident_blocks;
        [self.count, (blocks / self.count).clamp(1, turns), 1]
    }

    /// For a kernel that needs only the sizes.
    pub fn shape(self) -> MatrixGradient {
        self.matrix
    }

    /// The kernel adds to `values`, so they must be cleared first.
    pub fn arguments(self, call: &mut Call<'_>, values: Range<u64>) -> MatrixGradient {
        MatrixGradient { values: call.access(values, Mode::Update), ..self.matrix }
    }
}
