//! The tilings that each matrix kernel is compiled for.

use std::fmt;

use evsharp_core::ops::Filter;

use crate::interface::{CHUNK_BYTES, STAGED_REACH, WINDOW_COLUMNS};

/// One tiling of one op's kernel. It shows as the kernel's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Variant(pub(crate) Kind);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Conv(ConvVariant),
    Deform(DeformVariant),
    Implicit(ImplicitVariant),
    ConvGradient(ConvGradientVariant),
    DeformGradient(DeformGradientVariant),
    ImplicitGradient(ImplicitGradientVariant),
}

impl Variant {
    /// Every variant of every op.
    pub fn all() -> Vec<Self> {
        [
            &ConvVariant::ALL.map(Self::from)[..],
            &DeformVariant::ALL.map(Self::from),
            &ImplicitVariant::ALL.map(Self::from),
            &ConvGradientVariant::ALL.map(Self::from),
            &DeformGradientVariant::ALL.map(Self::from),
            &ImplicitGradientVariant::ALL.map(Self::from),
        ]
        .concat()
    }

    /// The name of its op, as [`Op::name`](evsharp_core::ops::Op::name) has it.
    pub fn op(self) -> &'static str {
        match self.0 {
            Kind::Conv(_) => "Conv",
            Kind::Deform(_) => "Deform",
            Kind::Implicit(_) => "Implicit",
            Kind::ConvGradient(_) => "ConvGradient",
            Kind::DeformGradient(_) => "DeformGradient",
            Kind::ImplicitGradient(_) => "ImplicitGradient",
        }
    }

    pub(crate) fn is_staged(self) -> bool {
        matches!(self.0, Kind::Deform(variant) if variant.staged)
    }

    /// How its kernel's name starts.
    pub(crate) fn family(self) -> String {
        self.op().replace("Gradient", "_gradient").to_lowercase() + if self.is_staged() { "_staged" } else { "" }
    }

    /// The kernel's template arguments.
    pub(crate) fn template(self) -> String {
        let window = |ConvVariant { taps, tiles, rows, warps }| format!("{taps}, {tiles}, {rows}, {warps}");
        match self.0 {
            Kind::Conv(variant) => window(variant),
            Kind::Deform(variant) => format!("{}, {}", window(variant.window), variant.slots),
            Kind::Implicit(variant) => format!("{}, {}", variant.planes, variant.pixels()),
            Kind::ConvGradient(variant @ ConvGradientVariant { taps, tiles, bands }) => {
                format!("{taps}, {tiles}, {bands}, {}", variant.resident_blocks())
            }
            Kind::DeformGradient(variant) => format!("{}, {}", variant.tiles, variant.resident_blocks()),
            Kind::ImplicitGradient(variant) => variant.planes.to_string(),
        }
    }
}

impl fmt::Display for Variant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}_", self.family())?;
        match self.0 {
            Kind::Deform(variant @ DeformVariant { window, .. }) if variant.loads_field() => {
                write!(f, "given_n{}_h{}", 8 * window.tiles, window.height())
            }
            Kind::Conv(window) | Kind::Deform(DeformVariant { window, .. }) => {
                write!(f, "k{}_n{}_h{}", window.taps, 8 * window.tiles, window.height())
            }
            Kind::Implicit(ImplicitVariant { planes }) | Kind::ImplicitGradient(ImplicitGradientVariant { planes }) => {
                write!(f, "n{}", 16 * planes)
            }
            Kind::ConvGradient(variant) => write!(f, "k{}_n{}", variant.taps, 8 * variant.tiles),
            Kind::DeformGradient(variant) => write!(f, "n{}", 8 * variant.tiles),
        }
    }
}

macro_rules! kinds {
    ($($kind:ident $type:ty),*) => {$(
        impl From<$type> for Variant {
            fn from(variant: $type) -> Self {
                Self(Kind::$kind(variant))
            }
        }
    )*};
}

kinds!(Conv ConvVariant, Deform DeformVariant, Implicit ImplicitVariant);
kinds!(ConvGradient ConvGradientVariant, DeformGradient DeformGradientVariant, ImplicitGradient ImplicitGradientVariant);

/// A tiling of `kernels/convolve.cuh`. It computes any filter whose side divides by `taps`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ConvVariant {
    /// The height of the column of taps that a step takes.
    pub taps: usize,
    /// A block's output channels, in eights.
    pub tiles: usize,
    /// Output rows for each warp.
    pub rows: usize,
    pub warps: usize,
}

impl ConvVariant {
    /// For each of SAN's filters, a large window, and a small one that gives low resolutions enough blocks.
    pub const ALL: [Self; 9] = [
        Self::new(7, 2, 8, 4),
        Self::new(7, 2, 2, 4),
        Self::new(5, 4, 4, 4),
        Self::new(5, 4, 1, 4),
        Self::new(3, 2, 8, 4),
        Self::new(3, 4, 4, 4),
        Self::new(3, 4, 1, 4),
        Self::new(1, 2, 4, 4),
        Self::new(1, 4, 2, 4),
    ];

