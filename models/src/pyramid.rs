//! The sizes of SAN's levels, and how the event features line up with the image features at each.

use evsharp_core::{Size, ops::Scale};

/// Levels in SAN's encoders.
pub const LEVELS: usize = 5;

/// The side, in pixels of the first level, of a pixel of the last.
const COARSEST: usize = 1 << (LEVELS - 1);

/// The levels of a frame and a sensor.
///
/// The GEM release takes only frame sides that divide by 16 and sensor sides of 16 or more. There we do as it does:
/// pooling drops an odd last row, and each level's event features are stretched over its image features. At any other
/// size, pooling keeps the odd row and every level has the true scale. Nothing is padded, so the same event pixel lies
/// under each frame pixel at every level.
#[derive(Clone, Copy)]
pub struct Pyramid {
    pub frame: Size,
    pub sensor: Size,
}

impl Pyramid {
    fn is_released(self) -> bool {
        [self.frame.width, self.frame.height].iter().all(|side| side.is_multiple_of(COARSEST))
            && self.sensor.width.min(self.sensor.height) >= COARSEST
    }

    /// The size of the frame or the sensor at `level`.
    pub fn at(self, full: Size, level: usize) -> Size {
        let halved = |side: usize| if self.is_released() { side >> level } else { side.div_ceil(1 << level) };
        Size::new(halved(full.width), halved(full.height))
    }

    /// The scales of the rows and of the columns at `level`.
    pub fn scales(self, level: usize) -> [Scale; 2] {
        let level = if self.is_released() { level } else { 0 };
        let (fine, coarse) = (self.at(self.frame, level), self.at(self.sensor, level));
        [Scale { fine: fine.height, coarse: coarse.height }, Scale { fine: fine.width, coarse: coarse.width }]
    }
}
