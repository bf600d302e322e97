//! A whole course as one graph, so that all its sizes share one arena and one set of parameters.
//!
//! A step runs the losses at full size with their gradient, SG at one of its sizes with its gradient, and the update.

use evsharp::{Colour, EngineError, Size};
use evsharp_core::{Graph, Learned, Result, Stage, Tensor, ops::Excerpt};
use evsharp_models::Camera;

use super::{
    objective::{Feed, Objective, Picture},
    update::Update,
};
use crate::learner::{Course, Crop, Losses};

/// The handles that drive the graph.
pub struct Program {
    pub learned: Learned,
    /// One for each of the course's crops.
    pub lessons: Vec<Lesson>,
    pub update: Update,
}

/// The part of the graph that takes batches of one size.
pub struct Lesson {
    pub batch: usize,
    pub pictures: Vec<(Picture, Tensor)>,
    pub feeds: Vec<Feed>,
    pub emphasis: Option<Tensor>,
    pub main_stage: Stage,
    pub small_stages: Vec<Stage>,
}

/// Values that stages leave for the update.
struct Results {
    /// Whether several stages give them, one in each step. They then need states to write to.
    shared: bool,
    tensors: Vec<Option<Tensor>>,
}

impl Results {
    fn take(&mut self, graph: &mut Graph, values: &[Option<Tensor>]) -> Result<()> {
        if self.tensors.is_empty() {
            let mut place = |value| if self.shared { graph.state(graph.shape(value)) } else { Ok(value) };
            self.tensors = values.iter().map(|value| value.map(&mut place).transpose()).collect::<Result<_>>()?;
        }
        let mut pairs = self.tensors.iter().flatten().zip(values.iter().flatten()).filter(|_| self.shared);
        pairs.try_for_each(|(&state, &value)| graph.assign(state, Excerpt::all(graph.shape(state)), &[value]))
    }

    fn get(&self, index: usize) -> Option<Tensor> {
        self.tensors.get(index).copied().flatten()
    }
}

impl Program {
    pub fn new(course: &Course) -> Result<(Graph, Self)> {
        let lacks_sizes = |crop: &Crop| course.weights.spatial != 0.0 && crop.small_frames.is_empty();
        if course.weights == Losses::default() || course.crops.is_empty() || course.crops.iter().any(lacks_sizes) {
            return Err(EngineError::Unsupported("a course with no loss, no crop, or SG and no size for it,".into()));
        }
        let (mut graph, pixel) = (Graph::new(), Size::new(1, 1));
        let network = course.network.pipeline(Camera { frame: pixel, colour: Colour::Rgb, sensor: pixel })?;
        let learned = Learned::new(&mut graph, network.graph.filters())?;

        let [mut main, mut small] =
            [course.crops.len() > 1, true].map(|shared| Results { shared, tensors: Vec::new() });
        let lesson = |crop| Lesson::new(Objective::new(&mut graph, course, crop)?, &learned, &mut main, &mut small);
        let lessons = course.crops.iter().map(lesson).collect::<Result<_>>()?;

        let gradients = Vec::from_iter([main.get(0), small.get(0)].into_iter().flatten());
        let losses = [main.get(1), main.get(2), main.get(3), small.get(1), main.get(4), main.get(5), main.get(6)];
        let update = Update::new(&mut graph, course, &learned, &gradients, losses)?;
        Ok((graph, Self { learned, lessons, update }))
    }
}

impl Lesson {
    /// `main` gets the gradient, BC, SC, TG, the supervised loss, RB and SM. `small` gets SG's gradient, and SG.
    fn new(mut objective: Objective<'_>, learned: &Learned, main: &mut Results, small: &mut Results) -> Result<Self> {
        let Losses { brightness, structure, temporal, spatial, supervised, reblur, seam } = objective.course.weights;
        let (main_stage, crop) = (objective.graph.next_stage(), objective.crop);

        // The teacher comes before the nodes that are bound, so its numbers are those that the graph is compiled with.
        let target = (temporal != 0.0 || spatial != 0.0).then(|| objective.target()).transpose()?;
        let first = objective.graph.nodes().len();
        let terms = objective.full_size(target)?;
        let weighted = terms.into_iter().zip([brightness, structure, temporal, supervised, reblur, seam]);
        let losses = Vec::from_iter(weighted.filter_map(|(term, weight)| Some((term?, weight))));
        learned.bind(objective.graph, first);
        let gradient = (!losses.is_empty()).then(|| learned.gradient(objective.graph, &losses)).transpose()?;
        main.take(objective.graph, &[&[gradient], &terms[..]].concat())?;

        let mut small_stages = Vec::new();
        if let Some(target) = target.filter(|_| spatial != 0.0) {
            for &size in &crop.small_frames {
                small_stages.push(objective.graph.next_stage());
                let first = objective.graph.nodes().len();
                let loss = objective.spatial(target, size)?;
                learned.bind(objective.graph, first);
                let gradient = learned.gradient(objective.graph, &[(loss, spatial)])?;
                small.take(objective.graph, &[Some(gradient), Some(loss)])?;
            }
        }
        let Objective { pictures, feeds, emphasis, .. } = objective;
        Ok(Self { batch: crop.batch, pictures, feeds, emphasis, main_stage, small_stages })
    }
}