    const fn new(taps: usize, tiles: usize, rows: usize, warps: usize) -> Self {
        Self { taps, tiles, rows, warps }
    }

    /// The height of a block's window.
    pub fn height(self) -> usize {
        self.rows * self.warps
    }
}

/// A tiling of `kernels/deform.cu`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DeformVariant {
    /// Its `taps` are those of the field's conv, and its `tiles` those of the output.
    pub window: ConvVariant,
    /// Taps that each lane locates in one pass.
    pub slots: usize,
    /// Whether it samples from shared memory, which takes 16 bits, sm_80 and one plane of inputs.
    pub staged: bool,
}

impl DeformVariant {
    /// One for each of SAN's widths, one for any filter, three for a field that is an input, and a staged one.
    pub const ALL: [Self; 9] = [
        Self::new(5, 2, 2, 7),
        Self::new(3, 4, 2, 3),
        Self::new(3, 8, 2, 3),
        Self::new(3, 16, 1, 3),
        Self::new(1, 4, 1, 2),
        Self::new(0, 2, 2, 1),
        Self::new(0, 4, 2, 1),
        Self::new(0, 8, 2, 1),
        Self { staged: true, ..Self::new(5, 2, 2, 7) },
    ];

    const fn new(taps: usize, tiles: usize, rows: usize, slots: usize) -> Self {
        Self { window: ConvVariant::new(taps, tiles, rows, 4), slots, staged: false }
    }

    /// The shared memory that it needs beside its field's conv.
    pub fn staged_bytes(self) -> usize {
        let pixels = (WINDOW_COLUMNS + 2 * STAGED_REACH) * (self.window.height() + 2 * STAGED_REACH);
        if self.staged { pixels * CHUNK_BYTES } else { 0 }
    }

    /// Whether its field is an input, and not a conv. It then takes any filter.
    pub fn loads_field(self) -> bool {
        self.window.taps == 0
    }

    /// Whether it takes any filter whose field is a conv.
    pub fn is_general(self) -> bool {
        self.window.taps == 1
    }

    /// The tiling of the field's conv: a lane has three values for each slot, and two in each tile.
    pub fn field(self) -> ConvVariant {
        ConvVariant { tiles: (3 * self.slots).div_ceil(2), ..self.window }
    }
}

/// A width of `kernels/implicit.cu`. It computes any MLP that is no wider.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ImplicitVariant {
    pub planes: usize,
}

impl ImplicitVariant {
    pub const ALL: [Self; 4] = [Self { planes: 1 }, Self { planes: 2 }, Self { planes: 4 }, Self { planes: 8 }];

    /// Pixels for each warp.
    pub fn pixels(self) -> usize {
        if self.planes < 8 { 16 } else { 8 }
    }
}

/// A tiling of `kernels/conv_gradient.cu`. It computes any filter whose side divides by `taps`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ConvGradientVariant {
    /// The side of a block's square of taps.
    pub taps: usize,
    /// A block's output channels, in eights.
    pub tiles: usize,
    /// The warps that share a window's rows, for each column of taps.
    pub bands: usize,
}

impl ConvGradientVariant {
    pub const ALL: [Self; 6] = [
        Self { taps: 7, tiles: 2, bands: 2 },
        Self { taps: 5, tiles: 4, bands: 2 },
        Self { taps: 3, tiles: 2, bands: 2 },
        Self { taps: 3, tiles: 4, bands: 2 },
        Self { taps: 1, tiles: 2, bands: 4 },
        Self { taps: 1, tiles: 4, bands: 4 },
    ];

    pub fn suits(self, filter: &Filter) -> bool {
        filter.side().is_multiple_of(self.taps)
    }

    pub fn warps(self) -> usize {
        self.taps * self.bands
    }

    /// The blocks whose registers fit a multiprocessor.
    pub fn resident_blocks(self) -> usize {
        (16 / self.warps()).max(1)
    }
}

/// A tiling of the filter's gradient in `kernels/deform_gradient.cu`. Each computes any filter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DeformGradientVariant {
    /// A block's output channels, in eights.
    pub tiles: usize,
}

impl DeformGradientVariant {
    pub const ALL: [Self; 2] = [Self { tiles: 2 }, Self { tiles: 4 }];

    /// The blocks whose registers fit a multiprocessor.
    pub fn resident_blocks(self) -> usize {
        if self.tiles == 2 { 3 } else { 2 }
    }
}

/// A width of `kernels/implicit_gradient.cu`. It computes any MLP that is no wider.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ImplicitGradientVariant {
    pub planes: usize,
}

impl ImplicitGradientVariant {
    pub const ALL: [Self; 4] = [Self { planes: 1 }, Self { planes: 2 }, Self { planes: 4 }, Self { planes: 8 }];
}
