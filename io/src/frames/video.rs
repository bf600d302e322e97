//! The frames of a video file, decoded by ffmpeg.

use std::{
    collections::VecDeque,
    io::{BufRead, BufReader, Read},
    path::{Path, PathBuf},
    process::Stdio,
};

use evsharp_core::{Colour, Size};

use crate::{
    Image, Pixels,
    error::{Described, Parsed},
    ffmpeg::{self, Process},
    limits,
    text::Decimal,
};

/// A playlist must not make ffmpeg fetch anything.
const LOCAL: [&str; 2] = ["-protocol_whitelist", "file"];
/// Pairs of frames overlap, so the latest few are asked for again.
const REMEMBERED: usize = 2;
/// Starting ffmpeg takes about as long as passing over this many frames.
const WORTH_SEEKING: usize = 16;
/// These have an index of their key frames. In other containers, a seek may land anywhere.
const INDEXED: [&str; 2] = ["mov", "matroska"];

pub(crate) struct Video {
    path: PathBuf,
    pub(super) size: Size,
    pub(super) colour: Colour,
    is_deep: bool,
    /// Each frame's time in seconds, where it has one.
    pub(super) times: Vec<Option<Decimal>>,
    /// The frames that decoding can start at, after the first. There are none unless seeking is to be trusted.
    keys: Vec<usize>,
    /// With the number of the frame that it gives next.
    decoder: Option<(Process, usize)>,
    latest: VecDeque<(usize, Image)>,
}

impl Video {
    /// Decodes it once, since containers misstate how many frames they hold.
    pub(super) fn open(path: &Path, warnings: &mut Vec<String>) -> Parsed<Self> {
        let mut command = ffmpeg::command("ffprobe");
        command
            .args(LOCAL)
            .args(["-threads", "0", "-select_streams", "V:0", "-of", "default=noprint_wrappers=1"])
            .args([
                "-show_entries",
                "format=format_name:stream=width,height,pix_fmt:frame=key_frame,best_effort_timestamp_time",
            ])
            .arg(ffmpeg::url(path))
            .stdout(Stdio::piped());
        let mut probe = Process::start(&mut command)?;
        let (mut sides, mut format, mut times) = ([0; 2], String::new(), Vec::new());
        let (mut is_indexed, mut is_key) = (false, Vec::new());
        for line in probe.child.stdout.take().map(BufReader::new).into_iter().flat_map(BufRead::lines) {
            match line.described()?.split_once('=').unwrap_or_default() {
                ("width", width) => sides[0] = width.parse().described()?,
                ("height", height) => sides[1] = height.parse().described()?,
                ("pix_fmt", name) => format = name.to_owned(),
                ("format_name", names) => is_indexed = names.split(',').any(|name| INDEXED.contains(&name)),
                ("key_frame", flag) => is_key.push(flag == "1"),
                ("best_effort_timestamp_time", time) => times.push(Decimal::parse(time.as_bytes(), false)),
                _ => {}
            }
            limits::counts(0, times.len(), 0)?;
        }
        let complaint = probe.finish()?;
        let can_seek = is_indexed && complaint.is_none() && times.is_sorted_by(|a, b| a.is_some() && a < b);
        let keys = (1..times.len()).filter(|&index| can_seek && is_key.get(index) == Some(&true)).collect();
        warnings.extend(complaint.map(|complaint| format!("the video is damaged or cut short: {complaint}")));
        if times.is_empty() {
            return Err("it holds no video frames".into());
        }
        Ok(Self {
            path: path.to_owned(),
            size: limits::sensor(sides[0], sides[1])?,
            colour: if format.starts_with("gray") { Colour::Grey } else { Colour::Rgb },
            // Only formats of over 8 bits have a byte order.
            is_deep: format.ends_with("le") || format.ends_with("be"),
            times,
            keys,
            decoder: None,
            latest: VecDeque::new(),
        })
    }

