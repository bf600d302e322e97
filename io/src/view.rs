//! How the views of two cameras relate.

use std::{fmt, str::FromStr};

use evsharp_core::Size;

use crate::error::Parsed;

/// A projective map of a plane, on which pixel centres are whole numbers.
///
/// It parses from nine numbers, row by row, with any spaces, commas, semicolons and brackets between them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Homography(pub [[f64; 3]; 3]);

impl Homography {
    /// The map that lays `from` exactly over `to`.
    pub(crate) fn between(from: Crop, to: Crop) -> Self {
        let axis = |from_start: usize, from_side: usize, to_start: usize, to_side: usize| {
            let scale = to_side as f64 / from_side as f64;
            (scale, to_start as f64 - 0.5 - scale * (from_start as f64 - 0.5))
        };
        let (across, left) = axis(from.left, from.size.width, to.left, to.size.width);
        let (down, top) = axis(from.top, from.size.height, to.top, to.size.height);
        Self([[across, 0.0, left], [0.0, down, top], [0.0, 0.0, 1.0]])
    }

    /// This map, and then `next`.
    pub(crate) fn then(self, next: Self) -> Self {
        Self(next.0.map(|row| [0, 1, 2].map(|column| (0..3).map(|k| row[k] * self.0[k][column]).sum())))
    }

    pub(crate) fn apply(self, [x, y]: [f64; 2]) -> [f64; 2] {
        let [x, y, w] = self.0.map(|[a, b, c]| a * x + b * y + c);
        [x / w, y / w]
    }

    pub(crate) fn inverse(self) -> Option<Self> {
        let at = |row: usize, column: usize| self.0[row % 3][column % 3];
        let cofactor = |r: usize, c: usize| at(r + 1, c + 1) * at(r + 2, c + 2) - at(r + 1, c + 2) * at(r + 2, c + 1);
        let determinant: f64 = (0..3).map(|column| at(0, column) * cofactor(0, column)).sum();
        determinant
            .is_normal()
            .then(|| Self([0, 1, 2].map(|row| [0, 1, 2].map(|column| cofactor(column, row) / determinant))))
    }
}

impl FromStr for Homography {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let lines = text.lines().map(|line| line.split('#').next().unwrap_or(line));
        let words = lines.flat_map(|line| line.split(|c: char| c.is_whitespace() || ",;[]()\u{feff}".contains(c)));
        let numbers =
            words.filter(|word| !word.is_empty()).map(|word| word.parse().ok().filter(|n: &f64| n.is_finite()));
        match numbers.collect::<Option<Vec<f64>>>().as_deref().map(<[f64]>::as_chunks) {
            Some((&[a, b, c], [])) => Ok(Self([a, b, c])),
            _ => Err("a homography is nine numbers, row by row".into()),
        }
    }
}

/// A rectangle of pixels. It parses from `WxH+X+Y`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Crop {
    /// The first column.
    pub left: usize,
    /// The first row.
    pub top: usize,
    /// The width and height.
    pub size: Size,
}

impl Crop {
    pub(crate) fn whole(size: Size) -> Self {
        Self { left: 0, top: 0, size }
    }

    /// Itself, if it is a part of `size`. `option` gave it.
    pub(crate) fn within(self, size: Size, option: &str) -> Parsed<Self> {
        let fits = |start: usize, side: usize, limit: usize| side > 0 && start.saturating_add(side) <= limit;
        if fits(self.left, self.size.width, size.width) && fits(self.top, self.size.height, size.height) {
            return Ok(self);
        }
        Err(format!("{option} {self} does not lie within {size}"))
    }
}

impl FromStr for Crop {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parts = || {
            let (size, corner) = text.split_once('+')?;
            let ((width, height), (left, top)) = (size.split_once(['x', 'X'])?, corner.split_once('+')?);
            let [width, height, left, top] = [width, height, left, top].map(|number| number.trim().parse().ok());
            Some(Self { left: left?, top: top?, size: Size::new(width?, height?) })
        };
        parts().ok_or_else(|| "a crop is a size and its top left corner, as in 960x720+160+0".into())
    }
}

impl fmt::Display for Crop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}+{}+{}", self.size, self.left, self.top)
    }
}
