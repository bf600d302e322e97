//! Puts a launch together. An address is had only by saying what the kernel does with it, so none goes undeclared.

use std::ops::Range;

use bytemuck::Pod;
use evsharp_core::{Shape, Tensor};

use crate::{
    driver::{Access, Launch, Mode},
    interface::{BLOCK_THREADS, View},
    layout::planes,
    memory::{Memory, Place},
};

pub struct Call<'a> {
    memory: &'a Memory,
    launch: Launch,
}

impl<'a> Call<'a> {
    /// One block of the usual size, until the grid is set.
    pub fn new(memory: &'a Memory, ptx: &'static str, kernel: impl ToString) -> Self {
        let (grid, block) = ([1; 3], [BLOCK_THREADS as u32, 1, 1]);
        let (arguments, accesses) = (Vec::new(), Vec::new());
        Self {
            memory,
            launch: Launch { ptx, kernel: kernel.to_string(), grid, block, shared_bytes: 0, arguments, accesses },
        }
    }

    pub fn grid(mut self, blocks: [usize; 3]) -> Self {
        // The driver refuses a count that saturates.
        self.launch.grid = blocks.map(|count| count.try_into().unwrap_or(u32::MAX));
        self
    }

    /// A grid of at least so many threads.
    pub fn threads(self, count: usize) -> Self {
        self.grid([count.div_ceil(BLOCK_THREADS), 1, 1])
    }

    /// The grid that `Item` in `kernels/view.cuh` expects, with `rows` rows of positions.
    pub fn pointwise(self, output: Tensor, rows: usize) -> Self {
        let shape = self.memory.layout.graph.shape(output);
        let threads = (rows * shape.width) << self.quad_bits(output);
        self.grid([threads.div_ceil(BLOCK_THREADS), planes(shape.channels), shape.batch])
    }

    pub fn block(mut self, warps: usize, shared_bytes: usize) -> Self {
        (self.launch.block[0], self.launch.shared_bytes) = (32 * warps as u32, shared_bytes);
        self
    }

    pub fn access(&mut self, bytes: Range<u64>, mode: Mode) -> u64 {
        let address = bytes.start;
        self.launch.accesses.push(Access { bytes, mode });
        address
    }

    pub fn place(&mut self, place: &Place, mode: Mode) -> u64 {
        self.access(self.memory.at(place), mode)
    }

    pub fn constant(&mut self, place: &Place) -> u64 {
        self.place(place, Mode::Read)
    }

    pub fn input(&mut self, tensor: Tensor) -> View {
        self.view(tensor, Mode::Read)
    }

    pub fn output(&mut self, tensor: Tensor) -> View {
        self.view(tensor, Mode::Write)
    }

    /// Planar values, which need not be a tensor of the graph.
    pub fn planar(&mut self, shape: Shape, bytes: Range<u64>, mode: Mode) -> View {
        View {
            data: self.access(bytes, mode),
            width: shape.width as u32,
            height: shape.height as u32,
            channels: shape.channels as u32,
            planar: 1,
            quad_bits: 2,
        }
    }

    pub fn launch(self, arguments: impl Pod) -> Launch {
        Launch { arguments: bytemuck::bytes_of(&arguments).to_vec(), ..self.launch }
    }

    fn view(&mut self, tensor: Tensor, mode: Mode) -> View {
        let shape = self.memory.layout.graph.shape(tensor);
        let (planar, quad_bits) = (self.memory.layout.is_planar(tensor).into(), self.quad_bits(tensor));
        View { planar, quad_bits, ..self.planar(shape, self.memory.tensor(tensor), mode) }
    }

    fn quad_bits(&self, tensor: Tensor) -> u16 {
        let layout = &self.memory.layout;
        if layout.is_planar(tensor) || layout.graph.shape(tensor).channels > 4 { 2 } else { 0 }
    }
}