    /// Each frame's time since the first, wherever the container's clock starts. Frames at the end may lack theirs.
    pub(super) fn stamps(&self) -> Option<Vec<Decimal>> {
        let first = (*self.times.first()?)?;
        let mut seconds = Vec::from_iter(self.times.iter().map_while(|time| Some((*time)?.minus(first))));
        if self.times[seconds.len()..].iter().any(Option::is_some) {
            return None;
        }
        while seconds.len() < self.times.len() {
            let &[before, last] = seconds.last_chunk()?;
            seconds.push(2.0 * last - before);
        }
        seconds.into_iter().map(Decimal::nearest).collect()
    }

    pub(super) fn frame(&mut self, index: usize) -> Parsed<Image> {
        if let Some((_, image)) = self.latest.iter().find(|(number, _)| *number == index) {
            return Ok(image.clone());
        }
        let key = self.keys[..self.keys.partition_point(|&key| key <= index)].last().copied().unwrap_or(0);
        let running = self.decoder.take().filter(|&(_, next)| next <= index && key <= next + WORTH_SEEKING);
        let start = |seeks| self.decode_from(index, seeks).and_then(|decoder| self.read(decoder, index, index));
        let (decoder, image) = match running {
            Some((decoder, next)) => self.read(decoder, next, index)?,
            None if key > 0 => start(true).or_else(|_| start(false))?,
            None => start(false)?,
        };
        self.decoder = Some((decoder, index + 1));
        self.latest.truncate(REMEMBERED - 1);
        self.latest.push_front((index, image.clone()));
        Ok(image)
    }

    /// Takes a decoder that gives frame `next` next on to frame `index`.
    fn read(&self, mut decoder: Process, next: usize, index: usize) -> Parsed<(Process, Image)> {
        let count = self.size.area() * self.colour.channels();
        let mut pixels = if self.is_deep { Pixels::U16(vec![0; count]) } else { Pixels::U8(vec![0; count]) };
        for _ in next..=index {
            let bytes = match &mut pixels {
                Pixels::U8(values) => values,
                Pixels::U16(values) => bytemuck::cast_slice_mut(values),
                Pixels::F32(values) => bytemuck::cast_slice_mut(values),
            };
            if decoder.child.stdout.as_mut().is_none_or(|output| output.read_exact(bytes).is_err()) {
                return Err(decoder.finish().err().unwrap_or(format!("ffmpeg ended before frame {index}")));
            }
        }
        Ok((decoder, Image { size: self.size, colour: self.colour, pixels }))
    }

    fn decode_from(&self, first: usize, seeks: bool) -> Parsed<Process> {
        let formats = if self.colour == Colour::Grey { ["gray", "gray16"] } else { ["rgb24", "rgb48"] };
        let (mut command, mut select) = (ffmpeg::command("ffmpeg"), format!("gte(n\\,{first})"));
        if seeks && let [Some(before), Some(time)] = self.times[first - 1..=first] {
            // Nothing comes out unless this very frame comes first. Its time was printed to a microsecond.
            let margin = (time.minus(before) / 2.0).min(2e-6);
            let [from, to] = [-margin, margin].map(|margin| time.to_f64() + margin);
            select = format!("'if(isnan(prev_selected_t),between(t,{from},{to}),1)'");
            command.args(["-copyts", "-seek_timestamp", "1", "-noaccurate_seek", "-ss", &time.to_string()]);
        }
        command
            .args(LOCAL)
            // Events are on the sensor's own axes. A restart of the filters would restart their count.
            .args(["-noautorotate", "-reinit_filter", "0", "-i"])
            .arg(ffmpeg::url(&self.path))
            // One frame each second, in and out, so that none is dropped or repeated.
            .args(["-map", "0:V:0", "-vf", &format!("select={select},setpts=N/TB"), "-r", "1"])
            .args(["-sws_flags", "accurate_rnd+full_chroma_int", "-pix_fmt", formats[usize::from(self.is_deep)]])
            .args(["-f", "rawvideo", "pipe:1"])
            .stdout(Stdio::piped());
        Process::start(&mut command)
    }
}
