//! Kernels that windows do not suit: those that sum over all pixels, scatter, or have several outputs.
//!
//! Such an op is cut into tasks by its shapes alone. Each task has its own piece of each output, except of an output
//! that is summed: there it has sums of its own, which are added in the order of the tasks. So here too, the bits do not
//! depend on the threads.

pub mod adam;
mod bands;
pub mod conv_gradient;
pub mod deform_gradient;
pub mod excerpt;
pub mod implicit_gradient;
pub mod reduce;
pub mod sparse_conv_gradient;
pub mod winograd_gradient;

use core::{array, ops::Range};

use super::{
    Cpu,
    executor::POISON,
    inputs::{Inputs, OUTPUTS},
    simd::{Block, LANES, Simd, blocks_for},
    threads::spread,
};
use crate::Shape;

const MOST_TASKS: usize = 32;

/// Values that are worth a task to an op with little to do for each.
const GRAIN: usize = 1 << 15;

/// How an op is cut.
#[derive(Clone, Copy)]
pub struct Division {
    /// What tasks take a range of: samples, bands or values.
    units: usize,
    units_per_task: usize,
    /// The blocks of a task's sums, if the last output is summed. Each row of that output has whole blocks.
    sums: usize,
    scratch: usize,
}

impl Division {
    /// Into `tasks` tasks, or fewer.
    fn new(units: usize, tasks: usize) -> Self {
        Self { units, units_per_task: units.div_ceil(tasks.clamp(1, MOST_TASKS)), sums: 0, scratch: 0 }
    }

    fn of_values(count: usize) -> Self {
        let division = Self::new(count, count / GRAIN);
        Self { units_per_task: division.units_per_task.next_multiple_of(LANES), ..division }
    }

    fn summing(self, output: Shape) -> Self {
        Self { sums: output.width * blocks_for(output.channels), ..self }
    }

    fn with_scratch(self, scratch: usize) -> Self {
        Self { scratch, ..self }
    }

    fn tasks(self) -> usize {
        self.units.div_ceil(self.units_per_task)
    }

    /// With a spare block, so that no task's share is empty.
    fn share(self) -> usize {
        self.sums + self.scratch + 1
    }

    pub fn scratch_of_all(self) -> usize {
        self.tasks() * self.share()
    }
}

pub struct Task<'a> {
    units: Range<usize>,
    /// Its units' part of each output that is not summed.
    pieces: [&'a mut [f32]; OUTPUTS],
    /// They start at zero.
    sums: &'a mut [Block],
    scratch: &'a mut [Block],
}

/// An op, prepared for its shapes and parameters.
pub trait Tasks: Send + Sync + 'static {
    fn division(&self) -> Division;

    fn compute<S: Simd>(&self, simd: S, inputs: &Inputs<'_>, task: Task<'_>);
}

/// [`Tasks`] with their instruction set.
pub trait Job: Send + Sync {
    fn division(&self) -> Division;

    fn compute(&self, inputs: &Inputs<'_>, task: Task<'_>);
}

impl<S: Simd, T: Tasks> Job for (S, T) {
    fn division(&self) -> Division {
        self.1.division()
    }

    fn compute(&self, inputs: &Inputs<'_>, task: Task<'_>) {
        self.0.enter(
            #[inline(always)]
            || self.1.compute(self.0, inputs, task),
        );
    }
}

pub fn run(cpu: &Cpu, job: &dyn Job, inputs: &Inputs<'_>, mut outputs: [&mut [f32]; OUTPUTS], scratch: &mut [Block]) {
    let division @ Division { units, units_per_task, sums, .. } = job.division();
    let (last, scratch) = (inputs.output_count() - 1, &mut scratch[..division.scratch_of_all()]);
    let summed = if sums > 0 { core::mem::take(&mut outputs[last]) } else { &mut [] };
    if cpu.poison {
        scratch.fill(POISON);
    }
    let mut pieces = outputs.map(|output| output.chunks_mut((output.len() / units * units_per_task).max(1)));
    let mut tasks = scratch.chunks_mut(division.share()).enumerate().map(|(index, share)| {
        let (sums, scratch) = share.split_at_mut(sums);
        let units = index * units_per_task..units.min((index + 1) * units_per_task);
        Task { units, pieces: pieces.each_mut().map(|pieces| pieces.next().unwrap_or_default()), sums, scratch }
    });
    let mut tasks: [_; MOST_TASKS] = array::from_fn(|_| tasks.next());
    spread(&*cpu.threads, &mut tasks[..division.tasks()], &|task| {
        let task = task.take().expect("each task is visited once");
        task.sums.fill(Block::ZERO);
        job.compute(inputs, task);
    });
    if sums > 0 {
        add_up(cpu, scratch, division.share(), summed, inputs.output_shape(last));
    }
}

/// Sets `output` to the sum of what each `share` of `scratch` starts with.
fn add_up(cpu: &Cpu, scratch: &[Block], share: usize, output: &mut [f32], shape: Shape) {
    let division = Division::new(shape.width, output.len() * (scratch.len() / share) / GRAIN);
    let (rows, pitch) = (division.units_per_task, blocks_for(shape.channels));
    let mut pieces = output.chunks_mut(rows * shape.channels).enumerate();
    let mut pieces: [_; MOST_TASKS] = array::from_fn(|_| pieces.next().unwrap_or_default());
    spread(&*cpu.threads, &mut pieces[..division.tasks()], &|(index, piece)| {
        piece.fill(0.0);
        for sums in scratch.chunks(share) {
            for (row, sums) in piece.chunks_mut(shape.channels).zip(sums[*index * rows * pitch..].chunks(pitch)) {
                row.iter_mut().zip(bytemuck::cast_slice::<_, f32>(sums)).for_each(|(total, sum)| *total += sum);
            }
        }
    });
}
