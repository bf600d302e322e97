//! One random example from a pair.

use evsharp::{ChannelOrder, Colour};
use rand::RngExt;

use super::{Batches, Pair, crop::Orientation, random::Random, timeline::Timeline};
use crate::{Error, Result, error::InFile, learner::Example};

pub(super) fn draw(pair: &Pair, batches: &Batches<'_>, random: &mut Random) -> Result<Example> {
    let Batches { crop, channel_order, supervised, .. } = *batches;
    let [in_frame, in_sensor] = pair.geometry.place(crop, random).in_file(&pair.name)?;
    let orientation = Orientation::draw(crop, random);
    let image = |index| -> Result<_> {
        let values = in_order(pair.image(index, in_frame)?, pair.colour, channel_order);
        Ok(orientation.image(&values, crop.frame))
    };

    let (chosen, time, sharp) = if !supervised {
        let chosen = random.random_range(0..2_usize);
        (chosen, random.random_range(pair.exposures[chosen].start..=pair.exposures[chosen].end), Vec::new())
    } else if pair.sharp.is_empty() {
        return Err(Error::file(
            &pair.name,
            "the supervised loss needs sharp_imgs within the exposures, and it has none",
        ));
    } else {
        let index = random.random_range(0..pair.sharp.len());
        (pair.sharp[index].0, pair.sharp[index].1, image(2 + index)?)
    };
    let timeline = Timeline { exposures: pair.exposures, chosen };
    let mut events = Vec::new();
    let place = |event| timeline.place(orientation.event(event, crop.sensor), &mut events);
    pair.events(in_sensor, place).in_file(&pair.name)?;

    // The large blur is as bright as the chosen frame, since the losses compare the two.
    let (blur, other) = (image(chosen)?, image(1 - chosen)?);
    let share = timeline.share();
    let other_share = (1.0 - share) * [1.0 / pair.gain, pair.gain][chosen];
    let large_blur = blur.iter().zip(other).map(|(own, other)| (share * own + other_share * other).min(1.0)).collect();
    Ok(Example {
        blur,
        exposure: timeline.exposure(chosen),
        large_blur,
        large_exposure: timeline.large_exposure(),
        events,
        time: timeline.time(chosen, time),
        sharp,
    })
}

fn in_order(mut values: Vec<f32>, colour: Colour, order: ChannelOrder) -> Vec<f32> {
    match (colour, order) {
        (Colour::Grey, _) => values.iter().flat_map(|&value| std::iter::repeat_n(value, order.channels())).collect(),
        (Colour::Rgb, ChannelOrder::Grey) => {
            let luma = |pixel: &[f32]| pixel.iter().zip(Colour::LUMA).map(|(&v, w)| f64::from(v) * w).sum::<f64>();
            values.chunks(3).map(|pixel| luma(pixel) as f32).collect()
        }
        (Colour::Rgb, ChannelOrder::Rgb) => values,
        (Colour::Rgb, ChannelOrder::Bgr) => {
            values.chunks_mut(3).for_each(<[f32]>::reverse);
            values
        }
    }
}
