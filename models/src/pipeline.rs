//! What every method has in common: a frame and its events in, the frame times a ratio out.

use evsharp_core::{
    Colour, Graph, Result, Shape, Size, Stage, Stream, Tensor,
    ops::{Binary, Unary},
};

/// A frame camera and an event sensor that see the same field of view.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Camera {
    /// The size of the frames.
    pub frame: Size,
    /// Their channels.
    pub colour: Colour,
    /// The size of the event grid.
    pub sensor: Size,
}

impl Camera {
    /// Starts a graph with the inputs for one frame and its events, with so many targets.
    pub(crate) fn inputs(self, targets: usize) -> Result<(Graph, Tensor, Stream)> {
        let mut graph = Graph::new();
        let frame = graph.input(Shape::new(1, self.frame, self.colour.channels()))?;
        let events = graph.stream(targets, self.sensor)?;
        Ok((graph, frame, events))
    }
}

/// A deblurring graph, and the handles that drive it.
#[derive(Clone, Debug)]
pub struct Pipeline {
    /// The graph, before any pass.
    pub graph: Graph,
    /// Input: the blurry frame, in [0, 1].
    pub frame: Tensor,
    /// Input: the events of its exposure, and the target.
    pub events: Stream,
    /// Input: the contrast threshold, for methods that need one.
    pub threshold: Option<Tensor>,
    /// Runs once for each frame.
    pub expose: Stage,
    /// Runs once for each target.
    pub render: Stage,
    /// The factor from the frame to the latent frame. [`Graph::keep`] it in order to read it.
    pub ratio: Tensor,
    /// Output: the latent frame, in [0, 1].
    pub latent: Tensor,
}

impl Pipeline {
    /// Ends a graph, whose second stage is `render`, by applying `ratio` to `frame`.
    pub(crate) fn finish(
        mut graph: Graph,
        frame: Tensor,
        events: Stream,
        render: Stage,
        ratio: Tensor,
    ) -> Result<Self> {
        let product = graph.apply(Binary::Multiply, &[frame, ratio])?;
        let latent = graph.apply(Unary::Clamp(0.0, 1.0), &[product])?;
        graph.keep(latent);
        Ok(Self { graph, frame, events, threshold: None, expose: Stage::FIRST, render, ratio, latent })
    }
}
