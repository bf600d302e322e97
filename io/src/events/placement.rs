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

    /// Appends the events of `batch` that have a place.
    pub(super) fn place(&self, batch: &Batch, placed: &mut Vec<Event>) {
        placed.reserve(batch.events.len() + batch.rows.len());
        for event in &batch.events {
            self.push(event.t, self.grid.place_event(event), event.brighter, placed);
        }
        for row in &batch.rows {
            let t = row.t.to_microseconds(self.unit).unwrap_or_default();
            self.push(t, self.grid.place(row.point), row.brighter, placed);
        }
    }

    #[inline(always)]
    fn push(&self, t: i64, pixel: Option<(u16, u16)>, brighter: bool, placed: &mut Vec<Event>) {
        let Some((x, y)) = pixel else { return };
        let at = usize::from(y) * self.grid.sensor.width + usize::from(x);
        match &self.warp {
            _ if self.is_hot.get(at) == Some(&true) => {}
            None => placed.push(Event { t, x, y, brighter }),
            Some(warp) => placed.extend(warp.targets(at).iter().map(|&[x, y]| Event { t, x, y, brighter })),
        }
    }
}
