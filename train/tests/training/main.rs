//! Loading, scheduling and the loop, with a learner that only pretends.

mod batches;
mod config;
mod datasets;
mod failures;
mod footage;
mod pairs;
mod pretender;
mod runs;
mod schedule;
mod sizes;
mod trial;
mod tuning;

use std::sync::Arc;

use evsharp::{ChannelOrder, Colour, Size, Span};
use evsharp_io::{Image, Pixels};
use evsharp_train::{
    Result,
    data::{Batches, Geometry, Pair, Shots, Source},
    run::Overrides,
};

/// A dataset that holds one pair many times over.
struct Copies {
    pair: Arc<Pair>,
    geometry: Geometry,
    count: usize,
}

impl Copies {
    fn new(shots: Shots, count: usize) -> Self {
        let geometry = Geometry { frame: shots.frames[0].size, sensor: shots.sensor };
        Self { pair: Arc::new(Pair::new(shots).unwrap()), geometry, count }
    }

    /// Batches of whole frames.
    fn batches(&self, size: usize) -> Batches<'_> {
        let (crop, channel_order) = (self.geometry, ChannelOrder::Rgb);
        Batches { source: self, seed: 1, size, crop, channel_order, supervised: false, retimed: false }
    }
}

impl Source for Copies {
    fn geometry(&self) -> Geometry {
        self.geometry
    }

    fn pairs(&self) -> Option<usize> {
        Some(self.count)
    }

    fn fingerprint(&self) -> String {
        format!("{} copies", self.count)
    }

    fn pair(&self, _: u64, _: u64, _: Geometry) -> Result<Arc<Pair>> {
        Ok(self.pair.clone())
    }
}

fn square(side: usize) -> Size {
    Size::new(side, side)
}

fn image(size: Size, values: Vec<f32>) -> Image {
    let colour = if values.len() == size.area() { Colour::Grey } else { Colour::Rgb };
    Image { size, colour, pixels: Pixels::F32(values) }
}

/// A grey ramp that stands still.
fn still(frame: Size, sensor: Size) -> Shots {
    let ramp = image(frame, (0..frame.area()).map(|at| at as f32 / frame.area() as f32).collect());
    Shots {
        name: "still.npz".into(),
        frames: [ramp.clone(), ramp],
        exposures: [Span::new(0, 1000), Span::new(1000, 2000)],
        sensor,
        events: Vec::new(),
        sharp: Vec::new(),
        threshold: 0.2,
    }
}

fn overrides(values: serde_json::Value) -> Overrides {
    serde_json::from_value(values).unwrap()
}

#[track_caller]
fn assert_refused<T>(outcome: Result<T>, cause: &str) {
    let message = outcome.err().expect("it should be refused").to_string();
    assert!(message.contains(cause), "{message}");
}
