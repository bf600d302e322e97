//! A whole course as one graph, so that all its sizes share one arena and one set of parameters.
//!
//! A step runs three stages: the losses at full size with their gradient, SG at one of its sizes with its gradient, and
//! the update.

use evsharp::{Colour, EngineError};
use evsharp_core::{
    Graph, Learned, Result, Shape, Stage, Stream, Tensor,
    ops::{Adam, Binary, Excerpt, Measure, Reduce, Unary},
};
use evsharp_models::Camera;

use super::objective::{Objective, Pass, Picture};
use crate::learner::{Course, Losses};

/// The handles that drive the graph.
pub struct Program {
    pub pictures: Vec<(Picture, Tensor)>,
    pub streams: Vec<(Stream, Vec<Pass>)>,
    pub learned: Learned,
    /// The parameters and the two moments.
    pub states: [Tensor; 3],
    pub schedule: Tensor,
    pub main_stage: Stage,
    pub small_stages: Vec<Stage>,
    pub update_stage: Stage,
    /// The five losses, and the square of the gradient's norm.
    pub report: Tensor,
}

impl Program {
    pub fn new(course: &Course) -> Result<(Graph, Self)> {
        let Losses { brightness, structure, temporal, spatial, supervised } = course.weights;
        if course.weights == Losses::default() || spatial != 0.0 && course.small_frames.is_empty() {
            return Err(EngineError::Unsupported("a course with no loss, or with SG and no size for it,".into()));
        }
        let mut objective = Objective::new(course);
        let network =
            course.network.pipeline(Camera { frame: course.frame, colour: Colour::Rgb, sensor: course.sensor })?;
        let learned = Learned::new(&mut objective.graph, network.graph.filters())?;
        let flat = Shape::flat(learned.count());

        // The teacher comes before the nodes that are bound, so its numbers are those that the graph is compiled with.
        let target = (temporal != 0.0 || spatial != 0.0).then(|| objective.target()).transpose()?;
        let first = objective.graph.nodes().len();
        let [bc, sc, tg, truth] = objective.full_size(target)?;
        let terms = [(&bc, brightness), (&sc, structure), (&tg, temporal), (&truth, supervised)];
        let losses =
            Vec::from_iter(terms.into_iter().flat_map(|(terms, weight)| terms.iter().map(move |&term| (term, weight))));
        learned.bind(&mut objective.graph, first);
        let mut gradients =
            Vec::from_iter((!losses.is_empty()).then(|| learned.gradient(&mut objective.graph, &losses)).transpose()?);

        let (mut small_stages, mut sg) = (Vec::new(), Vec::new());
        if let Some(target) = target.filter(|_| spatial != 0.0) {
            let results = [objective.graph.state(flat)?, objective.graph.state(Shape::flat(1))?];
            for &size in &course.small_frames {
                small_stages.push(objective.graph.next_stage());
                let first = objective.graph.nodes().len();
                let loss = objective.spatial(target, size)?;
                let graph = &mut objective.graph;
                learned.bind(graph, first);
                for (state, value) in results.into_iter().zip([learned.gradient(graph, &[(loss, spatial)])?, loss]) {
                    graph.assign(state, Excerpt::all(graph.shape(state)), &[value])?;
                }
            }
            gradients.push(results[0]);
            sg.push(results[1]);
        }

        let Objective { mut graph, pictures, streams, .. } = objective;
        let update_stage = graph.next_stage();
        let (states, schedule) =
            ([learned.state(), graph.state(flat)?, graph.state(flat)?], graph.input(Shape::flat(2))?);
        let report = update(&mut graph, course, &gradients, [bc, sc, tg, sg, truth], states, schedule)?;
        let main_stage = Stage::FIRST;
        Ok((
            graph,
            Self { pictures, streams, learned, states, schedule, main_stage, small_stages, update_stage, report },
        ))
    }
}

/// Adds the step of Adam, and gives the report. Both see a norm that is not finite if any loss is not.
fn update(
    graph: &mut Graph,
    course: &Course,
    gradients: &[Tensor],
    terms: [Vec<Tensor>; 5],
    states: [Tensor; 3],
    schedule: Tensor,
) -> Result<Tensor> {
    let zero = graph.apply(Excerpt { start: -1, shape: Shape::flat(1) }, &[schedule])?;
    let mut sum = |first: Tensor, rest: &[Tensor]| {
        rest.iter().try_fold(first, |sum, &term| graph.apply(Binary::Add, &[sum, term]))
    };
    let gradient = sum(gradients[0], &gradients[1..])?;
    let losses = terms.iter().map(|terms| sum(zero, terms)).collect::<Result<Vec<_>>>()?;
    let total = sum(losses[0], &losses[1..])?;

    let zero_if_finite = graph.apply(Unary::Scale(0.0), &[total])?;
    let square = graph.apply(Reduce { measure: Measure::Square, scale: 1.0 }, &[gradient])?;
    let square = graph.apply(Binary::Add, &[square, zero_if_finite])?;
    graph.assign_all(&states, Adam { clip: course.clip, decay: course.weight_decay }, &[gradient, square, schedule])?;
    let report = graph.apply(Excerpt::all(Shape::flat(losses.len() + 1)), &[&losses[..], &[square]].concat())?;
    graph.keep(report);
    Ok(report)
}
