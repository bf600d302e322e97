//! One example from a pair.

use evsharp::{ChannelOrder, Colour, Span};
use rand::RngExt;

use super::{
    Batches, Geometry, Pair,
    crop::{Orientation, Window},
    random::Random,
    timeline::Timeline,
};
use crate::{Error, Result, error::InFile, learner::Example};

/// All that makes one example of a pair differ from another.
pub(super) struct Choice {
    /// In the frame and in the sensor.
    pub windows: [Window; 2],
    pub orientation: Orientation,
    /// The frame to sharpen, and the target within its exposure as recorded.
    pub target: (usize, Span),
    /// Which of the pair's true frames that is, if one is wanted.
    pub truth: Option<usize>,
    /// The first frame's share of the large blur, if not as recorded.
    pub first_share: Option<f64>,
}

pub(super) fn draw(pair: &Pair, batches: &Batches<'_>, crop: Geometry, random: &mut Random) -> Result<Example> {
    let windows = match batches.source.focus() {
        Some(focus) => focus.place(pair, crop, random),
        None => pair.geometry.place(crop, random),
    };
    let (windows, orientation) = (windows.in_file(&pair.name)?, Orientation::draw(crop, random));
    let (target, truth) = if !batches.supervised {
        let chosen = random.random_range(0..2_usize);
        ((chosen, Span::at(random.random_range(pair.exposures[chosen].start..=pair.exposures[chosen].end))), None)
    } else if pair.sharp.is_empty() {
        let cause = "the supervised loss needs sharp_imgs within the exposures, and it has none";
        return Err(Error::file(&pair.name, cause));
    } else {
        let index = random.random_range(0..pair.sharp.len());
        (pair.sharp[index], Some(index))
    };
    let first_share = batches.retimed.then(|| random.random_range(0.25..=0.75));
    cut(pair, &Choice { windows, orientation, target, truth, first_share }, batches.channel_order)
}

pub(super) fn cut(pair: &Pair, choice: &Choice, channel_order: ChannelOrder) -> Result<Example> {
    let &Choice { windows: [in_frame, in_sensor], orientation, target: (chosen, target), truth, first_share } = choice;
    let image = |index| -> Result<_> {
        let values = in_order(pair.image(index, in_frame)?, pair.colour, channel_order);
        Ok(orientation.image(&values, in_frame.size))
    };
    let timeline = Timeline::new(pair.exposures, chosen, first_share);
    let mut events = Vec::new();
    let place = |event| timeline.place(orientation.event(event, in_sensor.size), &mut events);
    pair.events(in_sensor, place).in_file(&pair.name)?;

    // The large blur is as bright as the chosen frame, since the losses compare the two.
    let (blur, other) = (image(chosen)?, image(1 - chosen)?);
    let share = timeline.share();
    let gain = [1.0 / pair.gain, pair.gain][chosen];
    let other_share = (1.0 - share) * gain;
    let large_blur = blur.iter().zip(&other).map(|(own, other)| (share * own + other_share * other).min(1.0)).collect();
    Ok(Example {
        blur,
        exposure: timeline.exposure(chosen),
        other_blur: other.iter().map(|value| (gain * value).min(1.0)).collect(),
        large_blur,
        large_exposure: timeline.large_exposure(),
        events,
        target: Span::new(timeline.time(chosen, target.start), timeline.time(chosen, target.end)),
        sharp: truth.map(|index| image(2 + index)).transpose()?.unwrap_or_default(),
        threshold: pair.threshold,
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
