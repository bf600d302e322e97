//! The tilings that each matrix kernel is compiled for.

use std::fmt;

/// One tiling of one op's kernel. It shows as the kernel's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Variant(pub(crate) Kind);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Conv(ConvVariant),
    Deform(DeformVariant),
    Implicit(ImplicitVariant),
}

impl Variant {
    /// Every variant of every op.
    pub fn all() -> Vec<Self> {
        [
            &ConvVariant::ALL.map(Self::from)[..],
            &DeformVariant::ALL.map(Self::from),
            &ImplicitVariant::ALL.map(Self::from),
        ]
        .concat()
    }

    /// The name of its op, as [`Op::name`](evsharp_core::ops::Op::name) has it.
    pub fn op(self) -> &'static str {
        match self.0 {
            Kind::Conv(_) => "Conv",
            Kind::Deform(_) => "Deform",
            Kind::Implicit(_) => "Implicit",
        }
    }

    /// The kernel's template arguments.
    pub(crate) fn template(self) -> String {
        let window = |ConvVariant { taps, tiles, rows, warps }| format!("{taps}, {tiles}, {rows}, {warps}");
        match self.0 {
            Kind::Conv(variant) => window(variant),
            Kind::Deform(variant) => format!("{}, {}", window(variant.window), variant.slots),
            Kind::Implicit(variant) => format!("{}, {}", variant.planes, variant.pixels()),
        }
    }
}

impl fmt::Display for Variant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}_", self.op().to_lowercase())?;
        match self.0 {
            Kind::Conv(window) | Kind::Deform(DeformVariant { window, .. }) => {
                write!(f, "k{}_n{}_h{}", window.taps, 8 * window.tiles, window.height())
            }
            Kind::Implicit(variant) => write!(f, "n{}", 16 * variant.planes),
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
}

impl DeformVariant {
    /// One for each of SAN's widths, and one for any filter.
    pub const ALL: [Self; 5] = [
        Self { window: ConvVariant::new(5, 2, 2, 4), slots: 7 },
        Self { window: ConvVariant::new(3, 4, 2, 4), slots: 3 },
        Self { window: ConvVariant::new(3, 8, 2, 4), slots: 3 },
        Self { window: ConvVariant::new(3, 16, 1, 4), slots: 3 },
        Self { window: ConvVariant::new(1, 4, 1, 4), slots: 2 },
    ];

    /// Whether it takes any filter, and a field that is an input.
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
