//! A picture of how the network does on some examples.

use evsharp::{ChannelOrder, Colour, Config, Deblurrer, Device, Size, Span, Weights};
use evsharp_io::{Image, Pixels};

use crate::{Result, data::Geometry, learner::Example};

const MOST_ROWS: usize = 4;
const COLUMNS: usize = 4;
/// White pixels between the tiles.
const GUTTER: usize = 2;

/// A row for each example: the blur, its sharp frame, the large blur, and its sharp frame at the same instant.
pub(super) fn draw(weights: Weights, examples: &[Example], crop: Geometry, threads: usize) -> Result<Image> {
    let (order, Geometry { frame, sensor }) = (weights.network().channel_order, crop);
    let colour = if order == ChannelOrder::Grey { Colour::Grey } else { Colour::Rgb };
    // A GPU may have no room beside the learner.
    let config = Config::new(frame, sensor).colour(colour).device(Device::Cpu).threads(threads);
    let mut deblurrer = Deblurrer::new(weights, config)?;

    let mut tiles = Vec::new();
    for example in examples.iter().take(MOST_ROWS) {
        for (blur, exposure) in [(&example.blur, example.exposure), (&example.large_blur, example.large_exposure)] {
            let mut blur = blur.clone();
            if order == ChannelOrder::Bgr {
                blur.chunks_mut(3).for_each(<[f32]>::reverse);
            }
            let mut sharp = vec![0.0; blur.len()];
            deblurrer.expose(&blur, exposure, &example.events)?.render(Span::at(example.time), &mut sharp)?;
            tiles.extend([blur, sharp]);
        }
    }

    let (pitch, channels) = (Size::new(frame.width + GUTTER, frame.height + GUTTER), colour.channels());
    let size = Size::new(COLUMNS * pitch.width - GUTTER, tiles.len() / COLUMNS * pitch.height - GUTTER);
    let mut sheet = vec![u8::MAX; size.area() * channels];
    for (index, tile) in tiles.iter().enumerate() {
        let (left, top) = (index % COLUMNS * pitch.width, index / COLUMNS * pitch.height);
        for (y, row) in (top..).zip(tile.chunks(frame.width * channels)) {
            evsharp::SamplesMut::U8(&mut sheet[(y * size.width + left) * channels..][..row.len()]).copy_from(row);
        }
    }
    Ok(Image { size, colour, pixels: Pixels::U8(sheet) })
}
