//! GEM's losses, as nodes of a graph.

use evsharp::{ChannelOrder, Colour, San, Size};
use evsharp_core::{
    Graph, Result, Shape, Stream, Tensor,
    ops::{Binary, Excerpt, Measure, Reduce, Resample, Taps, Unary},
};

use crate::learner::{Course, Crop, Distance, Losses};

/// SC divides by a ratio. Below this it has underflowed or is about to, and the quotient means nothing.
const LEAST_DIVISOR: f32 = 1e-3;

/// The sharp frames that RB averages. With few, the network would learn to blur each of them over its share.
pub const INSTANTS: usize = 6;

/// An image of an example.
#[derive(Clone, Copy, PartialEq)]
pub enum Picture {
    Blur,
    OtherBlur,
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
    /// From the large blur to the sharp frame of one of the [`INSTANTS`].
    Instant(usize),
    /// From the blur to the sharp frame at the seam.
    Seam,
    /// From the other blur to the same.
    OtherSeam,
}

impl Pass {
    /// Those that some loss needs, at the frames' own size.
    fn needed(Losses { brightness, structure, temporal, supervised, reblur, seam, .. }: Losses) -> Vec<Self> {
        let passes = [
            (Self::OtherSeam, [seam, 0.0]),
            (Self::Seam, [seam, 0.0]),
            (Self::Sharpen, [structure, supervised]),
            (Self::Shorten, [brightness, structure]),
            (Self::SharpenLarge, [structure, temporal]),
        ];
        let instants = (0..INSTANTS).map(|index| (Self::Instant(index), [reblur, 0.0]));
        passes.into_iter().chain(instants).filter(|(_, weights)| *weights != [0.0; 2]).map(|(pass, _)| pass).collect()
    }

    fn picture(self) -> Picture {
        match self {
            Self::Sharpen | Self::Seam => Picture::Blur,
            Self::OtherSeam => Picture::OtherBlur,
            Self::Shorten | Self::SharpenLarge | Self::Instant(_) => Picture::LargeBlur,
        }
    }
}

/// A stream with one batch of samples for each of some passes.
pub struct Feed {
    pub passes: Vec<Pass>,
    pub events: Stream,
    pub thresholds: Option<Tensor>,
}

/// The losses on one size of crop, with the inputs that they have come to need.
pub struct Objective<'a> {
    pub graph: &'a mut Graph,
    pub pictures: Vec<(Picture, Tensor)>,
    pub feeds: Vec<Feed>,
    /// Each example's factor, if the distance is relative.
    pub emphasis: Option<Tensor>,
    pub course: &'a Course,
    pub crop: &'a Crop,
    network: San,
    colour: Colour,
}

impl<'a> Objective<'a> {
    pub fn new(graph: &'a mut Graph, course: &'a Course, crop: &'a Crop) -> Result<Self> {
        // Examples are already in the network's order, so no channels change places.
        let is_grey = course.network.channel_order == ChannelOrder::Grey;
        let (colour, channel_order) =
            if is_grey { (Colour::Grey, ChannelOrder::Grey) } else { (Colour::Rgb, ChannelOrder::Rgb) };
        let network = San { channel_order, ..course.network };
        let each = Shape { batch: crop.batch, ..Shape::flat(1) };
        let emphasis = (course.distance == Distance::Relative).then(|| graph.input(each)).transpose()?;
        Ok(Self { graph, pictures: Vec::new(), feeds: Vec::new(), emphasis, course, crop, network, colour })
    }

    /// The teacher's sharp frames.
    pub fn target(&mut self) -> Result<Tensor> {
        let blur = self.picture(Picture::Blur)?;
        let ratio = self.ratios(&[Pass::Sharpen], &[blur])?[0];
        self.latent(blur, ratio)
    }

    /// BC, SC, TG, the supervised loss, RB and SM, but for those whose weight is zero.
    pub fn full_size(&mut self, target: Option<Tensor>) -> Result<[Option<Tensor>; 6]> {
        let (weights, mut terms) = (self.course.weights, [None; 6]);
        let passes = Pass::needed(weights);
        if passes.is_empty() {
            return Ok(terms);
        }
        let frames = passes.iter().map(|pass| self.picture(pass.picture())).collect::<Result<Vec<_>>>()?;
        let ratios = self.ratios(&passes, &frames)?;
        let index = |pass| passes.iter().position(|&known| known == pass).expect("a loss's passes are needed");
        let mut compare = |this: &mut Self, term: usize, pass, truth| {
            let latent = this.latent(frames[index(pass)], ratios[index(pass)])?;
            this.distance(latent, truth).map(|loss| terms[term] = Some(loss))
        };
        if weights.brightness != 0.0 {
            let blur = self.picture(Picture::Blur)?;
            compare(self, 0, Pass::Shorten, blur)?;
        }
        if let Some(target) = target.filter(|_| weights.temporal != 0.0) {
            compare(self, 2, Pass::SharpenLarge, target)?;
        }
        if weights.supervised != 0.0 {
            let sharp = self.picture(Picture::Sharp)?;
            compare(self, 3, Pass::Sharpen, sharp)?;
        }
        if weights.seam != 0.0 {
            let other = self.latent(frames[index(Pass::OtherSeam)], ratios[index(Pass::OtherSeam)])?;
            compare(self, 5, Pass::Seam, other)?;
        }
        if weights.structure != 0.0 {
            let divisor =
                self.graph.apply(Unary::Clamp(LEAST_DIVISOR, f32::INFINITY), &[ratios[index(Pass::Sharpen)]])?;
            let quotient = self.graph.apply(Binary::Divide, &[ratios[index(Pass::SharpenLarge)], divisor])?;
            terms[1] = Some(self.distance(quotient, ratios[index(Pass::Shorten)])?);
        }
        if weights.reblur != 0.0 {
            let places = (0..INSTANTS).map(|instant| index(Pass::Instant(instant)));
            let latents = places.map(|at| self.latent(frames[at], ratios[at])).collect::<Result<Vec<_>>>()?;
            let (sum, blur) = (sum(self.graph, &latents)?, self.picture(Picture::Blur)?);
            let mean = self.graph.apply(Unary::Scale(1.0 / INSTANTS as f32), &[sum])?;
            terms[4] = Some(self.distance(mean, blur)?);
        }
        Ok(terms)
    }

