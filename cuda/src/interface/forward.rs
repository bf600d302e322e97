//! The arguments of the kernels that every graph may use.

use bytemuck::{Pod, Zeroable};

structs! {
    /// A tensor, or some samples of one.
    View {
        data: (void),
        width: u32,
        height: u32,
        channels: u32,
        planar: u16,
        /// Pointwise kernels give each pixel of a plane `1 << quad_bits` threads.
        quad_bits: u16,
    }

    /// A clamp, and then the function `kind`.
    Function {
        kind: u32,
        low: f32,
        high: f32,
        factor: f32,
    }

    /// A layer, packed for the main loop of a conv.
    Convolution {
        weights: (u8),
        biases: (float2),
        side: u32,
        chunks: u32,
        /// How many patches shared memory holds.
        patches: u32,
        /// 2^32 over the width of a patch, rounded up.
        columns_inverse: u32,
        /// Of the output.
        width: u32,
        height: u32,
        /// Whether the input is first doubled by bicubic.
        doubles: u64,
    }

    ConvArguments {
        input: View,
        /// Its data is null if there is none.
        skip: View,
        output: View,
        conv: Convolution,
        activation: Function,
        /// The number of blocks that share a window's output channels.
        parts: u32,
        finishes_in_registers: u32,
    }

    DeformArguments {
        input: View,
        output: View,
        /// Null if it is `field_conv` of the input.
        field: (f32),
        field_conv: Convolution,
        weights: (u8),
        biases: (float2),
        /// Each tap's x and y, from the centre.
        places: (float2),
        /// The weights again, for `kernels/surroundings.cuh`, and where its pixels lie in shared memory.
        staged_weights: (u8),
        surroundings: u64,
        side: u32,
        parts: u32,
    }

    /// What an output index of the sampler reads on one side.
    Neighbour {
        coarse: u32,
        fine: u32,
        offset: f32,
        /// The magnitude of the other side's offset.
        opposite: f32,
    }

    ImplicitArguments {
        coarse: View,
        fine: View,
        output: View,
        rows: (Neighbour),
        columns: (Neighbour),
        /// For each plane: the bias with the cell's terms, the weights of dy, and those of dx.
        geometry: (float4),
        weights: (u8),
        biases: (float2),
        hidden_layers: u32,
        area_floor: f32,
    }

    UnaryArguments {
        input: View,
        output: View,
        function: Function,
    }

    BinaryArguments {
        first: View,
        second: View,
        output: View,
        kind: u64,
        /// A gate's limits.
        low: f32,
        high: f32,
    }

    MixArguments {
        input: View,
        output: View,
        matrix: [f32; 9],
        offset: f32,
    }

    ResampleArguments {
        input: View,
        output: View,
        /// For each strip.
        first_rows: (u32),
        /// For each strip and tap, the weights in its four rows.
        row_weights: (float4),
        first_columns: (u32),
        /// For each column, its weights in fours.
        column_weights: (float4),
        row_taps: u32,
        column_taps: u32,
    }

    /// A tick is twice the time since the exposure began, plus one if the pixel got brighter.
    Event {
        tick_low: u32,
        tick_high: u32,
        pixel: u32,
    }

    /// Where a pixel's events are.
    Segment {
        start: u32,
        count: u32,
    }

    /// A sample's exposure, and its target in times since that began.
    Timing {
        duration: u64,
        start: u64,
        end: u64,
        /// The events that it holds itself.
        count: u32,
        /// The sample whose events it reads.
        source: u32,
    }

    /// The events of a stream.
    Grouped {
        events: (Event),
        segments: (Segment),
        timings: (Timing),
        /// For each sample.
        segment_count: u64,
    }

    GroupArguments {
        from: Grouped,
        to: (Event),
        /// The events that each sample has room for.
        capacity: u64,
    }

    EgerArguments {
        output: View,
        grouped: Grouped,
        bins: u64,
    }

    EdiArguments {
        output: (f32),
        thresholds: (f32),
        grouped: Grouped,
        pixels: u32,
        over_target: u32,
    }

    CeilingArguments {
        from: (void),
        to: (void),
        turns: u64,
    }

    ClearArguments {
        words: (u32),
        count: u64,
    }

    TransferArguments {
        floats: (f32),
        samples: (void),
        not_finite: (u32),
        count: u64,
        /// Bytes in a sample.
        depth: u64,
    }
}
