//! Where a crop lies, on both grids, and which way up it is.

use evsharp::{Event, Size};
use rand::RngExt;

use super::random::Random;

/// The grids' edges meet at least this often, in event pixels, at the ratios that are kept exactly.
const LONGEST_PERIOD: usize = 8;

/// A frame and an event grid that cover the same view.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Geometry {
    /// In frame pixels.
    pub frame: Size,
    /// In event pixels.
    pub sensor: Size,
}

/// A rectangle of pixels.
#[derive(Clone, Copy)]
pub(super) struct Window {
    pub left: usize,
    pub top: usize,
    pub size: Size,
}

impl Window {
    pub fn overlaps(self, other: Self) -> bool {
        let starts_before_end = |a: Self, b: Self| a.left < b.left + b.size.width && a.top < b.top + b.size.height;
        starts_before_end(self, other) && starts_before_end(other, self)
    }
}

impl Geometry {
    /// Frame pixels across one event pixel.
    pub fn ratio(self) -> f64 {
        self.frame.height as f64 / self.sensor.height as f64
    }

    /// The largest part that is at `ratio`, without the frame pixels that are left over when it does not divide them.
    pub(super) fn at_ratio(self, ratio: f64) -> Self {
        let scaled = |pixels: usize| pixels as f64 * ratio;
        let period = (1..=LONGEST_PERIOD).find(|&pixels| (scaled(pixels) - scaled(pixels).round()).abs() < 1e-6);
        let [across, down] = self.axes().map(|Axis { frame, sensor }| {
            let sensor = sensor - period.filter(|&period| period <= sensor).map_or(0, |period| sensor % period);
            Axis { frame: frame.min(scaled(sensor).round() as usize), sensor }
        });
        Self { frame: Size::new(across.frame, down.frame), sensor: Size::new(across.sensor, down.sensor) }
    }

    /// A crop of `sensor` event pixels, or of a few less if it must be to end on the edge of a frame pixel.
    pub fn crop(self, sensor: Size) -> Self {
        let [(width, frame_width), (height, frame_height)] =
            [(self.axes()[0], sensor.width), (self.axes()[1], sensor.height)].map(|(axis, side)| {
                let side = (side / axis.period()).max(1) * axis.period();
                (side, axis.to_frame(side))
            });
        // Rounding must not cost a square crop its transposes.
        let side = frame_width.min(frame_height);
        let frame = if width == height { Size::new(side, side) } else { Size::new(frame_width, frame_height) };
        Self { frame, sensor: Size::new(width, height) }
    }

    /// Windows for `crop` in the frame and the sensor, anywhere, or why there are none.
    pub(super) fn place(self, crop: Self, random: &mut Random) -> Result<[Window; 2], String> {
        self.place_by(crop, |_, last, period| random.random_range(0..=last / period) * period)
    }

    /// The same, as near as may be to a top left corner in the sensor.
    pub(super) fn place_at(self, crop: Self, corner: [usize; 2]) -> Result<[Window; 2], String> {
        self.place_by(crop, |axis, last, period| corner[axis].min(last) / period * period)
    }

    /// `start` is given the axis, the last start along it, and what the start must be a multiple of.
    fn place_by(self, crop: Self, mut start: impl FnMut(usize, usize, usize) -> usize) -> Result<[Window; 2], String> {
        let mut origins = [(0, 0); 2];
        for (axis, (whole, part)) in self.axes().into_iter().zip(crop.axes()).enumerate() {
            if part.sensor > whole.sensor || part.frame > whole.frame {
                let Self { sensor, .. } = self;
                return Err(format!("its {sensor} event pixels hold no crop of {}; lower --roi-size", crop.sensor));
            }
            if !whole.has_ratio_of(part) {
                let describe = |sizes: Self| format!("{} frame pixels over {} event pixels", sizes.frame, sizes.sensor);
                return Err(format!("its {} are at another ratio than the crop's {}", describe(self), describe(crop)));
            }
            let start = start(axis, whole.sensor - part.sensor, whole.period());
            origins[axis] = (whole.frame_start(part, start).min(whole.frame - part.frame), start);
        }
        let [across, down] = origins;
        Ok([
            Window { left: across.0, top: down.0, size: crop.frame },
            Window { left: across.1, top: down.1, size: crop.sensor },
        ])
    }

    fn axes(self) -> [Axis; 2] {
        let Self { frame, sensor } = self;
        [Axis { frame: frame.width, sensor: sensor.width }, Axis { frame: frame.height, sensor: sensor.height }]
    }
}

#[derive(Clone, Copy)]
struct Axis {
    frame: usize,
    sensor: usize,
}

impl Axis {
    /// The nearest edge between frame pixels to an edge between event pixels.
    fn to_frame(self, edge: usize) -> usize {
        (2 * edge * self.frame + self.sensor) / (2 * self.sensor)
    }

    /// Whether `part` is within a pixel of some ratio that gives this sensor, which is the frame over it rounded down.
    fn has_ratio_of(self, part: Self) -> bool {
        let least = part.sensor * self.frame / (self.sensor + 1);
        (least.saturating_sub(1)..=self.to_frame(part.sensor) + 1).contains(&part.frame)
    }

    /// Where `part` starts in the frame, if it starts at `start` in the sensor.
    fn frame_start(self, part: Self, start: usize) -> usize {
        if self.to_frame(part.sensor) == part.frame {
            return self.to_frame(start);
        }
        // The sensor is stretched over the frame, so the windows differ in length. A shared centre halves the error.
        ((2 * start + part.sensor) * self.frame + self.sensor).saturating_sub(part.frame * self.sensor)
            / (2 * self.sensor)
    }

    /// The event pixels from one shared edge to the next. Where those are rare, rounding has to do.
    fn period(self) -> usize {
        (1..=LONGEST_PERIOD).find(|pixels| (pixels * self.frame).is_multiple_of(self.sensor)).unwrap_or(1)
    }
}

/// Flips, and then a transpose.
#[derive(Clone, Copy)]
pub(super) struct Orientation {
    mirrored: bool,
    upended: bool,
    transposed: bool,
}

impl Orientation {
    pub const UPRIGHT: Self = Self { mirrored: false, upended: false, transposed: false };

    /// Any of those that keep the crop's shape.
    pub fn draw(Geometry { frame, sensor }: Geometry, random: &mut Random) -> Self {
        let is_square = frame.width == frame.height && sensor.width == sensor.height;
        Self { mirrored: random.random(), upended: random.random(), transposed: random.random() && is_square }
    }

    pub fn image(self, values: &[f32], size: Size) -> Vec<f32> {
        let channels = values.len() / size.area();
        let mut moved = vec![0.0; values.len()];
        for (at, pixel) in values.chunks(channels).enumerate() {
            let (x, y) = self.point(at % size.width, at / size.width, size);
            moved[(y * size.width + x) * channels..][..channels].copy_from_slice(pixel);
        }
        moved
    }

    pub fn event(self, event: Event, sensor: Size) -> Event {
        let (x, y) = self.point(event.x.into(), event.y.into(), sensor);
        Event { x: x as u16, y: y as u16, ..event }
    }

    fn point(self, x: usize, y: usize, size: Size) -> (usize, usize) {
        let x = if self.mirrored { size.width - 1 - x } else { x };
        let y = if self.upended { size.height - 1 - y } else { y };
        if self.transposed { (y, x) } else { (x, y) }
    }
}
