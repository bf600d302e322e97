//! The threshold of a camera whose frames arrive one at a time.

use evsharp_core::Event;
use evsharp_models::Camera;

use super::{Capture, estimate_threshold};
use crate::Result;

/// Measures the first exposure, and then each that is far busier than all before it and so has better evidence.
///
/// Measuring allocates, and this way a long run does so only a few times.
pub(crate) struct Gauge {
    camera: Camera,
    most_events: usize,
}

impl Gauge {
    pub fn new(camera: Camera) -> Self {
        Self { camera, most_events: 0 }
    }

    /// A better threshold than the last, if this exposure gives one. `count` of the `events` lie within it.
    pub fn measure(&mut self, capture: Capture<'_>, events: &[Event], count: usize) -> Result<Option<f32>> {
        if 2 * count <= 3 * self.most_events {
            return Ok(None);
        }
        let mut events = Vec::from_iter(events.iter().copied().filter(|event| capture.exposure.contains(event.t)));
        events.sort_by_key(|event| event.t);
        let Camera { frame, colour, sensor } = self.camera;
        estimate_threshold(frame, colour, sensor, &[capture], &events).inspect(|_| self.most_events = count)
    }
}
