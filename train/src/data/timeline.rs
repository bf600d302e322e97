//! Two exposures laid end to end, as the exposure of their large blur.
//!
//! The frames' mean, weighted by their durations, is exactly the blur of a scene that plays the first exposure and then
//! jumps to the start of the second. The events between those two moments are that jump, so they all move to the seam.
//! If the exposures overlap, the jump goes back in time, and their polarities are reversed.
//!
//! The scene may also play each exposure at a speed of its own. That changes neither frame, and only moves the seam.

use evsharp::{Event, Span};

/// The time axis of a pair, from zero, for one choice of the frame to sharpen.
#[derive(Clone, Copy)]
pub(super) struct Timeline {
    /// As recorded. Neither is empty.
    pub exposures: [Span; 2],
    /// How long each lasts on this axis.
    pub durations: [i64; 2],
    pub chosen: usize,
}

impl Timeline {
    /// The first exposure takes `first_share` of the time, or else both last as recorded.
    pub fn new(exposures: [Span; 2], chosen: usize, first_share: Option<f64>) -> Self {
        let recorded @ [first, second] = exposures.map(|exposure| exposure.duration() as i64);
        let shared = |share: f64| [share, 1.0 - share].map(|share| (share * (first + second) as f64).ceil() as i64);
        Self { exposures, durations: first_share.map_or(recorded, shared), chosen }
    }

    pub fn exposure(self, frame: usize) -> Span {
        let [first, second] = self.durations;
        [Span::new(0, first), Span::new(first, first + second)][frame]
    }

    pub fn large_exposure(self) -> Span {
        Span::new(0, self.exposure(1).end)
    }

    /// The chosen frame's share of the large blur.
    pub fn share(self) -> f32 {
        (self.exposure(self.chosen).duration() as f64 / self.large_exposure().duration() as f64) as f32
    }

    /// Where a recorded time of one frame lies.
    pub fn time(self, frame: usize, recorded: i64) -> i64 {
        let (since, whole) = (recorded - self.exposures[frame].start, self.exposures[frame].duration());
        self.exposure(frame).start + (i128::from(since) * i128::from(self.durations[frame]) / i128::from(whole)) as i64
    }

    /// Adds a recorded event wherever it belongs: nowhere, once, or three times if it lies in an overlap.
    pub fn place(self, event: Event, events: &mut Vec<Event>) {
        for (frame, exposure) in self.exposures.iter().enumerate() {
            if exposure.contains(event.t) {
                events.push(Event { t: self.time(frame, event.t), ..event });
            }
        }
        let (from, to) = (self.exposures[0].end, self.exposures[1].start);
        if Span::new(from.min(to), from.max(to)).contains(event.t) {
            // The seam's side is the one outside the chosen exposure, which must not see the jump.
            let t = self.exposure(1).start - self.chosen as i64;
            events.push(Event { t, brighter: event.brighter != (to < from), ..event });
        }
    }
}
