//! Which images to make, and which frame and events each comes from.

use anyhow::{Result, ensure};
use clap::Args;
use evsharp::Span;
use evsharp_io::Recording;

use crate::reading::{duration, time_in_ms};

/// More images than this come from a mistaken unit.
const MOST_IMAGES: usize = 10_000_000;
/// An image in a gap waits in memory for its second half, so a gap is worked through this many at a time.
const IMAGES_AT_ONCE: usize = 16;
/// So do images whose shutters overlap.
const MOST_OVERLAPPING: f64 = 64.0;

#[derive(Args, Default)]
#[command(next_help_heading = "Which images")]
pub struct ScheduleOptions {
    /// Positions within each exposure, from 0 (its start) to 1 (its end)
    #[arg(long, value_name = "LIST", value_delimiter = ',', default_value = "0.5", value_parser = position)]
    at: Vec<f64>,

    /// Spread N frames evenly over each exposure, ends included
    #[arg(long, value_name = "N", conflicts_with = "at", value_parser = clap::value_parser!(u16).range(1..))]
    pub count: Option<u16>,

    /// N evenly timed frames for each second of the recording, between its exposures too
    #[arg(long, value_name = "N", conflicts_with_all = ["at", "count"], value_parser = rate)]
    fps: Option<f64>,

    /// The shutter time of the new frames, such as 2ms [default: an instant]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    exposure_out: Option<u64>,

    /// Begin this long after the first exposure does, such as 1.5s
    #[arg(long, value_name = "TIME", value_parser = duration)]
    start: Option<u64>,

    /// End this long after the first exposure begins
    #[arg(long, value_name = "TIME", value_parser = duration)]
    end: Option<u64>,
}

fn position(text: &str) -> Result<f64, &'static str> {
    text.trim()
        .parse()
        .ok()
        .filter(|position| (0.0..=1.0).contains(position))
        .ok_or("a position is a number from 0 to 1")
}

pub fn rate(text: &str) -> Result<f64, &'static str> {
    text.trim()
        .parse()
        .ok()
        .filter(|rate| (1e-3..=1e6).contains(rate))
        .ok_or("a rate is a number from 0.001 to 1000000")
}

/// An image to write.
pub struct Output {
    /// The two numbers of its file's name.
    pub numbers: [usize; 2],
    pub target: Span,
}

/// What one exposed frame adds to some images.
pub struct Job {
    pub frame: usize,
    /// The time just before or after the exposure that the pieces lie in, unless they lie in the exposure.
    pub gap: Option<Span>,
    pub pieces: Vec<Piece>,
}

pub struct Piece {
    pub output: usize,
    pub target: Span,
    /// An image's pieces add up to 1.
    pub weight: f32,
    /// Images are completed in their order.
    pub is_last: bool,
}

#[derive(Default)]
pub struct Schedule {
    pub outputs: Vec<Output>,
    pub jobs: Vec<Job>,
}

impl ScheduleOptions {
    /// About how many images an exposure gives.
    pub fn latents(&self, recording: &Recording) -> usize {
        let seconds = recording.exposures.first().map_or(0.0, |exposure| exposure.duration() as f64 / 1e6);
        self.fps.map(|fps| (fps * seconds).ceil() as usize).or(self.count.map(usize::from)).unwrap_or(self.at.len())
    }

    /// Whether the result depends on how long the recording's unit of time is.
    pub fn needs_true_time(&self) -> bool {
        self.fps.is_some() || self.exposure_out.or(self.start).or(self.end).is_some()
    }

    pub fn positions(&self) -> Vec<f64> {
        match self.count {
            None => self.at.clone(),
            Some(1) => vec![0.5],
            Some(count) => (0..count).map(|latent| f64::from(latent) / f64::from(count - 1)).collect(),
        }
    }

    pub fn schedule(&self, recording: &Recording) -> Result<Schedule> {
        let frames =
            Vec::from_iter(recording.frames_by_time().into_iter().map(|frame| (frame, recording.exposures[frame])));
        let whole = Span::new(frames[0].1.start, frames.iter().map(|(_, exposure)| exposure.end).max().unwrap_or(0));
        let after = |time: u64| whole.start.saturating_add_unsigned(time);
        let wanted = Span::new(after(self.start.unwrap_or(0)), self.end.map_or(whole.end, after).min(whole.end));
        let shutter = self.exposure_out.unwrap_or(0);
        let schedule = match self.fps {
            _ if wanted.end < wanted.start => Schedule::default(),
            Some(fps) => evenly_timed(&frames, whole, wanted, fps, shutter)?,
            None => within_exposures(&frames, &self.positions(), wanted, shutter)?,
        };
        let length = time_in_ms(whole.duration() as f64);
        ensure!(!schedule.outputs.is_empty(), "no image lies from --start to --end; the frames last for {length}");
        Ok(schedule)
    }
}

