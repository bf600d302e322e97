//! The simulator against the physics that it claims, and each flaw of the sensor against its statistics.

mod flaws;
mod physics;
mod scenes;
mod tones;

use evsharp_core::{Colour, Size};
use evsharp_io::{Image, Pixels};
use evsharp_train::simulator::{Clip, Flaws, Settings, Simulator};

const SIZE: Size = Size::new(48, 40);
const THRESHOLD: f32 = 0.2;

/// Ideal grey cameras, on moving scenes with no clipped highlights.
fn ideal() -> Settings {
    Settings {
        colour: Colour::Grey,
        blur: 8.0..=16.0,
        still_backgrounds: 0.0,
        still_scenes: 0.0,
        gain: 1.0..=1.0,
        threshold: THRESHOLD..=THRESHOLD,
        flaws: Flaws::NONE,
        ..Settings::new(SIZE, SIZE)
    }
}

fn clip(settings: &Settings, seed: u64) -> Clip {
    Simulator::new(settings.clone()).unwrap().clip(seed)
}

fn grey(size: Size, value: impl Fn(usize, usize) -> f32) -> Image {
    let values = (0..size.area()).map(|at| value(at % size.width, at / size.width));
    Image { size, colour: Colour::Grey, pixels: Pixels::F32(values.collect()) }
}

/// Each pixel's brighter events less its darker ones.
fn balance(clip: &Clip) -> Vec<f32> {
    let mut sums = vec![0.0; clip.sensor.area()];
    for event in &clip.events {
        sums[event.pixel(clip.sensor).unwrap()] += if event.brighter { 1.0 } else { -1.0 };
    }
    sums
}

fn mean(values: impl IntoIterator<Item = f32>) -> f32 {
    let (sum, count) = values.into_iter().fold((0.0, 0.0), |(sum, count), value| (sum + f64::from(value), count + 1.0));
    (sum / count) as f32
}

fn deviation(values: impl IntoIterator<Item = f32> + Clone) -> f32 {
    let centre = mean(values.clone());
    mean(values.into_iter().map(|value| (value - centre).powi(2))).sqrt()
}

fn psnr(image: &[f32], truth: &[f32]) -> f32 {
    assert_eq!(image.len(), truth.len());
    -10.0 * mean(image.iter().zip(truth).map(|(a, b)| (a - b).powi(2))).log10()
}
