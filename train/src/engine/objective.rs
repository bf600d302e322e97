//! GEM's losses, as nodes of a graph.

use evsharp::{ChannelOrder, Colour, San, Size};
use evsharp_core::{
    Graph, Result, Shape, Stream, Tensor,
    ops::{Binary, Excerpt, Measure, Reduce, Resample, Taps, Unary},
};

use crate::learner::{Course, Distance, Losses};

/// SC divides by a ratio. Below this it has underflowed or is about to, and the quotient means nothing.
const LEAST_DIVISOR: f32 = 1e-3;

/// An image of an example.
#[derive(Clone, Copy, PartialEq)]
pub enum Picture {
    Blur,
    LargeBlur,
    Sharp,
}

/// One run of the network on each example.
#[derive(Clone, Copy, PartialEq)]
pub enum Pass {
    /// From the blur to the sharp frame.
    Sharpen,
    /// From the large blur to the blur.
    Shorten,
    /// From the large blur to the sharp frame.
    SharpenLarge,
}

impl Pass {
    /// Those that some loss needs, at the frames' own size.
    fn needed(Losses { brightness, structure, temporal, supervised, .. }: Losses) -> Vec<Self> {
        let passes = [
            (Self::Sharpen, [structure, supervised, 0.0]),
            (Self::Shorten, [brightness, structure, 0.0]),
            (Self::SharpenLarge, [structure, temporal, supervised]),
        ];
        passes.into_iter().filter(|(_, weights)| *weights != [0.0; 3]).map(|(pass, _)| pass).collect()
    }

    fn picture(self) -> Picture {
        if self == Self::Sharpen { Picture::Blur } else { Picture::LargeBlur }
    }
}

/// A graph in the making, with the inputs that it has come to need.
pub struct Objective<'a> {
    pub graph: Graph,
    pub pictures: Vec<(Picture, Tensor)>,
    /// Each has one batch of samples for each of its passes.
    pub streams: Vec<(Stream, Vec<Pass>)>,
    course: &'a Course,
    network: San,
    colour: Colour,
}

impl<'a> Objective<'a> {
    pub fn new(course: &'a Course) -> Self {
        // Examples are already in the network's order, so no channels change places.
        let is_grey = course.network.channel_order == ChannelOrder::Grey;
        let (colour, channel_order) =
            if is_grey { (Colour::Grey, ChannelOrder::Grey) } else { (Colour::Rgb, ChannelOrder::Rgb) };
        let network = San { channel_order, ..course.network };
        Self { graph: Graph::new(), pictures: Vec::new(), streams: Vec::new(), course, network, colour }
    }

    /// The teacher's sharp frames.
    pub fn target(&mut self) -> Result<Tensor> {
        let blur = self.picture(Picture::Blur)?;
        let ratio = self.ratios(&[Pass::Sharpen], &[blur])?[0];
        self.latent(blur, ratio)
    }

    /// The terms of BC, SC, TG and the supervised loss. Each has none if its weight is zero.
    pub fn full_size(&mut self, target: Option<Tensor>) -> Result<[Vec<Tensor>; 4]> {
        let (weights, mut terms) = (self.course.weights, [const { Vec::new() }; 4]);
        let passes = Pass::needed(weights);
        if passes.is_empty() {
            return Ok(terms);
        }
        let frames = passes.iter().map(|pass| self.picture(pass.picture())).collect::<Result<Vec<_>>>()?;
        let ratios = self.ratios(&passes, &frames)?;
        let index = |pass| passes.iter().position(|&known| known == pass).expect("a loss's passes are needed");
        let mut compare = |this: &mut Self, term: usize, pass, truth, share| {
            let latent = this.latent(frames[index(pass)], ratios[index(pass)])?;
            this.distance(latent, truth, share).map(|loss| terms[term].push(loss))
        };
        if weights.brightness != 0.0 {
            let blur = self.picture(Picture::Blur)?;
            compare(self, 0, Pass::Shorten, blur, 1.0)?;
        }
        if let Some(target) = target.filter(|_| weights.temporal != 0.0) {
            compare(self, 2, Pass::SharpenLarge, target, 1.0)?;
        }
        if weights.supervised != 0.0 {
            let sharp = self.picture(Picture::Sharp)?;
            [Pass::Sharpen, Pass::SharpenLarge].into_iter().try_for_each(|pass| compare(self, 3, pass, sharp, 0.5))?;
        }
        if weights.structure != 0.0 {
            let divisor =
                self.graph.apply(Unary::Clamp(LEAST_DIVISOR, f32::INFINITY), &[ratios[index(Pass::Sharpen)]])?;
            let quotient = self.graph.apply(Binary::Divide, &[ratios[index(Pass::SharpenLarge)], divisor])?;
            terms[1].push(self.distance(quotient, ratios[index(Pass::Shorten)], 1.0)?);
        }
        Ok(terms)
    }

