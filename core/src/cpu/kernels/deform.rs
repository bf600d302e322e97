//! Modulated deformable convolution.
//!
//! A few pixels at a time: their taps become sampling points, 16 taps to a vector; each point's four neighbours are
//! blended, 16 channels to a vector; and the samples, which never leave the first-level cache, meet the filter in a
//! matrix product. A fused field is convolved window by window, with its channels reordered for the first step.

use alloc::vec::Vec;

use super::{
    Footprint, Inputs, Kernel, Setup,
    field::{Field, Neighbourhood},
    gather::{Gather, group},
    store_row,
};
use crate::{
    Result, Size,
    cpu::{
        convolver::{Convolver, Tile},
        matrix::{Matrix, Product, Run, runs},
        memory::take,
        prefetch::Rows,
        simd::{Block, Simd, blocks_for},
        window::Window,
    },
    ops::Deform,
};

/// Where the field is given.
const UNFUSED_WINDOW: Size = Size::new(32, 12);

pub struct DeformKernel {
    order: Field,
    field: Option<Convolver>,
    channels: usize,
    group: usize,
    matrix: Matrix,
    runs: Vec<Run>,
}

impl DeformKernel {
    pub fn new<S: Simd>(op: &Deform, setup: &Setup<'_>) -> Result<Self> {
        let (filter, values) = (&op.filter, setup.values(&op.filter)?);
        let (order, taps, channels) = (Field::new(filter.side()), filter.taps(), filter.inputs());
        let field = op.field.as_ref().map(|field| Convolver::reordered::<S>(field, setup, |at| order.channel(at)));
        let weight = |block, input: usize| {
            Block::gather(block, filter.outputs(), |output| values.weight(output, input % channels, input / channels))
        };
        let bias = |block| Block::gather(block, filter.outputs(), |output| values.bias(output));
        let runs = Vec::from_iter((0..taps).flat_map(|tap| runs(channels, tap * group::<S>(), taps * group::<S>())));
        let matrix = Matrix::new::<S>(&runs, blocks_for(filter.outputs()), weight, bias);
        Ok(Self { order, field: field.transpose()?, channels, group: group::<S>(), matrix, runs })
    }

    /// The sizes of the patch, of a group's points and samples, and of the sums of a row and a group.
    fn buffers(&self) -> [usize; 4] {
        let window = self.footprint_of_field().window;
        [
            Gather::scratch(&self.order, window, self.channels),
            self.group * self.order.grid.len() * size_of::<Neighbourhood>() / size_of::<Block>(),
            self.group * self.runs.len(),
            (window.width + self.group) * self.matrix.output_blocks(),
        ]
    }

    fn footprint_of_field(&self) -> Footprint {
        let unfused = Footprint::new(UNFUSED_WINDOW, UNFUSED_WINDOW.area() * self.order.blocks() + 1);
        self.field.as_ref().map_or(unfused, Convolver::footprint)
    }

    #[inline(always)]
    fn fields<'a, S: Simd>(&self, simd: S, inputs: &Inputs<'_>, window: &Window<'_>, to: &'a mut [Block]) -> Tile<'a> {
        let (input, area, pixel_blocks) = (inputs.last_view(window), window.area(), self.order.blocks());
        if let Some(convolver) = &self.field {
            let next = window.next_source(self.order.side / 2).map_or(Rows::NONE, |next| input.rows(&next));
            return convolver
                .apply(simd, input, None, (&area, None), [window.rows(), next, Rows::NONE], to)
                .expect("it has nowhere to store");
        }
        let pitch = area.columns.len() * pixel_blocks;
        for (row, y) in area.rows.enumerate() {
            self.order.reorder(simd, input.from(y, area.columns.start), area.columns.len(), &mut to[row * pitch..]);
        }
        Tile { blocks: to, pitch, pixel_blocks }
    }
}

impl Kernel for DeformKernel {
    fn footprint(&self) -> Footprint {
        let field = self.footprint_of_field();
        let scratch = field.scratch + self.buffers().iter().sum::<usize>();
        Footprint { scratch, packed_bytes: field.packed_bytes + self.matrix.bytes(), ..field }
    }

    #[inline(always)]
    fn compute<S: Simd>(&self, simd: S, inputs: &Inputs<'_>, window: &mut Window<'_>, mut scratch: &mut [Block]) {
        let (image, area, blocks) = (inputs.view(0, window), window.area(), self.matrix.output_blocks());
        let [patch, points, samples, sums] = self.buffers().map(|count| take(&mut scratch, count));
        let points = bytemuck::cast_slice_mut(points);
        let samples = &mut S::operands_mut(samples)[..self.group * self.runs.len()];
        let fields = self.fields(simd, inputs, window, scratch);
        let mut gather = simd.enter(
            #[inline(always)]
            || Gather::new(simd, &self.order, image, &area, fields, patch),
        );
        let channels = window.channels();
        // Groups run on from one row to the next. `ready` pixels wait in `sums` for their row to be complete.
        let (width, mut waiting, mut ready) = (area.columns.len(), area.size().area(), 0);
        for y in area.rows.clone() {
            while ready < width {
                let count = waiting.min(self.group);
                gather.sample(simd, count, points, samples);
                let product = Product::interleaved(&mut sums[ready * blocks..], blocks);
                self.matrix.apply(simd, samples, &self.runs, count, product);
                (waiting, ready) = (waiting - count, ready + count);
            }
            store_row(simd, sums, (window.row(y), channels), None, None);
            sums.copy_within(width * blocks..ready * blocks, 0);
            ready -= width;
        }
    }
}
