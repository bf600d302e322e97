//! Checks and text for times, whatever file they came from.

use evsharp_core::Span;

use crate::{TimeUnit, error::Parsed, text::Decimal};

/// The largest magnitude of a time, so that the difference of any two fits in an `i64`.
pub(crate) const LIMIT: i64 = (1 << 62) - 1;

/// Times must divide an exposure into at least this many steps, the number of bins that SAN sorts events into.
pub(crate) const STEPS_PER_EXPOSURE: f64 = 16.0;

/// Fewer events than this say nothing by the range that they cover.
pub(crate) const FEW_EVENTS: usize = 8;

/// Ranges of time that share this much of their union might belong together.
pub(crate) const SOME_OVERLAP: f64 = 0.1;

/// Microseconds as exact text in `unit`.
pub(crate) fn format(t: i64, unit: TimeUnit) -> String {
    let decimals = unit.exponent().unsigned_abs();
    let scale = 10_u64.pow(decimals);
    if unit.exponent() <= 0 {
        return (i128::from(t) * i128::from(scale)).to_string();
    }
    let (sign, magnitude) = (if t < 0 { "-" } else { "" }, t.unsigned_abs());
    format!("{sign}{}.{:02$}", magnitude / scale, magnitude % scale, decimals as usize)
}

pub(crate) fn microseconds(time: Decimal, unit: TimeUnit) -> Parsed<i64> {
    time.to_microseconds(unit).ok_or_else(|| format!("the time {time} {unit} is too large; check --time-unit"))
}

/// The message for events that lie wholly before or after the exposures.
pub(crate) fn different_clocks(events: &str, exposures: &str) -> String {
    format!("the events run from {events}, but the exposures from {exposures}; they must be on one clock")
}

/// The span from the earliest start to the latest end.
pub(crate) fn hull(exposures: &[Span]) -> Span {
    let start = exposures.iter().map(|exposure| exposure.start).min();
    Span::new(start.unwrap_or(0), exposures.iter().map(|exposure| exposure.end).max().unwrap_or(0))
}

/// Refuses times that passed through 32-bit floats too coarse to divide `duration`, which is in the same unit.
///
/// Text keeps no type, but it shows: every value is an f32, written either in full or in its shortest form.
pub(crate) fn check_precision(mut times: impl Iterator<Item = f64> + Clone, duration: f64) -> Parsed<()> {
    let is_single = |t: f64| f64::from(t as f32) == t || (t as f32).to_string().parse() == Ok(t);
    let (count, largest) = times.clone().fold((0_usize, 0.0_f64), |(count, most), t| (count + 1, most.max(t.abs())));
    let step = f64::from((largest as f32).next_up() - largest as f32);
    // One or two round numbers are no evidence.
    if count > 2 && step * STEPS_PER_EXPOSURE > duration && times.all(is_single) {
        return Err(format!(
            "the times have lost their precision: near {largest}, 32-bit floats step by {step}; \
             export them again as integers or 64-bit floats"
        ));
    }
    Ok(())
}

/// Refuses times since 1970 that a 32-bit float has flattened to a few values. This needs no unit.
pub(crate) fn check_epoch_precision(times: impl Iterator<Item = Decimal> + Clone) -> Parsed<()> {
    match times.clone().min().zip(times.clone().max()) {
        Some((first, last)) if first.to_f64() >= 1e9 => check_precision(times.map(Decimal::to_f64), last.minus(first)),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formats_exactly_in_every_unit() {
        let all = |t| TimeUnit::ALL.map(|unit| format(t, unit));
        assert_eq!(all(-1_020), ["-0.001020", "-1.020", "-1020", "-1020000"]);
        assert_eq!(all(i64::MAX)[3], "9223372036854775807000");
    }
}