    /// SG, with frames of `size`.
    pub fn spatial(&mut self, target: Tensor, size: Size) -> Result<Tensor> {
        let (large_blur, full) = (self.picture(Picture::LargeBlur)?, self.course.frame);
        let mut shrunk = |image| {
            let shrink = Resample::between(full, size, |from, to| Taps::cubic(from, to, from as f64 / to as f64));
            let image = self.graph.apply(shrink, &[image])?;
            self.graph.apply(Unary::Clamp(0.0, 1.0), &[image])
        };
        let (frame, target) = (shrunk(large_blur)?, shrunk(target)?);
        let ratio = self.ratios(&[Pass::SharpenLarge], &[frame])?[0];
        let latent = self.latent(frame, ratio)?;
        self.distance(latent, target, 1.0)
    }

    fn picture(&mut self, picture: Picture) -> Result<Tensor> {
        if let Some(&(_, tensor)) = self.pictures.iter().find(|(known, _)| *known == picture) {
            return Ok(tensor);
        }
        let tensor = self.graph.input(Shape::new(self.course.batch, self.course.frame, self.colour.channels()))?;
        self.pictures.push((picture, tensor));
        Ok(tensor)
    }

    fn stream(&mut self, passes: &[Pass]) -> Result<Stream> {
        if let Some(&(stream, _)) = self.streams.iter().find(|(_, known)| known == passes) {
            return Ok(stream);
        }
        let stream = self.graph.stream(passes.len() * self.course.batch, self.course.sensor)?;
        self.streams.push((stream, passes.to_vec()));
        Ok(stream)
    }

    /// Runs passes on their frames as one large batch. Frames that neighbouring passes share are encoded once.
    fn ratios(&mut self, passes: &[Pass], frames: &[Tensor]) -> Result<Vec<Tensor>> {
        let (stream, mut distinct) = (self.stream(passes)?, frames.to_vec());
        distinct.dedup();
        let joined = self.join(&distinct)?;
        let mut levels = self.network.encode_image(&mut self.graph, joined, self.colour, self.course.sensor)?;
        for level in levels.iter_mut().filter(|_| distinct.len() < frames.len()) {
            // Only the last frames are ever shared: the large blurs.
            let last = self.batch_of(*level, distinct.len() - 1)?;
            *level = self.join(&[*level, last])?;
        }
        let ratios = self.network.ratio(&mut self.graph, stream, &levels)?;
        (0..passes.len()).map(|index| self.batch_of(ratios, index)).collect()
    }

    fn join(&mut self, batches: &[Tensor]) -> Result<Tensor> {
        let shapes = self.graph.shapes(batches);
        let shape = Shape { batch: shapes.iter().map(|shape| shape.batch).sum(), ..shapes[0] };
        if let [only] = batches { Ok(*only) } else { self.graph.apply(Excerpt::all(shape), batches) }
    }

    fn batch_of(&mut self, joined: Tensor, index: usize) -> Result<Tensor> {
        let (shape, batch) = (self.graph.shape(joined), self.course.batch);
        if shape.batch == batch {
            Ok(joined)
        } else {
            self.graph.apply(Excerpt::samples(shape, index * batch..(index + 1) * batch), &[joined])
        }
    }

    fn latent(&mut self, frame: Tensor, ratio: Tensor) -> Result<Tensor> {
        let product = self.graph.apply(Binary::Multiply, &[frame, ratio])?;
        self.graph.apply(Unary::Clamp(0.0, 1.0), &[product])
    }

    /// `share` of the mean distance.
    fn distance(&mut self, a: Tensor, b: Tensor, share: f32) -> Result<Tensor> {
        let measure = if self.course.distance == Distance::L1 { Measure::Magnitude } else { Measure::Square };
        let (difference, count) = (self.graph.apply(Binary::Subtract, &[a, b])?, self.graph.shape(a).elements());
        self.graph.apply(Reduce { measure, scale: share / count as f32 }, &[difference])
    }
}
