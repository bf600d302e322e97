use std::ops::Range;

use evsharp_core::{
    Result, Shape,
    ops::{ConvGradient, Filter},
};

use super::{Setup, Step, outer::Parts};
use crate::{
    Cuda, Precision, Variant,
    call::Call,
    driver::{Launch, Mode},
    interface::{ConvGradientArguments, PLANE_CHANNELS, WINDOW_COLUMNS},
    memory::Memory,
    transfer::clear,
    variants::ConvGradientVariant,
};

pub fn prepare(op: &ConvGradient, setup: &Setup<'_>) -> Result<Step> {
    let (node, gradient) = (setup.node.clone(), FilterGradient::new(setup.cuda, &op.filter, setup.input(0))?);
    Ok(Box::new(move |memory| {
        let (operands, matrix) = ([0, 1].map(|index| memory.tensor(node.inputs[index])), memory.tensor(node.output));
        vec![clear(memory, matrix.clone()), gradient.launch(memory, operands, matrix)]
    }))
}

/// The launch for one filter, on planar operands of one size.
pub struct FilterGradient {
    ptx: &'static str,
    variant: ConvGradientVariant,
    parts: Parts,
    shapes: [Shape; 2],
    grid: [usize; 3],
}

impl FilterGradient {
    pub fn new(cuda: &Cuda, filter: &Filter, pixels: Shape) -> Result<Self> {
        let parts =
            |variant: ConvGradientVariant| Parts::new(filter, variant.tiles, filter.taps() / variant.taps.pow(2));
        // For each row of a window: its products, and a warp's loads at four clocks each.
        let clocks = |variant @ ConvGradientVariant { taps, tiles, .. }| {
            parts(variant).count() * taps * (2 * taps * tiles + 4 * (1 + tiles / 2))
        };
        let suitable = ConvGradientVariant::ALL.into_iter().filter(|variant| variant.suits(filter));
        let variant = cuda.best(suitable, clocks).expect("a single tap suits any filter");
        Ok(Self {
            ptx: cuda.learning()?.conv_gradient,
            variant,
            parts: parts(variant),
            shapes: [filter.inputs(), filter.outputs()].map(|channels| pixels.with_channels(channels)),
            grid: parts(variant).grid(cuda, variant.resident_blocks(), windows(pixels).iter().product()),
        })
    }

    /// Adds to `matrix` the product of the inputs and the gradients.
    pub fn launch(&self, memory: &Memory, [input, gradient]: [Range<u64>; 2], matrix: Range<u64>) -> Launch {
        let mut call = Call::new(memory, self.ptx, Variant::from(self.variant))
            .grid(self.grid)
            .block(self.variant.warps(), shared_bytes(self.variant));
        let [across, down, batch] = windows(self.shapes[0]);
        let arguments = ConvGradientArguments {
            input: call.planar(self.shapes[0], input, Mode::Read),
            gradient: call.planar(self.shapes[1], gradient, Mode::Read),
            matrix: self.parts.arguments(&mut call, matrix),
            across: across as u32,
            down: down as u32,
            windows: (across * down * batch) as u64,
        };
        call.launch(arguments)
    }
}

fn windows(shape: Shape) -> [usize; 3] {
    [shape.width.div_ceil(WINDOW_COLUMNS), shape.height.div_ceil(WINDOW_COLUMNS), shape.batch]
}

/// A patch and a window of gradients: once in f32, or twice in 16 bits. Every GPU has room for it.
fn shared_bytes(ConvGradientVariant { taps, tiles, .. }: ConvGradientVariant) -> usize {
    let pixels = (WINDOW_COLUMNS + taps - 1).pow(2) + tiles / 2 * WINDOW_COLUMNS.pow(2);
    pixels * PLANE_CHANNELS * Precision::F32.bytes()
}