    /// SG, with frames of `size`.
    pub fn spatial(&mut self, target: Tensor, size: Size) -> Result<Tensor> {
        let (large_blur, full) = (self.picture(Picture::LargeBlur)?, self.crop.frame);
        let mut shrunk = |image| {
            let shrink = Resample::between(full, size, |from, to| Taps::cubic(from, to, from as f64 / to as f64));
            let image = self.graph.apply(shrink, &[image])?;
            self.graph.apply(Unary::Clamp(0.0, 1.0), &[image])
        };
        let (frame, target) = (shrunk(large_blur)?, shrunk(target)?);
        let ratio = self.ratios(&[Pass::SharpenLarge], &[frame])?[0];
        let latent = self.latent(frame, ratio)?;
        self.distance(latent, target)
    }

    fn picture(&mut self, picture: Picture) -> Result<Tensor> {
        if let Some(&(_, tensor)) = self.pictures.iter().find(|(known, _)| *known == picture) {
            return Ok(tensor);
        }
        let tensor = self.graph.input(Shape::new(self.crop.batch, self.crop.frame, self.colour.channels()))?;
        self.pictures.push((picture, tensor));
        Ok(tensor)
    }

    fn feed(&mut self, passes: &[Pass]) -> Result<(Stream, Option<Tensor>)> {
        if let Some(feed) = self.feeds.iter().find(|feed| feed.passes == passes) {
            return Ok((feed.events, feed.thresholds));
        }
        let batch = passes.len() * self.crop.batch;
        let (events, each) = (self.graph.stream(batch, self.crop.sensor)?, Shape { batch, ..Shape::flat(1) });
        let thresholds = self.network.takes_threshold.then(|| self.graph.input(each)).transpose()?;
        self.feeds.push(Feed { passes: passes.to_vec(), events, thresholds });
        Ok((events, thresholds))
    }

    /// Runs passes on their frames as one large batch. Frames that neighbouring passes share are encoded once.
    fn ratios(&mut self, passes: &[Pass], frames: &[Tensor]) -> Result<Vec<Tensor>> {
        let ((events, thresholds), mut distinct) = (self.feed(passes)?, frames.to_vec());
        distinct.dedup();
        let joined = self.join(&distinct)?;
        let mut levels = self.network.encode_image(self.graph, joined, self.colour, self.crop.sensor)?;
        for level in levels.iter_mut().filter(|_| distinct.len() < frames.len()) {
            let each = (0..distinct.len()).map(|index| self.batch_of(*level, index)).collect::<Result<Vec<_>>>()?;
            let runs = frames.chunk_by(|a, b| a == b).zip(each).flat_map(|(run, features)| vec![features; run.len()]);
            *level = self.join(&Vec::from_iter(runs))?;
        }
        let ratios = self.network.ratio(self.graph, events, thresholds, &levels)?;
        (0..passes.len()).map(|index| self.batch_of(ratios, index)).collect()
    }

    fn join(&mut self, batches: &[Tensor]) -> Result<Tensor> {
        let shapes = self.graph.shapes(batches);
        let shape = Shape { batch: shapes.iter().map(|shape| shape.batch).sum(), ..shapes[0] };
        if let [only] = batches { Ok(*only) } else { self.graph.apply(Excerpt::all(shape), batches) }
    }

    fn batch_of(&mut self, joined: Tensor, index: usize) -> Result<Tensor> {
        let (shape, batch) = (self.graph.shape(joined), self.crop.batch);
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

    fn distance(&mut self, a: Tensor, b: Tensor) -> Result<Tensor> {
        let measure = if self.course.distance == Distance::L1 { Measure::Magnitude } else { Measure::Square };
        let (mut difference, shape) = (self.graph.apply(Binary::Subtract, &[a, b])?, self.graph.shape(a));
        if let Some(emphasis) = self.emphasis {
            let factors = self.graph.apply(Resample::spread(shape.size()), &[emphasis])?;
            difference = self.graph.apply(Binary::Multiply, &[difference, factors])?;
        }
        self.graph.apply(Reduce { measure, scale: 1.0 / shape.elements() as f32 }, &[difference])
    }
}

/// Of at least one term.
pub fn sum(graph: &mut Graph, terms: &[Tensor]) -> Result<Tensor> {
    terms[1..].iter().try_fold(terms[0], |sum, &term| graph.apply(Binary::Add, &[sum, term]))
}
