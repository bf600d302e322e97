//! The arguments of the kernels that only training has.

use bytemuck::{Pod, Zeroable};

use super::{ImplicitArguments, View};

structs! {
    /// A sum of up to three numbers of a state, each times a factor.
    Term {
        positions: [u32; 3],
        factors: [f32; 3],
    }

    PackArguments {
        state: (f32),
        /// For each thread, a term or the positions of four weights.
        table: (void),
        packed: (void),
        count: u64,
    }

    /// A filter's matrix, to add to.
    MatrixGradient {
        values: (f32),
        inputs: u32,
        outputs: u32,
        side: u32,
        biased: u32,
        /// The number of blocks that share the output channels.
        parts: u32,
        padding: u32,
    }

    ConvGradientArguments {
        input: View,
        gradient: View,
        matrix: MatrixGradient,
        /// The windows in a row, in a column, and in all samples.
        across: u32,
        down: u32,
        windows: u64,
    }

    DeformGradientArguments {
        input: View,
        field: (f32),
        gradient: View,
        /// The filter, transposed.
        weights: (u8),
        /// Scattered sums.
        of_input: (f32),
        of_field: View,
        matrix: MatrixGradient,
        /// The runs of 16 pixels in all samples.
        runs: u64,
    }

    ImplicitGradientArguments {
        /// Its output takes the last layer's input.
        forward: ImplicitArguments,
        gradient: View,
        /// Scattered sums.
        of_coarse: (f32),
        of_fine: (f32),
        /// The first slot, with a row of 16 for each warp.
        tape: View,
        slot_quads: u64,
        /// Takes the geometry layer's inputs, in the same order.
        geometry: View,
        cell: [f32; 2],
    }

    SettleArguments {
        sums: (f32),
        output: View,
    }

    ReduceArguments {
        values: (f32),
        sums: (f32),
        count: u64,
        squares: u32,
        scale: f32,
    }

    AdamArguments {
        gradient: (f32),
        square: (f32),
        schedule: (f32),
        parameters: (f32),
        first: (f32),
        second: (f32),
        count: u64,
        /// For each moment: its beta, and one less that.
        kept: [f32; 2],
        gained: [f32; 2],
        clip: f32,
        decay: f32,
        epsilon: f32,
        smallest_moment: f32,
    }
}
