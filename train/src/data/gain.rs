//! How much brighter a pair's second frame is for its exposure time alone.
//!
//! Some cameras make up for a longer exposure with less gain, some do not, and most apply a tone curve. Events see none
//! of that, so it is measured where they show the least change.

use super::Shots;

/// A smaller difference is as likely to come from motion as from the camera.
const SMALLEST_GAIN: f32 = 1.04;
/// Darker values are mostly noise, and brighter ones may be clipped.
const TRUSTED: std::ops::Range<f32> = 0.04..0.96;
/// One pixel in this many counts as quiet.
const QUIET_ONE_IN: usize = 10;

/// Exactly 1 for equal exposures, and otherwise between 1 and the ratio of their durations.
pub(super) fn between_frames(Shots { frames, exposures, sensor, events, .. }: &Shots) -> f32 {
    let proportional = exposures[1].duration() as f32 / exposures[0].duration() as f32;
    let is_negligible = |gain: f32| gain.max(1.0 / gain) < SMALLEST_GAIN;
    if is_negligible(proportional) {
        return 1.0;
    }
    let mut counts = vec![0_u32; sensor.area()];
    for event in events {
        counts[usize::from(event.y) * sensor.width + usize::from(event.x)] += 1;
    }
    let (size, channels) = (frames[0].size, frames[0].colour.channels());
    let [first, second] = [&frames[0], &frames[1]].map(|frame| frame.to_floats());
    let observe = |(pixel, count): (usize, u32)| {
        let x = (2 * (pixel % sensor.width) + 1) * size.width / (2 * sensor.width);
        let y = (2 * (pixel / sensor.width) + 1) * size.height / (2 * sensor.height);
        // Green, if there is colour.
        let at = (y * size.width + x) * channels + channels / 2;
        (TRUSTED.contains(&first[at]) && TRUSTED.contains(&second[at])).then(|| (count, second[at] / first[at]))
    };
    let mut observed: Vec<_> = counts.into_iter().enumerate().filter_map(observe).collect();
    if observed.is_empty() {
        return 1.0;
    }
    let rank = observed.len() / QUIET_ONE_IN;
    let quiet = observed.select_nth_unstable_by_key(rank, |&(count, _)| count).1.0;
    observed.retain(|&(count, _)| count <= quiet);
    let middle = observed.len() / 2;
    let median = observed.select_nth_unstable_by(middle, |a, b| a.1.total_cmp(&b.1)).1.1;
    let gain = median.clamp(proportional.min(1.0), proportional.max(1.0));
    if is_negligible(gain) { 1.0 } else { gain }
}
