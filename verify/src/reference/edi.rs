use evsharp_core::{
    Event,
    ops::{Edi, Interval},
};

use super::{Array, Ball, Context, ball::UNIT};

pub fn edi(context: Context<'_>, op: Edi, thresholds: &Array) -> Array {
    Array::from_fn(op.stream.shape(), |[n, y, x, _]| {
        let (exposure, threshold) = (&context.exposures(op.stream)[n], thresholds.values[n].value);
        let span = if op.over == Interval::Exposure { exposure.span } else { exposure.target };
        let here =
            |event: &&Event| (usize::from(event.y), usize::from(event.x)) == (y, x) && exposure.span.contains(event.t);
        let events: Vec<_> = exposure.events.iter().filter(here).collect();
        let log_brightness_before = |time: i64| {
            let earlier = events.iter().filter(|event| event.t < time);
            threshold * earlier.map(|event| if event.brighter { 1.0 } else { -1.0 }).sum::<f64>()
        };
        if span.duration() == 0 {
            return Ball::rounded(log_brightness_before(span.start), 1);
        }
        let mut times: Vec<_> = events.iter().map(|event| event.t).filter(|&t| span.contains(t)).collect();
        times.extend([span.start, span.end]);
        times.sort_unstable();
        times.dedup();
        let terms: Vec<_> = times
            .windows(2)
            .map(|ends| log_brightness_before(ends[1]) + ((ends[1] - ends[0]) as f64 / span.duration() as f64).ln())
            .collect();
        let largest = terms.iter().copied().fold(f64::MIN, f64::max);
        let value = largest + terms.iter().map(|term| (term - largest).exp()).sum::<f64>().ln();
        // Rounding an exponent moves the result by as much, and the share of time is at least 1 / duration.
        let exponents = value.abs() + (span.duration() as f64).ln() + 1.0;
        Ball { value, error: if events.is_empty() { 0.0 } else { 8.0 * UNIT * exponents } }
    })
}
