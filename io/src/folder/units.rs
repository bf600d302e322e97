//! The unit of time in each of the two tables.
//!
//! A frame's result depends only on where its events fall within its exposure. So the ratio between the two units
//! is taken from evidence or not at all, while the frames' own unit may be a guess.

use super::{event_table::EventTable, frame_table::FrameTable};
use crate::{
    TimeUnit,
    clock::{self, FEW_EVENTS, SOME_OVERLAP},
    error::Parsed,
    text::Decimal,
};

/// Ranges that share this much of their union do not do so by chance.
const CLEAR_OVERLAP: f64 = 0.5;
/// Ranges that lie this many times their length from zero do not meet by chance.
const FAR_FROM_ZERO: f64 = 100.0;

#[derive(Clone, Copy)]
pub(super) struct Units {
    pub(super) frames: TimeUnit,
    pub(super) events: TimeUnit,
}

impl Units {
    /// A header's unit comes first, then `option`, then what the values show.
    pub(super) fn settle(
        frames: &FrameTable,
        events: &EventTable,
        option: Option<TimeUnit>,
        notes: &mut Vec<String>,
    ) -> Parsed<Self> {
        let exposed = Times::of_frames(frames);
        let mut durations: Vec<f64> = frames.rows.iter().map(|row| row.duration()).collect();
        durations.sort_by(f64::total_cmp);
        let exposure = durations[durations.len() / 2];
        let stated = |unit: Option<TimeUnit>| unit.or(option).map(|unit| vec![unit]);
        let frame_units = stated(frames.unit).unwrap_or_else(|| likely_units(&exposed, exposure));
        let Some(fired) = Times::of_events(events) else {
            return Ok(Self { frames: frame_units[0], events: frame_units[0] });
        };
        let event_units = stated(events.unit).unwrap_or(TimeUnit::ALL.to_vec());

        // One candidate for each ratio, with the likeliest unit for the frames.
        let mut candidates: Vec<Self> = Vec::new();
        for units in
            frame_units.iter().flat_map(|&frames| event_units.iter().map(move |&events| Self { frames, events }))
        {
            if candidates.iter().all(|known| known.ratio() != units.ratio()) {
                candidates.push(units);
            }
        }
        let few = events.rows.len() < FEW_EVENTS;
        let units = choose(&candidates, &exposed, &fired, few)?;
        if exposure > 0.0 {
            clock::check_precision(events.rows.iter().map(|row| row.t.to_f64()), exposure / units.ratio())?;
        }
        if candidates.len() > 1 && units.frames != units.events {
            notes.push(format!("its times were read as {}, and those of the frames as {}", units.events, units.frames));
        }
        Ok(units)
    }

    /// The events' unit, in the frames' unit.
    fn ratio(self) -> f64 {
        10_f64.powi(self.events.exponent() - self.frames.exponent())
    }
}

/// One table's times, as written.
struct Times {
    first: Decimal,
    last: Decimal,
    are_whole: bool,
}

impl Times {
    fn of_frames(frames: &FrameTable) -> Self {
        let times = frames.rows.iter().flat_map(|row| [row.start, row.end]);
        let (first, last) = (times.clone().min().unwrap_or_default(), times.clone().max().unwrap_or_default());
        Self { first, last, are_whole: times.into_iter().all(Decimal::is_whole) }
    }

    fn of_events(events: &EventTable) -> Option<Self> {
        let rows = &events.rows;
        let (mut first, mut last) = (rows.first()?.t, rows.last()?.t);
        // A stray time, such as a zero, would stretch the range over any clock.
        if rows.len() >= 100 {
            let (early, late) = (rows[2].t, rows[rows.len() - 3].t);
            let is_stray = |gap: f64| gap > late.minus(early);
            first = if is_stray(early.minus(first)) { early } else { first };
            last = if is_stray(last.minus(late)) { late } else { last };
        }
        Some(Self { first, last, are_whole: rows.iter().all(|row| row.t.is_whole()) })
    }

    fn length(&self) -> f64 {
        self.last.minus(self.first)
    }

