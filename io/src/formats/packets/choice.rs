//! Which of a file's streams of events to read, and which frames go with them.

use crate::error::{Parsed, quoted};

/// Words in the names of pictures that are computed, and not taken by a camera.
const COMPUTED: [&str; 6] = ["render", "depth", "disparity", "accum", "visuali", "event"];

/// A stream of events or frames.
#[derive(Clone)]
pub(crate) struct Named {
    /// A path, such as `/davis/left/events`.
    pub(crate) name: String,
    /// How the names of all streams of its camera start.
    pub(crate) camera: String,
}

impl Named {
    pub(crate) fn is_from_camera_of(&self, other: &Named) -> bool {
        self.name.starts_with(&other.camera)
    }

    /// The part of the name that it shares with `events` names the camera, and so says nothing.
    fn is_computed(&self, events: Option<&Named>) -> bool {
        let mut shared = events.into_iter().flat_map(|events| events.name.split('/'));
        let mut own = self.name.split('/').skip_while(|&part| shared.next() == Some(part)).map(str::to_lowercase);
        own.any(|part| COMPUTED.iter().any(|word| part.contains(word)))
    }
}

/// The streams to read.
pub(crate) struct Choice<'a> {
    pub(crate) events: Option<&'a Named>,
    pub(crate) frames: Option<&'a Named>,
    /// What was left out without the user's saying so.
    pub(crate) warnings: Vec<String>,
}

/// `wanted` is part of the name of the events, of the frames, or of each with a comma between. The first wins a tie.
pub(crate) fn choose<'a>(events: &[&'a Named], frames: &[&'a Named], wanted: Option<&str>) -> Parsed<Choice<'a>> {
    let (mut named_events, mut named_frames) = (Vec::new(), Vec::new());
    for part in wanted.into_iter().flat_map(|wanted| wanted.split(',')).map(str::trim) {
        let open = [(&mut named_events, events), (&mut named_frames, frames)];
        let mut matches = open.into_iter().map(|(named, all)| (named, matching(all, part)));
        let Some((named, found)) = matches.find(|(named, found)| named.is_empty() && !found.is_empty()) else {
            let (part, events, frames) = (quoted(part.as_bytes()), list(events), list(frames));
            return Err(format!(
                "--stream names at most one stream of events ({events}) and one of frames ({frames}), so {part} \
                 matches none"
            ));
        };
        *named = found;
    }
    let event_options = if named_events.is_empty() { events } else { &named_events };
    let frame_options = if named_frames.is_empty() { frames } else { &named_frames };

    let has_named_frames = |events: &&Named| named_frames.iter().any(|frames| frames.is_from_camera_of(events));
    let implied = event_options.iter().copied().find(has_named_frames);
    let events = implied.or(event_options.first().copied());

    let is_foreign = |frames: &Named| events.is_some_and(|events| !frames.is_from_camera_of(events));
    let is_unfit = |frames: &Named| is_foreign(frames) || frames.is_computed(events);
    let rank = |frames: &&Named| (is_unfit(frames), frames.name.matches('/').count(), !frames.name.ends_with("raw"));
    let best = frame_options.iter().copied().min_by_key(rank);
    let frames = best.filter(|frames| !is_unfit(frames) || events.is_none() || !named_frames.is_empty());

    // To name one camera is to leave out the others on purpose.
    let mut event_rivals = event_options.to_vec();
    event_rivals.retain(|rival| implied.is_none() || has_named_frames(rival));
    let mut frame_rivals = frame_options.to_vec();
    frame_rivals.retain(|rival| frames.is_none() || named_events.is_empty() || !is_foreign(rival));
    let warnings = [left_out("events", events, event_rivals), left_out("frames", frames, frame_rivals)];
    Ok(Choice { events, frames, warnings: warnings.into_iter().flatten().collect() })
}

/// A whole name matches only itself, although it may be part of others.
fn matching<'a>(streams: &[&'a Named], part: &str) -> Vec<&'a Named> {
    let is_whole = streams.iter().any(|stream| stream.name == part);
    let matches = |stream: &&Named| if is_whole { stream.name == part } else { stream.name.contains(part) };
    streams.iter().copied().filter(matches).collect()
}

fn left_out(kind: &str, chosen: Option<&Named>, mut rivals: Vec<&Named>) -> Option<String> {
    rivals.retain(|rival| chosen.is_none_or(|chosen| !std::ptr::eq(*rival, chosen)));
    let others = (!rivals.is_empty()).then(|| list(&rivals))?;
    Some(match chosen {
        Some(chosen) => format!("the {kind} are those of {}, and not of {others}; --stream chooses", list(&[chosen])),
        None => format!("no {kind} were read, as none seem to be the event camera's own; --stream can name {others}"),
    })
}

fn list(streams: &[&Named]) -> String {
    let names = Vec::from_iter(streams.iter().map(|stream| stream.name.replace(char::is_control, " ")));
    if names.is_empty() { "none".into() } else { names.join(", ") }
}
