//! The change in mean level from one exposure to the next, as both slide later.
//!
//! A mean level is the difference of two integrals of the level, and between events each of the four grows linearly.

use evsharp_core::{Event, Size, Span};

use super::plane::Plane;

pub(super) struct Sweep<'a> {
    /// For each end of an exposure: its time, its factor, and the events that it has yet to pass.
    ends: [(i64, f64, &'a [Event]); 4],
    cells: Size,
    /// The cell of each column, and the first cell of each row.
    columns: Vec<usize>,
    rows: Vec<usize>,
    /// Each cell's value at no shift, and its growth with the shift.
    lines: Vec<[f64; 2]>,
}

impl<'a> Sweep<'a> {
    /// `events` are sorted by time, and lie on the sensor.
    pub fn new([first, second]: [Span; 2], events: &'a [Event], sensor: Size, cells: Size) -> Self {
        let [[a, b], [c, d]] = [(first, -1.0), (second, 1.0)].map(|(exposure, sign)| {
            let factor = sign / exposure.duration().max(1) as f64;
            [(exposure.start, -factor, events), (exposure.end.max(exposure.start.saturating_add(1)), factor, events)]
        });
        let cell = |at: usize, from: usize, to: usize| (2 * at + 1) * to / (2 * from);
        Self {
            ends: [a, b, c, d],
            cells,
            columns: (0..sensor.width).map(|x| cell(x, sensor.width, cells.width)).collect(),
            rows: (0..sensor.height).map(|y| cell(y, sensor.height, cells.height) * cells.width).collect(),
            lines: vec![[0.0; 2]; cells.area()],
        }
    }

    /// Each `shift` must be larger than the last.
    pub fn level_change(&mut self, shift: i64) -> Plane {
        for (time, factor, ahead) in &mut self.ends {
            let passed;
            (passed, *ahead) = ahead.split_at(ahead.partition_point(|event| event.t < time.saturating_add(shift)));
            for event in passed {
                let step = *factor * f64::from(2 * i8::from(event.brighter) - 1);
                let [value, growth] =
                    &mut self.lines[self.rows[usize::from(event.y)] + self.columns[usize::from(event.x)]];
                (*value, *growth) = (*value + step * time.saturating_sub(event.t) as f64, *growth + step);
            }
        }
        let values = self.lines.iter().map(|[value, growth]| (value + growth * shift as f64) as f32).collect();
        Plane { size: self.cells, values }
    }
}
