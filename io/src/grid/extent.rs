//! How far events reach on a grid, and whether they fill what they reach.

use evsharp_core::Size;

use super::{Point, inside};

/// Fewer events than this show nothing of their grid, and barely change a frame.
const FEW_EVENTS: usize = 16;
/// A filled extent has events in each of this many cells a side.
const CELLS: usize = 4;

/// The rectangle from the origin to the last column and row with events, strays aside.
pub(crate) struct Extent {
    pub(super) size: Size,
    count: usize,
    /// The most lines that lie between neighbouring pixels of the sensor.
    holes: usize,
    /// Whether the events begin at the left or the top edge. One is enough: a sky may be quiet.
    pub(super) from_edge: bool,
    /// Whether they also lie all over it, as a sensor's noise does and motion seldom does.
    pub(super) is_filled: bool,
}

impl Extent {
    /// Of the `places` within `grid`, each with its number of events, whose neighbours are `pitch` apart.
    pub(crate) fn of(places: impl Iterator<Item = (Point, usize)> + Clone, grid: Size, pitch: f64) -> Self {
        let pixels = places.filter_map(|(point, count)| Some((inside(point.rounded(), grid)?, count)));
        let pixels = pixels.map(|((x, y), count)| ((usize::from(x), usize::from(y)), count));
        let (mut columns, mut rows) = (vec![0; grid.width], vec![0; grid.height]);
        for ((x, y), count) in pixels.clone() {
            columns[x] += count;
            rows[y] += count;
        }
        let (count, holes) = (rows.iter().sum::<usize>(), (pitch.ceil() as usize).saturating_sub(1));
        let size = Size::new(end(&columns, count / 1000, holes), end(&rows, count / 1000, holes));
        // A margin as wide as the one opposite is a border, not the origin of a smaller grid.
        let begins_early = |counts: &[usize], end: usize| {
            counts.iter().position(|&n| n > 0).is_some_and(|first| first <= end / 20 && first < counts.len() - end)
        };
        let from_edge = begins_early(&columns, size.width) || begins_early(&rows, size.height);
        let is_filled = count >= FEW_EVENTS && from_edge && fills(pixels.map(|(pixel, _)| pixel), size);
        Self { size, count, holes, from_edge, is_filled }
    }

    pub(super) fn is_sparse(&self) -> bool {
        self.count < FEW_EVENTS
    }

    pub(super) fn fits(&self, grid: Size) -> bool {
        self.size.width <= grid.width && self.size.height <= grid.height
    }

    /// At how many of `grid`'s two far edges the events stop, give or take `lines` and those that chance leaves empty.
    pub(super) fn edges_at(&self, grid: Size, lines: usize) -> usize {
        let stops = |&(end, side): &(usize, usize)| {
            let by_chance = (8 * end / self.count.max(1)).min(side / 20);
            self.fits(grid) && side - end <= lines + self.holes + by_chance
        };
        [(self.size.width, grid.width), (self.size.height, grid.height)].iter().filter(|axis| stops(axis)).count()
    }
}

/// One past the last line with events, passing over up to `strays` events in lines that stand alone.
fn end(counts: &[usize], mut strays: usize, holes: usize) -> usize {
    for (line, &count) in counts.iter().enumerate().rev() {
        let stands_alone = line > holes && counts[line - holes - 1..line].iter().all(|&n| n == 0);
        if count > 0 && !(stands_alone && count <= strays) {
            return line + 1;
        }
        strays -= count;
    }
    0
}

fn fills(pixels: impl Iterator<Item = (usize, usize)>, size: Size) -> bool {
    let mut seen = [[false; CELLS]; CELLS];
    pixels.filter(|&(x, y)| x < size.width && y < size.height).any(|(x, y)| {
        seen[y * CELLS / size.height][x * CELLS / size.width] = true;
        seen == [[true; CELLS]; CELLS]
    })
}
