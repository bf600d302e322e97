//! Exposures from the edges that a frame camera's shutter signal left in the events' file.

use std::{collections::BTreeSet, ops::Range};

use evsharp_core::Span;

use crate::{Edge, ReadOptions, error::Parsed, stream::Trigger};

/// The frames that have a pulse, of `count`, and those pulses.
pub(super) fn pair(
    count: usize,
    triggers: &[Trigger],
    options: &ReadOptions,
    warnings: &mut Vec<String>,
) -> Parsed<(Range<usize>, Vec<Span>)> {
    let edges = on_channel(triggers, options.trigger_channel)?;
    let opening = options.trigger_edge.unwrap_or(Edge::Rising);
    let opens = |edge: &Trigger| edge.rising == (opening == Edge::Rising);
    let leading = edges.iter().take_while(|edge| !opens(edge)).count();
    if leading > 0 && options.trigger_edge.is_none() && options.pulse_offset.is_none() {
        return Err("its first trigger edge is a falling one. If the signal is low during exposures, pass \
            --trigger-edge falling. If the recording began within a pulse, pass --pulse-offset -1 if the first frame \
            is that pulse's, or 0 if it is the next one's"
            .into());
    }
    let pulses = match options.exposure {
        Some(_) => edges.iter().filter(|edge| opens(edge)).map(|edge| Span::at(edge.t)).collect(),
        None => whole_pulses(&edges[leading..], opens)?,
    };
    let offset = match options.pulse_offset {
        Some(offset) => offset,
        None if pulses.len() == count && leading == 0 => 0,
        None => {
            let cut = if leading > 0 { " after the end of one that began before the recording" } else { "" };
            return Err(format!(
                "there are {count} frames, but {} whole trigger pulses{cut}, so it is unclear which belong together. \
                 --pulse-offset K gives frame i the pulse i + K; or give the exposures with --times",
                pulses.len()
            ));
        }
    };
    let within = |index: i64, count: usize| index.clamp(0, count as i64) as usize;
    let frames = within(offset.saturating_neg(), count)..within((pulses.len() as i64).saturating_sub(offset), count);
    if frames.is_empty() {
        return Err(format!("with --pulse-offset {offset}, none of {count} frames has one of {} pulses", pulses.len()));
    }
    if frames.len() < count {
        warnings.push(format!("{} of {count} frames have no trigger pulse, and were left out", count - frames.len()));
    }
    let pulses = &pulses[within(offset, pulses.len())..][..frames.len()];
    warnings.extend(irregularity(pulses));
    Ok((frames, pulses.to_vec()))
}

/// The edges of one channel, in order of time.
fn on_channel(triggers: &[Trigger], wanted: Option<u8>) -> Parsed<Vec<Trigger>> {
    let channels = Vec::from_iter(BTreeSet::from_iter(triggers.iter().map(|edge| edge.channel)));
    let channel = match (wanted, &channels[..]) {
        (Some(channel), _) if channels.contains(&channel) => channel,
        (None, &[channel]) => channel,
        _ => return Err(format!("its triggers are on the channels {channels:?}; choose one with --trigger-channel")),
    };
    let mut edges = Vec::from_iter(triggers.iter().copied().filter(|edge| edge.channel == channel));
    edges.sort_by_key(|edge| edge.t);
    Ok(edges)
}

/// `edges` begin with one that opens. A last pulse that never closes is left out.
fn whole_pulses(edges: &[Trigger], opens: impl Fn(&Trigger) -> bool) -> Parsed<Vec<Span>> {
    match edges.array_windows().find(|[a, b]| opens(a) == opens(b)) {
        Some([a, b]) => Err(format!(
            "the trigger edges at {} and {} us go the same way, so the pulses do not give the exposures. \
             If each marks a frame, give --exposure and --stamp",
            a.t, b.t
        )),
        None => Ok(edges.as_chunks().0.iter().map(|[start, end]| Span::new(start.t, end.t)).collect()),
    }
}

/// A pulse that was lost or made up moves every later frame, even where the counts agree.
fn irregularity(pulses: &[Span]) -> Option<String> {
    let periods = Vec::from_iter(pulses.array_windows().map(|[a, b]| b.start.abs_diff(a.start) as f64));
    let usual = super::median(periods.iter().copied())?;
    let odd = periods.iter().position(|period| !(0.6..1.6).contains(&(period / usual)))?;
    Some(format!(
        "the trigger pulse at {} us comes {} us after the one before, and not the usual {usual}; \
         if a pulse was lost or added there, later frames have the wrong exposures",
        pulses[odd + 1].start,
        periods[odd]
    ))
}
