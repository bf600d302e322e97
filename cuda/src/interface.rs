//! All that the launch code and the kernels must agree on, written once. [`header`] restates it in C++.

use std::fmt::Write;

use bytemuck::{Pod, Zeroable};

use crate::Variant;

macro_rules! constants {
    ($($(#[$doc:meta])* $name:ident = $value:expr;)*) => {
        $($(#[$doc])* pub const $name: usize = $value;)*
        const CONSTANTS: &[(&str, usize)] = &[$((stringify!($name), $name)),*];
    };
}

constants! {
    /// Channels in each plane of a planar tensor.
    PLANE_CHANNELS = 16;
    /// The bytes of a pixel's channels that one step of a matrix product takes.
    CHUNK_BYTES = 32;
    /// One chunk's weights for eight outputs.
    TILE_BYTES = 8 * CHUNK_BYTES;
    /// The width of a conv's window, which is the height of an mma.
    WINDOW_COLUMNS = 16;
    /// Steps of weights in shared memory.
    STAGES = 3;
    /// For kernels without a window.
    BLOCK_THREADS = 128;
    /// Output rows for each thread of a resampling.
    STRIP_ROWS = 4;
    /// Pixels whose events lie together.
    RUN_PIXELS = 32;
    /// Planes that a block of EGER counts.
    EGER_PLANES = 6;
    /// Values for each thread of an import or an export.
    TRANSFER_TURNS = 4;
    /// Where f16 saturates: short of its largest value, so that a blend of such values stays finite.
    F16_LIMIT = 60_000;
    F16_LIMIT_BITS = half::f16::from_f32_const(F16_LIMIT as f32).to_bits() as usize;
    FUNCTION_CLAMP = 0;
    FUNCTION_EXP = 1;
    FUNCTION_SOFTPLUS = 2;
    FUNCTION_SIGMOID = 3;
    FUNCTION_SCALE = 4;
    FUNCTION_SIGN = 5;
    BINARY_ADD = 0;
    BINARY_SUBTRACT = 1;
    BINARY_MULTIPLY = 2;
    BINARY_DIVIDE = 3;
    BINARY_GATE = 4;
}

/// `(T)` is the address of some `T` on the device.
macro_rules! rust_type {
    (($pointee:ident)) => {
        u64
    };
    ($type:ty) => {
        $type
    };
}

macro_rules! c_field {
    ($field:ident, ($pointee:ident)) => {
        concat!(stringify!($pointee), " *", stringify!($field))
    };
    ($field:ident, [$type:ident; $count:literal]) => {
        concat!(stringify!($type), " ", stringify!($field), "[", $count, "]")
    };
    ($field:ident, $type:ident) => {
        concat!(stringify!($type), " ", stringify!($field))
    };
}

/// `Pod` allows no padding, so both languages lay the fields out alike.
macro_rules! structs {
    ($($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident: $type:tt,)* })*) => {
        $($(#[$doc])*
        #[derive(Clone, Copy, Default, Pod, Zeroable)]
        #[repr(C)]
        pub struct $name {
            $($(#[$field_doc])* pub $field: rust_type!($type),)*
        })*
        const STRUCTS: &[(&str, &[&str], usize)] =
            &[$((stringify!($name), &[$(c_field!($field, $type)),*], size_of::<$name>())),*];
    };
}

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

    /// An exposure, its target in times since it began, and the number of its events.
    Timing {
        duration: u64,
        start: u64,
        end: u64,
        count: u64,
    }

    GroupArguments {
        from: (Event),
        to: (Event),
        segments: (Segment),
        timing: (Timing),
    }

    PlaceArguments {
        segments: (Segment),
        taken: (u32),
        runs: u64,
    }

    EgerArguments {
        output: View,
        events: (Event),
        segments: (Segment),
        timing: (Timing),
        bins: u64,
    }

    EdiArguments {
        output: (f32),
        threshold: (f32),
        events: (Event),
        segments: (Segment),
        timing: (Timing),
        pixels: u32,
        over_target: u32,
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

/// The text of `kernels/interface.cuh`.
pub fn header() -> String {
    let mut text =
        String::from("// Generated by build-ptx from src/interface.rs and src/variants.rs, which explain it.\n");
    let mut line = |line: String| writeln!(text, "{line}").expect("a string takes any text");
    line("#pragma once\n".into());
    CONSTANTS.iter().for_each(|(name, value)| line(format!("constexpr u32 {name} = {value};")));
    for (name, fields, size) in STRUCTS {
        line(format!(
            "\nstruct {name} {{\n    {};\n}};\nstatic_assert(sizeof({name}) == {size});",
            fields.join(";\n    ")
        ));
    }
    for variants in Variant::all().chunk_by(|a, b| a.op() == b.op()) {
        let calls = variants.iter().map(|variant| format!(" \\\n    VARIANT({variant}, {})", variant.template()));
        line(format!("\n#define {}_VARIANTS(VARIANT){}", variants[0].op().to_uppercase(), String::from_iter(calls)));
    }
    text
}
