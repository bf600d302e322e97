//! What convs and deformable convs share: the host's side of `kernels/convolve.cuh`.

use evsharp_core::{Result, Shape, Size, ops::Filter};

use super::Setup;
use crate::{
    Cuda, Precision,
    call::Call,
    interface::{CHUNK_BYTES, Convolution, STAGES, TILE_BYTES, WINDOW_COLUMNS},
    pack::{Matrix, Operand, Packed, Packer},
    variants::ConvVariant,
};

/// A filter under one tiling.
#[derive(Clone, Copy)]
pub struct Tiling {
    variant: ConvVariant,
    precision: Precision,
    side: usize,
    chunks: usize,
}

impl Tiling {
    pub fn new(variant: ConvVariant, precision: Precision, filter: &Filter) -> Self {
        Self { variant, precision, side: filter.side(), chunks: Packer::chunks(precision, filter.inputs()) }
    }

    pub fn steps(self) -> usize {
        self.chunks * self.side * self.side / self.variant.taps
    }

    /// Enough that the copies, which run ahead, never replace one that is in use.
    fn patches(self) -> usize {
        (1 + (STAGES - 1).div_ceil(self.steps() / self.chunks)).min(self.chunks)
    }

    fn patch_columns(self) -> usize {
        WINDOW_COLUMNS + self.side - 1
    }

    fn patch_bytes(self) -> usize {
        self.patch_columns() * (self.variant.height() + self.side - 1) * CHUNK_BYTES
    }

    pub fn shared_bytes(self) -> usize {
        STAGES * self.variant.taps * self.variant.tiles * TILE_BYTES + self.patches() * self.patch_bytes()
    }

    /// Roughly how long a block keeps a multiprocessor busy: its products, or shared memory at 128 bytes a clock.
    pub fn clocks(self) -> usize {
        let ConvVariant { taps, tiles, rows, warps } = self.variant;
        let products = warps * taps * rows * tiles * if self.precision == Precision::F32 { 8 } else { 2 };
        let loads = warps * (rows + taps - 1) * WINDOW_COLUMNS * CHUNK_BYTES + (warps + 1) * taps * tiles * TILE_BYTES;
        self.steps() * products.max(loads / 128) + self.chunks * self.patch_bytes() / 128
    }

    /// Packs `parts` blocks' worth of columns.
    pub fn pack(
        self,
        setup: &mut Setup<'_>,
        filter: &Filter,
        parts: usize,
        columns: impl Fn(usize, usize) -> usize,
    ) -> Result<PackedConv> {
        let (matrix, mut packer) =
            (Matrix::new(filter, setup.parameters, columns)?, Packer::new(self.precision, Operand::Patch));
        let (ConvVariant { taps, tiles, .. }, side) = (self.variant, self.side);
        for tiles in (0..parts).map(|part| part * tiles..(part + 1) * tiles) {
            packer.biases(&matrix, tiles.clone());
            for step in 0..self.steps() {
                let (chunk, band, column) = (step / side / (side / taps), step / side % (side / taps), step % side);
                for row in band * taps..(band + 1) * taps {
                    packer.tiles(&matrix, tiles.clone(), chunk, row * side + column);
                }
            }
        }
        Ok(PackedConv { tiling: self, output: setup.output().size(), packed: packer.finish(setup)? })
    }
}

pub struct PackedConv {
    pub tiling: Tiling,
    output: Size,
    packed: Packed,
}

impl PackedConv {
    pub fn arguments(&self, call: &mut Call<'_>) -> Convolution {
        Convolution {
            weights: call.constant(&self.packed.weights),
            biases: call.constant(&self.packed.biases),
            side: self.tiling.side as u32,
            chunks: self.tiling.chunks as u32,
            patches: self.tiling.patches() as u32,
            columns_inverse: (1_u64 << 32).div_ceil(self.tiling.patch_columns() as u64) as u32,
            width: self.output.width as u32,
            height: self.output.height as u32,
            doubles: 0,
        }
    }
}

/// The number of blocks that share a window's output channels.
pub fn parts(variant: ConvVariant, output: Shape) -> usize {
    output.channels.div_ceil(8 * variant.tiles)
}

pub fn grid(variant: ConvVariant, output: Shape) -> [usize; 3] {
    [
        parts(variant, output) * output.width.div_ceil(WINDOW_COLUMNS),
        output.height.div_ceil(variant.height()),
        output.batch,
    ]
}

/// Roughly how long a grid takes. Besides its work, each step in a row waits for memory, however empty the GPU is.
pub fn grid_clocks(cuda: &Cuda, grid: [usize; 3], block_clocks: usize, steps: usize) -> usize {
    const STEP_LATENCY: usize = 200;
    let waves = grid.iter().product::<usize>().div_ceil(cuda.device.gpu().multiprocessors.max(1) as usize);
    waves.saturating_mul(block_clocks).saturating_add(steps * STEP_LATENCY)
}