/// A span of `shutter` around `time`, moved to lie `within` one that is no shorter.
fn around(time: i64, shutter: u64, within: Span) -> Span {
    let length = shutter as i64;
    let start = (time - length / 2).clamp(within.start, within.end - length);
    Span::new(start, start + length)
}

fn within_exposures(frames: &[(usize, Span)], positions: &[f64], wanted: Span, shutter: u64) -> Result<Schedule> {
    ensure!(frames.len() * positions.len() <= MOST_IMAGES, "that would be over {MOST_IMAGES} images");
    let Schedule { mut outputs, mut jobs } = Schedule::default();
    for &(frame, exposure) in frames {
        let mut pieces = Vec::new();
        let times = positions.iter().map(|&position| exposure.time_at(position)).enumerate();
        for (latent, time) in times.filter(|&(_, time)| wanted.encloses(Span::at(time))) {
            ensure!(
                shutter <= exposure.duration(),
                "--exposure-out is longer than the {} of frame {frame}; only --fps reaches beyond an exposure",
                time_in_ms(exposure.duration() as f64)
            );
            let target = around(time, shutter, exposure);
            pieces.push(Piece { output: outputs.len(), target, weight: 1.0, is_last: true });
            outputs.push(Output { numbers: [frame, latent], target });
        }
        jobs.extend((!pieces.is_empty()).then_some(Job { frame, gap: None, pieces }));
    }
    Ok(Schedule { outputs, jobs })
}

fn evenly_timed(frames: &[(usize, Span)], whole: Span, wanted: Span, fps: f64, shutter: u64) -> Result<Schedule> {
    let count = (wanted.duration() as f64 * fps / 1e6 + 1e-6) as usize + 1;
    ensure!(count <= MOST_IMAGES, "--fps {fps} would give {count} images, and the limit is {MOST_IMAGES}");
    ensure!(
        shutter as f64 * fps / 1e6 <= MOST_OVERLAPPING,
        "--exposure-out may last for {MOST_OVERLAPPING} frames of --fps at most"
    );
    let output = |index: usize| {
        let time = wanted.start + (index as f64 * 1e6 / fps).round() as i64;
        // Cut at the ends, since moving it would freeze the first and last images.
        let (start, end) =
            (time.saturating_sub_unsigned(shutter / 2), time.saturating_add_unsigned(shutter.div_ceil(2)));
        Output { numbers: [index, 0], target: Span::new(start.clamp(whole.start, whole.end), end.min(whole.end)) }
    };
    let outputs = Vec::from_iter((0..count).map(output));

    // The parts of the unfinished images that lie in the next stretch of time.
    let mut finished = 0;
    let mut pieces_in = |stretch: Span| {
        let mut pieces = Vec::new();
        let begun =
            outputs.iter().enumerate().skip(finished).take_while(|(_, output)| output.target.start <= stretch.end);
        for (output, &Output { target: whole, .. }) in begun {
            let target = Span::new(whole.start.max(stretch.start), whole.end.min(stretch.end));
            let weight = if whole.duration() == 0 { 1.0 } else { target.duration() as f32 / whole.duration() as f32 };
            pieces.extend((weight > 0.0).then_some(Piece {
                output,
                target,
                weight,
                is_last: whole.end <= stretch.end,
            }));
        }
        finished += pieces.iter().filter(|piece| piece.is_last).count();
        pieces
    };
    let (mut jobs, mut previous, mut reached) = (Vec::new(), frames[0].0, whole.start);
    for &(frame, exposure) in frames {
        if reached < exposure.start {
            let gap = Span::new(reached, exposure.start);
            jobs.extend(
                pieces_in(gap)
                    .chunks(IMAGES_AT_ONCE)
                    .flat_map(|pieces| from_both_sides([previous, frame], gap, pieces)),
            );
        }
        if reached <= exposure.end {
            jobs.push(Job {
                frame,
                gap: None,
                pieces: pieces_in(Span::new(exposure.start.max(reached), exposure.end)),
            });
            (previous, reached) = (frame, exposure.end);
        }
    }
    jobs.iter_mut().for_each(|job| job.pieces.retain(|piece| piece.weight > 0.0 || piece.is_last));
    jobs.retain(|job| !job.pieces.is_empty());
    Ok(Schedule { outputs, jobs })
}

/// Events drift from the truth as they add up, so the nearer frame counts for more.
fn from_both_sides(frames: [usize; 2], gap: Span, pieces: &[Piece]) -> [Job; 2] {
    [0, 1].map(|side| {
        let share = |piece: &Piece| {
            let position = (piece.target.time_at(0.5) - gap.start) as f32 / gap.duration() as f32;
            Piece {
                weight: piece.weight * [1.0 - position, position][side],
                is_last: piece.is_last && side == 1,
                ..*piece
            }
        };
        Job { frame: frames[side], gap: Some(gap), pieces: pieces.iter().map(share).collect() }
    })
}
