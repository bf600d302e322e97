//! The network run on examples, outside training.

use evsharp::{ChannelOrder, Colour, Config, Deblurrer, Device, Result, Span, Weights};

use crate::learner::{Crop, Example};

/// A deblurrer for the examples of one crop. Its pictures are RGB or grey, whatever the network's order.
pub(crate) struct Rehearsal {
    deblurrer: Deblurrer,
    order: ChannelOrder,
}

impl Rehearsal {
    pub fn new(weights: Weights, crop: &Crop, threads: usize) -> Result<Self> {
        let order = weights.network().channel_order;
        let colour = if order == ChannelOrder::Grey { Colour::Grey } else { Colour::Rgb };
        // A GPU may have no room beside the learner.
        let config = Config::new(crop.frame, crop.sensor).colour(colour).device(Device::Cpu).threads(threads);
        Ok(Self { deblurrer: Deblurrer::new(weights, config)?, order })
    }

    /// One of an example's images.
    pub fn picture(&self, image: &[f32]) -> Vec<f32> {
        let mut picture = image.to_vec();
        if self.order == ChannelOrder::Bgr {
            picture.chunks_mut(3).for_each(<[f32]>::reverse);
        }
        picture
    }

    /// The latent frames of the example's blur or large blur, which is `image` over `exposure`.
    pub fn render(
        &mut self,
        example: &Example,
        image: &[f32],
        exposure: Span,
        targets: &[Span],
    ) -> Result<Vec<Vec<f32>>> {
        let picture = self.picture(image);
        self.deblurrer.set_threshold(example.threshold)?;
        let mut shot = self.deblurrer.expose(&picture, exposure, &example.events)?;
        let render = |&target| {
            let mut latent = vec![0.0; picture.len()];
            shot.render(target, &mut latent).map(|()| latent)
        };
        targets.iter().map(render).collect()
    }
}
