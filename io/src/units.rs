//! The units of the frames' times and of the events'.
//!
//! A frame's result depends only on where its events fall within its exposure. So the ratio between the two units
//! is taken from evidence or not at all, while the frames' own unit may be a guess.

use crate::{
    ReadOptions, TimeUnit,
    clock::{self, FEW_EVENTS, SOME_OVERLAP},
    error::Parsed,
    frames::Timing,
    survey::{EventTimes, Survey},
    text::Decimal,
};

/// Ranges that share this much of their union do not do so by chance.
const CLEAR_OVERLAP: f64 = 0.5;
/// Ranges that lie this many times their length from zero do not meet by chance.
const FAR_FROM_ZERO: f64 = 100.0;

#[derive(Clone, Copy)]
pub(crate) struct Units {
    pub(crate) frames: TimeUnit,
    pub(crate) events: TimeUnit,
    /// Whether nothing but the size of the frames' times speaks for theirs.
    pub(crate) is_guess: bool,
}

impl Units {
    /// A file's own unit comes first, then the option, then what the values show.
    pub(crate) fn settle(
        frames: &Timing,
        events: &Survey,
        options: &ReadOptions,
        notes: &mut Vec<String>,
    ) -> Parsed<Self> {
        let (exposed, exposure) = (Times::of_frames(frames, options), frames.duration());
        let frame_units = frame_units(frames, options);
        let Some(fired) = Times::of_events(&events.times) else {
            return Ok(Self { frames: frame_units[0], events: frame_units[0], is_guess: frame_units.len() > 1 });
        };
        let event_units = events.unit.or(options.time_unit).map_or(TimeUnit::ALL.to_vec(), |unit| vec![unit]);
        let is_guess = frame_units.len() > 1 && event_units.len() > 1;

        // One candidate for each ratio, with the likeliest unit for the frames.
        let mut candidates: Vec<Self> = Vec::new();
        for units in frame_units
            .iter()
            .flat_map(|&frames| event_units.iter().map(move |&events| Self { frames, events, is_guess }))
        {
            if candidates.iter().all(|known| known.ratio() != units.ratio()) {
                candidates.push(units);
            }
        }
        let few = events.times.count < FEW_EVENTS as u64;
        let units = choose(&candidates, &exposed, &fired, few)?;
        let stated = options.exposure.unwrap_or(0) as f64 / units.frames.microseconds();
        if exposure + stated > 0.0 {
            clock::check_precision(events.times.sample().map(Decimal::to_f64), (exposure + stated) / units.ratio())?;
        }
        let fits = |units, share| overlap(units, &exposed, &fired).is_some_and(|found| found >= share);
        let better = TimeUnit::ALL.into_iter().find(|&events| fits(Self { events, ..units }, CLEAR_OVERLAP));
        if let Some(better) = better.filter(|_| events.unit.is_none() && !few && !fits(units, SOME_OVERLAP)) {
            notes.push(format!(
                "its times were read as {}, but would fit the frames as {better}; a name such as t_{better} says so",
                units.events
            ));
        } else if event_units.len() > 1 && units.frames != units.events {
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
    /// What to add to either end, in microseconds, to set it beside the other.
    margins: [i64; 2],
}

impl Times {
    fn of_frames(frames: &Timing, options: &ReadOptions) -> Self {
        let times = frames.spans.iter().flatten().copied();
        let (first, last) = (times.clone().min().unwrap_or_default(), times.clone().max().unwrap_or_default());
        let exposure = options.exposure.unwrap_or(0).min(clock::LIMIT as u64) as i64;
        let margins = [options.lag() - exposure, options.lag() + exposure];
        Self { first, last, are_whole: times.into_iter().all(Decimal::is_whole), margins }
    }

    fn of_events(events: &EventTimes) -> Option<Self> {
        let [first, last] = events.usual_range()?;
        Some(Self { first, last, are_whole: !events.has_fractions, margins: [0; 2] })
    }

    /// Its ends in microseconds, with their margins.
    fn range(&self, unit: TimeUnit) -> Option<(i128, i128)> {
        let end = |time: Decimal, margin: i64| Some(i128::from(time.to_microseconds(unit)?) + i128::from(margin));
        end(self.first, self.margins[0]).zip(end(self.last, self.margins[1]))
    }

    fn length(&self) -> f64 {
        self.last.minus(self.first)
    }

    fn describe(&self, unit: Option<TimeUnit>) -> String {
        format!("{} to {}{}", self.first, self.last, unit.map(|unit| format!(" {unit}")).unwrap_or_default())
    }
}

/// The unit in which `time` is a date from 2001 to 2100.
fn unit_of_date(time: Decimal) -> Option<TimeUnit> {
    TimeUnit::ALL.into_iter().find(|unit| (1e15..4.1e15).contains(&(time.to_f64() * unit.microseconds())))
}

/// The unit that the frames' times are stated in, or else those that a camera could have, the likeliest first.
pub(crate) fn frame_units(frames: &Timing, options: &ReadOptions) -> Vec<TimeUnit> {
    let (times, exposure) = (Times::of_frames(frames, options), frames.duration());
    let is_possible = |unit: &TimeUnit| exposure == 0.0 || (10.0..=1e7).contains(&(exposure * unit.microseconds()));
    if let Some(unit) = frames.unit.or(options.time_unit).or(unit_of_date(times.first).filter(is_possible)) {
        return vec![unit];
    }
    // Any but seconds leaves a thousand microseconds or more in the time, so a wrong choice loses no detail.
    let by_size = |time: f64| match time {
        0.0 if times.are_whole => TimeUnit::Microseconds,
        ..2.0 => TimeUnit::Seconds,
        ..1e3 => TimeUnit::Milliseconds,
        ..2e6 => TimeUnit::Microseconds,
        _ => TimeUnit::Nanoseconds,
    };
    // Frame rates vary less than exposures do, so they overrule one that would make the frames a time-lapse.
    let by_exposure = by_size(exposure);
    let period = frames.period().filter(|period| exposure == 0.0 || period * by_exposure.microseconds() >= 1e7);
    let by_period = period.map(by_size).filter(|unit| exposure == 0.0 || exposure * unit.microseconds() >= 100.0);
    [by_period.unwrap_or(by_exposure)].into_iter().chain(TimeUnit::ALL.into_iter().filter(is_possible)).collect()
}

/// The likeliest unit of events that have no frames beside them.
pub(crate) fn guess_for_events(events: &EventTimes) -> TimeUnit {
    let [first, last] = events.usual_range().unwrap_or_default();
    let step = last.minus(first) / events.count.max(1) as f64;
    unit_of_date(first).unwrap_or(if events.has_fractions && step < 0.01 {
        TimeUnit::Seconds
    } else {
        TimeUnit::Microseconds
    })
}

/// The share of their union that the two ranges have in common, or `None` if they do not even touch.
fn overlap(units: Units, exposed: &Times, fired: &Times) -> Option<f64> {
    let ((start, end), (first, last)) = (exposed.range(units.frames)?, fired.range(units.events)?);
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
        let clocks = clock::different_clocks(&events, &exposed.describe(stated.map(|units| units.frames)));
        let given = match exposed.margins[0].midpoint(exposed.margins[1]) {
            0 => String::new(),
            lag => format!(", which is not {lag} us"),
        };
        return Err(format!("{clocks}, or --time-offset must say how far the events' is ahead{given}"));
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
