//! The sensor's size, where nothing states it.
//!
//! Events that stop short of the frame's far edges come from a coarser sensor, or from motion in one part of the
//! view. A sensor's noise fills its grid up to all four edges, and motion seldom does. Whatever is concluded from
//! that is reported, and where it leaves a real choice the user is asked.

use std::cell::LazyCell;

use evsharp_core::Size;

use super::{Change, Point, inside, same_aspect};
use crate::error::Parsed;

pub(super) const ASPECTS_DIFFER: &str =
    "their aspect ratios differ, so crop them to one view or align them with a homography first";

/// Fewer events than this show nothing of their grid, and barely change a frame.
const FEW_EVENTS: usize = 16;
/// No sensor is narrower than this.
const SHORTEST_SIDE: usize = 4;
/// Events that reach this far across the frame leave no room for a ratio that anyone uses.
const FULL_REACH: f64 = 0.95;

pub(super) fn sensor(
    points: impl Iterator<Item = Point> + Clone,
    frame: Size,
    change: impl FnOnce() -> Option<Change>,
    notes: &mut Vec<String>,
) -> Parsed<Size> {
    let pixels = points.filter_map(|point| inside(point.rounded(), frame));
    let pixels = pixels.map(|(x, y)| (usize::from(x), usize::from(y)));
    let (mut columns, mut rows) = (vec![0; frame.width], vec![0; frame.height]);
    for (x, y) in pixels.clone() {
        columns[x] += 1;
        rows[y] += 1;
    }
    let count: usize = rows.iter().sum();
    let extent_without = |strays| Size::new(extent(&columns, strays), extent(&rows, strays));
    let (whole, core) = (extent_without(0), extent_without(count / 1000));
    let [across, down] = super::scale(frame, core);
    if count == 0 || across.min(down) >= FULL_REACH {
        return Ok(frame);
    }

    let starts_at_origin = [&columns, &rows].iter().all(|counts| counts[..=counts.len() / 200].iter().any(|&n| n > 0));
    let could_be_sensor = count >= FEW_EVENTS && starts_at_origin && core.width.min(core.height) >= SHORTEST_SIDE;
    let exact_fraction = whole_fractions(frame).any(|size| size == core);
    let is_filled = could_be_sensor && (exact_fraction || fills(pixels, core));
    let reach = super::scale(frame, whole).into_iter().fold(0.0, f64::max);

    let change = LazyCell::new(change);
    let frames_favour = |sensor, rival| change.as_ref().is_some_and(|change| change.favours(sensor, rival));
    let fitting = || whole_fractions(frame).filter(|size| size.width >= core.width && size.height >= core.height);
    // Whether the frames show that the events are in their own pixels, as against any coarser grid that fits.
    let frames_agree = || fitting().chain([core]).all(|rival| frames_favour(frame, rival));
    // Events that stop exactly at one far edge of a coarser grid, where the frames bear that grid out.
    let borne_out = || {
        let mut touched = fitting().filter(|size| size.width == core.width || size.height == core.height);
        touched.find(|&size| count >= FEW_EVENTS && frames_favour(size, frame))
    };

    let sensor = if is_filled && same_aspect(frame, core) {
        if across.max(down) >= FULL_REACH || frames_agree() { frame } else { core }
    } else if reach >= FULL_REACH && !is_filled {
        return Ok(frame);
    } else if let Some(size) = borne_out() {
        size
    } else if count < FEW_EVENTS || reach > 0.5 && !is_filled || frames_agree() {
        frame
    } else if is_filled {
        return Err(format!(
            "the events fill {core} and the frames are {frame}: {ASPECTS_DIFFER}; \
             if only part of the view moved, give --sensor {frame}"
        ));
    } else {
        return Err(format!(
            "the events reach only {whole} of the {frame} frames, so either the sensor is coarser or only part of \
             the view moved; give its size with --sensor WxH (--sensor {frame} if they share their pixels)"
        ));
    };
    notes.push(format!(
        "the events reach {core} of the {frame} frames, and the sensor was taken to be {sensor}; \
         --sensor WxH states its size"
    ));
    Ok(sensor)
}

/// The grids at whole ratios.
fn whole_fractions(frame: Size) -> impl Iterator<Item = Size> {
    (2..=16).map(move |ratio| Size::new(frame.width / ratio, frame.height / ratio))
}

/// One past the last line with events, passing over up to `strays` events in lines that stand alone.
fn extent(counts: &[usize], mut strays: usize) -> usize {
    for (line, &count) in counts.iter().enumerate().rev() {
        let stands_alone = line > 0 && counts[line - 1] == 0;
        if count > 0 && !(stands_alone && count <= strays) {
            return line + 1;
        }
        strays -= count;
    }
    0
}

/// Whether every cell of a coarse grid over `size` has an event.
fn fills(pixels: impl Iterator<Item = (usize, usize)>, size: Size) -> bool {
    const CELLS: usize = SHORTEST_SIDE;
    let mut seen = [[false; CELLS]; CELLS];
    pixels.filter(|&(x, y)| x < size.width && y < size.height).any(|(x, y)| {
        seen[y * CELLS / size.height][x * CELLS / size.width] = true;
        seen == [[true; CELLS]; CELLS]
    })
}