    fn describe(&self, unit: Option<TimeUnit>) -> String {
        format!("{} to {}{}", self.first, self.last, unit.map(|unit| format!(" {unit}")).unwrap_or_default())
    }
}

/// The units in which `exposure` is one that a camera could have, the likeliest first.
fn likely_units(times: &Times, exposure: f64) -> Vec<TimeUnit> {
    let seconds = |value: f64, unit: TimeUnit| value * 10_f64.powi(unit.exponent() - 6);
    let is_possible = |unit: &TimeUnit| exposure == 0.0 || (1e-5..=10.0).contains(&seconds(exposure, *unit));
    // The years 2001 to 2100.
    let is_date = |unit: &TimeUnit| (1e9..4.1e9).contains(&seconds(times.first.to_f64(), *unit));
    if let Some(unit) = TimeUnit::ALL.into_iter().filter(is_possible).find(is_date) {
        return vec![unit];
    }
    // Any but seconds leaves a thousand microseconds or more in the exposure, so a wrong choice loses no detail.
    let likeliest = match exposure {
        0.0 if times.are_whole => TimeUnit::Microseconds,
        ..2.0 => TimeUnit::Seconds,
        ..1e3 => TimeUnit::Milliseconds,
        ..2e6 => TimeUnit::Microseconds,
        _ => TimeUnit::Nanoseconds,
    };
    [likeliest].into_iter().chain(TimeUnit::ALL.into_iter().filter(is_possible)).collect()
}

/// The share of their union that the two ranges have in common, or `None` if they do not even touch.
fn overlap(units: Units, exposed: &Times, fired: &Times) -> Option<f64> {
    let range = |times: &Times, unit| times.first.to_microseconds(unit).zip(times.last.to_microseconds(unit));
    let ((start, end), (first, last)) = (range(exposed, units.frames)?, range(fired, units.events)?);
    let (common, union) = (end.min(last) - start.max(first), end.max(last) - start.min(first));
    (common >= 0).then(|| common as f64 / union.max(1) as f64)
}

fn choose(candidates: &[Units], exposed: &Times, fired: &Times, few_events: bool) -> Parsed<Units> {
    let mut meeting: Vec<(Units, f64)> =
        candidates.iter().filter_map(|&units| Some((units, overlap(units, exposed, fired)?))).collect();
    meeting.sort_by(|a, b| b.1.total_cmp(&a.1));
    let Some(&(best, share)) = meeting.first() else {
        let stated = Some(candidates[0]).filter(|_| candidates.len() == 1);
        let events = fired.describe(stated.map(|units| units.events));
        return Err(clock::different_clocks(&events, &exposed.describe(stated.map(|units| units.frames))));
    };

    // Clocks that start near zero meet in almost any pair of units, so meeting alone is not enough.
    let written_alike = exposed.are_whole == fired.are_whole;
    if let Some(&(same, same_share)) = meeting.iter().find(|(units, _)| units.frames == units.events) {
        let is_unrivalled = share < SOME_OVERLAP || few_events;
        let all_at_zero = [fired.first, fired.last] == [Decimal::default(); 2];
        // Times in a larger unit would crowd at the very start.
        let is_well_inside = exposed.first <= fired.first
            && fired.last <= exposed.last
            && 100.0 * fired.last.minus(exposed.first) >= exposed.length();
        if same_share >= SOME_OVERLAP || (written_alike || is_well_inside) && is_unrivalled || all_at_zero {
            return Ok(same);
        }
    }
    let is_far_from_zero = [exposed, fired].iter().all(|times| FAR_FROM_ZERO * times.length() <= times.first.to_f64());
    let is_credible = best.frames == best.events || is_far_from_zero || !written_alike && share >= SOME_OVERLAP;
    if candidates.len() == 1 || share >= CLEAR_OVERLAP || meeting.len() == 1 && is_credible {
        return Ok(best);
    }
    Err(format!(
        "the events run from {} and the exposures from {}, so either their clocks differ or their units are unclear; \
         give --time-unit, or name each unit in its header, as in t_us and start_s",
        fired.describe(None),
        exposed.describe(None)
    ))
}
