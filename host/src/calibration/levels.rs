//! What the events of a span say about each pixel's level: its brighter events so far, less its darker ones.

use evsharp_core::{Event, Size, Span};

use super::plane::Plane;
use crate::Result;

/// Summaries of the level `L(u)`, where `u` runs from 0 to 1 over the span.
pub(super) struct Levels {
    /// `L(1)`.
    pub last: Plane,
    /// The mean of `L(u)`.
    pub mean: Plane,
    /// Its variance.
    pub variance: Plane,
    /// The mean of `(u - 1/2) L(u)`.
    pub trend: Plane,
}

#[derive(Clone, Copy, Default)]
struct Pixel {
    events: f32,
    last: f32,
    mean: f32,
    mean_square: f32,
    trend: f32,
}

impl Levels {
    /// Integrates exactly between events, leaves out hot pixels, and pools the sensor into `cells`.
    pub fn new(events: &[Event], span: Span, sensor: Size, cells: Size) -> Result<Self> {
        let mut pixels = vec![Pixel::default(); sensor.area()];
        let per_tick = 1.0 / span.duration() as f32;
        for event in span.select(events).iter().filter(|event| span.contains(event.t)) {
            let (x, y) = (usize::from(event.x), usize::from(event.y));
            if x >= sensor.width || y >= sensor.height {
                return Err(evsharp_core::Error::EventOutsideSensor { x: event.x, y: event.y, sensor }.into());
            }
            let remaining = span.end.abs_diff(event.t) as f32 * per_tick;
            let step = f32::from(2 * i8::from(event.brighter) - 1);
            let pixel = &mut pixels[y * sensor.width + x];
            pixel.events += 1.0;
            pixel.mean += step * remaining;
            pixel.mean_square += (2.0 * step * pixel.last + 1.0) * remaining;
            pixel.trend += 0.5 * step * remaining * (1.0 - remaining);
            pixel.last += step;
        }
        for at in 0..pixels.len() {
            if is_hot(&pixels, sensor, at) {
                pixels[at] = Pixel { events: pixels[at].events, ..Pixel::default() };
            }
        }
        Ok(Self {
            last: Plane::pooled(sensor, cells, |at| pixels[at].last),
            mean: Plane::pooled(sensor, cells, |at| pixels[at].mean),
            variance: Plane::pooled(sensor, cells, |at| (pixels[at].mean_square - pixels[at].mean.powi(2)).max(0.0)),
            trend: Plane::pooled(sensor, cells, |at| pixels[at].trend),
        })
    }
}

/// A moving edge fires a pixel's neighbours too. The busiest one is not counted, as it may be hot itself.
fn is_hot(pixels: &[Pixel], sensor: Size, at: usize) -> bool {
    const ALLOWANCE: f32 = 4.0;
    if pixels[at].events <= ALLOWANCE {
        return false;
    }
    let around = |centre: usize, length: usize| centre.saturating_sub(1)..length.min(centre + 2);
    let (mut total, mut busiest) = (0.0, 0.0_f32);
    for y in around(at / sensor.width, sensor.height) {
        for neighbour in around(at % sensor.width, sensor.width).map(|x| y * sensor.width + x).filter(|&i| i != at) {
            total += pixels[neighbour].events;
            busiest = busiest.max(pixels[neighbour].events);
        }
    }
    pixels[at].events > ALLOWANCE + total - busiest
}
