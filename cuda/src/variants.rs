//! The tilings that each matrix kernel is compiled for.

/// A tiling of `kernels/convolve.cuh`. It computes any filter whose side divides by `taps`.
#[derive(Clone, Copy, Debug)]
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

    pub fn name(self) -> String {
        self.name_for("conv")
    }

    pub fn template(self) -> String {
        format!("{}, {}, {}, {}", self.taps, self.tiles, self.rows, self.warps)
    }

    /// The height of a block's window.
    pub fn height(self) -> usize {
        self.rows * self.warps
    }

    fn name_for(self, op: &str) -> String {
        format!("{op}_k{}_n{}_h{}", self.taps, 8 * self.tiles, self.height())
    }
}

/// A tiling of `kernels/deform.cu`.
#[derive(Clone, Copy, Debug)]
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

    pub fn name(self) -> String {
        self.window.name_for("deform")
    }

    pub fn template(self) -> String {
        format!("{}, {}", self.window.template(), self.slots)
    }

    /// The tiling of the field's conv: a lane has three values for each slot, and two in each tile.
    pub fn field(self) -> ConvVariant {
        ConvVariant { tiles: (3 * self.slots).div_ceil(2), ..self.window }
    }
}

/// A width of `kernels/implicit.cu`. It computes any MLP that is no wider.
#[derive(Clone, Copy, Debug)]
pub struct ImplicitVariant {
    pub planes: usize,
}

impl ImplicitVariant {
    pub const ALL: [Self; 4] = [Self { planes: 1 }, Self { planes: 2 }, Self { planes: 4 }, Self { planes: 8 }];

    pub fn name(self) -> String {
        format!("implicit_n{}", 16 * self.planes)
    }

    pub fn template(self) -> String {
        format!("{}, {}", self.planes, self.pixels())
    }

    /// Pixels for each warp.
    pub fn pixels(self) -> usize {
        if self.planes < 8 { 16 } else { 8 }
    }
}
