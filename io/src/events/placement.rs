//! From events as their file has them to events on the grid that lies over the frames.

use evsharp_core::{Event, Size};

use crate::{
    TimeUnit,
    grid::{Grid, Warp},
    stream::Batch,
};

pub(crate) struct Placement {
    /// Of the times in rows.
    pub(crate) unit: TimeUnit,
    pub(crate) grid: Grid,
    /// For each pixel of the grid, or empty if none is.
    pub(crate) is_hot: Vec<bool>,
    pub(crate) warp: Option<Warp>,
}

impl Placement {
    /// The size of the grid that events come out on.
    pub(crate) fn sensor(&self) -> Size {
        self.warp.as_ref().map_or(self.grid.sensor, |warp| warp.size)
    }

    /// Replaces `placed` with the events of `batch` that have a place, and leaves the batch of no further use.
    pub(super) fn place(&self, batch: &mut Batch, placed: &mut Vec<Event>) {
        // Held apart from `self`, they stay in registers.
        let (grid, is_hot, unit) = (self.grid, &self.is_hot[..], self.unit);
        let Size { width, height } = grid.sensor;
        let at = |x: u16, y: u16| usize::from(y) * width + usize::from(x);
        if grid.is_direct() {
            batch.events.retain(|event| usize::from(event.x) < width && usize::from(event.y) < height);
        } else {
            batch.events.retain_mut(|event| grid.place((&*event).into()).map(|to| (event.x, event.y) = to).is_some());
        }
        batch.events.reserve(batch.rows.len());
        batch.events.extend(batch.rows.iter().filter_map(|row| {
            let (x, y) = grid.place(row.point)?;
            Some(Event { t: row.t.to_microseconds(unit).unwrap_or_default(), x, y, brighter: row.brighter })
        }));
        if !is_hot.is_empty() {
            batch.events.retain(|event| !is_hot[at(event.x, event.y)]);
        }
        let Some(warp) = &self.warp else { return std::mem::swap(placed, &mut batch.events) };
        placed.clear();
        for &event in &batch.events {
            placed.extend(warp.targets(at(event.x, event.y)).iter().map(|&[x, y]| Event { x, y, ..event }));
        }
    }
}
