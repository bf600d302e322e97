//! MVSEC's frames: `image_raw`, and its times in seconds.

use evsharp_core::{Colour, Size};
use hdf5_reader::Datatype;

use super::{container::Container, field::Field, rows::Rows};
use crate::{
    Image, Pixels, TimeUnit,
    error::Parsed,
    limits,
    stream::{Batch, Bookmark, FrameEntry, FrameTime},
    text::Decimal,
};

pub(super) struct Frames {
    pub(super) size: Size,
    pub(super) images: Rows,
    times: Rows,
    time: Field,
}

impl Frames {
    /// Those in the events' own group, if it has any.
    pub(super) fn open(container: &Container, group: &str) -> Parsed<Option<Self>> {
        let member = |name| container.unless_cut(container.dataset(&format!("{group}/{name}"))).map(Option::flatten);
        let (Some(images), Some(stamps)) = (member("image_raw")?, member("image_raw_ts")?) else { return Ok(None) };
        let fault = |cause: &str| format!("{group}/image_raw: {cause}");
        let (&[count, height, width], Datatype::FixedPoint { size: 1, signed: false, .. }) =
            (images.shape(), images.dtype())
        else {
            // A camera without frames has an empty list.
            let is_empty = images.shape().first() == Some(&0);
            return if is_empty { Ok(None) } else { Err(fault("it must be N x height x width unsigned bytes")) };
        };
        let times = Rows::open(container, &stamps)?;
        if times.count != count {
            return Err(fault(&format!("it has {count} frames, but image_raw_ts has {} times", times.count)));
        }
        let time = Field::new(stamps.dtype(), 0, times.width).map_err(|cause| format!("image_raw_ts: {cause}"))?;
        let size = limits::sensor(width, height).map_err(|cause| fault(&cause))?;
        Ok(Some(Self { size, images: Rows::open(container, &images)?, times, time }))
    }

    /// Appends a batch of frames from `first`, or as many as the file has, and gives their number.
    pub(super) fn read(&mut self, first: u64, batch: &mut Batch) -> Parsed<usize> {
        let width = self.times.width;
        for (row, position) in self.times.read(first, Batch::EVENTS)?.chunks(width).zip(first..) {
            if !self.images.holds(position)? {
                break;
            }
            let seconds = Decimal::nearest(self.time.of_row(row).to_f64());
            let stamp = seconds.and_then(|seconds| seconds.to_microseconds(TimeUnit::Seconds));
            let stamp = stamp.ok_or_else(|| format!("frame {position}: its time is not a number, or too large"))?;
            batch.frames.push(FrameEntry {
                time: FrameTime::Stamp(stamp),
                size: self.size,
                colour: Colour::Grey,
                brightest: None,
                place: Bookmark { position, ..Bookmark::default() },
            });
        }
        Ok(batch.frames.len())
    }

    pub(super) fn decode(&mut self, place: Bookmark) -> Parsed<Image> {
        let values = self.images.read(place.position, 1)?;
        if values.is_empty() {
            return Err(format!("frame {} is missing", place.position));
        }
        Ok(Image { size: self.size, colour: Colour::Grey, pixels: Pixels::U8(values.to_vec()) })
    }
}
