//! Stepping through time, while the frames are exposed and the event sensor watches.

use std::sync::Arc;

use evsharp_core::Size;

use super::{
    Clip, Settings, Tone,
    canvas::Canvas,
    optics::Optics,
    random::{Draw, Random},
    sensor::{Sensor, Traits},
};

/// The longest that the sensor runs before and after a clip, as a share of the clip's duration.
pub(super) const MARGIN: f64 = 0.125;

/// Light that changes in time, which counts microseconds from the clip's start.
pub(super) trait Footage: Send + Sync {
    fn render(&self, time: f64, canvas: &mut Canvas);

    /// The later time up to which the light can be taken to change evenly.
    fn next_sample(&self, time: f64) -> f64;
}

pub(super) fn record(footage: Arc<dyn Footage>, settings: &Settings, random: &mut Random) -> Clip {
    let Settings { frame: size, colour, exposures, tone, .. } = *settings;
    let [first, second] = exposures.map(|span| [span.start, span.end].map(|t| t.abs_diff(exposures[0].start) as f64));
    let traits = Traits::draw(settings, random);
    // Late events from before the clip and early ones from after it fall inside it.
    let [lead, tail] = traits.reach().map(|reach| f64::from(reach).min(MARGIN * settings.duration()));

    let (mut time, mut before, mut after) = (-lead, Canvas::black(size), Canvas::black(size));
    let mut optics = Optics::new(size, settings.sensor);
    footage.render(time, &mut before);
    let mut sensor = Sensor::new(settings, traits, optics.focus(&before), random);
    let mut frames = [Canvas::black(size), Canvas::black(size)];
    let stages =
        [(first[0], None), (first[1], Some(0)), (second[0], None), (second[1], Some(1)), (second[1] + tail, None)];
    for (end, exposed) in stages {
        let duration = end - time;
        while time < end {
            let next = footage.next_sample(time).min(end);
            footage.render(next, &mut after);
            sensor.watch(time, next, optics.focus(&after), random);
            if let Some(index) = exposed {
                expose(&mut frames[index], &before, &after, ((next - time) / duration) as f32, tone);
            }
            (time, before, after) = (next, after, before);
        }
    }

    let (events, noise) = (sensor.finish(random), random.uniform(settings.flaws.frame_noise.clone()));
    let frames = frames.map(|frame| {
        let mut values = tone.develop(frame, colour);
        values.iter_mut().for_each(|value| *value = (*value + random.normal(noise)).clamp(0.0, 1.0));
        values
    });
    Clip {
        frames,
        exposures,
        events,
        threshold: traits.threshold,
        size,
        sensor: settings.sensor,
        colour,
        tone,
        footage,
    }
}

/// The mean light from `start` to `end`, which may be one instant.
pub(super) fn photograph(footage: &dyn Footage, size: Size, tone: Tone, start: f64, end: f64) -> Canvas {
    let (mut time, [mut mean, mut before, mut after]) = (start, [size; 3].map(Canvas::black));
    footage.render(time, &mut before);
    while time < end {
        let next = footage.next_sample(time).min(end);
        footage.render(next, &mut after);
        expose(&mut mean, &before, &after, ((next - time) / (end - start)) as f32, tone);
        (time, before, after) = (next, after, before);
    }
    if start >= end {
        expose(&mut mean, &before, &before, 1.0, tone);
    }
    mean
}

/// The trapezoid rule.
fn expose(frame: &mut Canvas, before: &Canvas, after: &Canvas, share: f32, tone: Tone) {
    for (sum, (before, after)) in frame.pixels.iter_mut().zip(before.pixels.iter().zip(&after.pixels)) {
        *sum += (tone.instant(*before) + tone.instant(*after)) * (share / 2.0);
    }
}
