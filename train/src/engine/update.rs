//! From a step's gradients and losses to new parameters and a report.

use evsharp_core::{
    Executor, Graph, Learned, Result, Samples, Shape, Stage, Tensor,
    ops::{Adam, Binary, Excerpt, Measure, Reduce, Unary},
};

use super::{muon, objective::sum};
use crate::learner::{Course, Optimiser};

pub struct Update {
    /// The parameters and the two moments.
    pub states: [Tensor; 3],
    /// The losses, and the square of the gradient's norm.
    pub report: Tensor,
    schedule: Tensor,
    /// Muon applies the rate itself, after Adam.
    muon_rate: Option<Tensor>,
    stages: Vec<Stage>,
}

impl Update {
    /// The optimiser and the report both see a norm that is not finite if any loss is not.
    pub fn new(
        graph: &mut Graph,
        course: &Course,
        learned: &Learned,
        gradients: &[Tensor],
        losses: [Option<Tensor>; 7],
    ) -> Result<Self> {
        let (flat, mut stages) = (Shape::flat(learned.count()), vec![graph.next_stage()]);
        let states @ [parameters, first, second] = [learned.state(), graph.state(flat)?, graph.state(flat)?];
        let schedule = graph.input(Shape::flat(2))?;
        let zeros = |shape: Shape| Excerpt { start: -(shape.elements() as isize), shape };
        let zero = graph.apply(zeros(Shape::flat(1)), &[schedule])?;
        let losses = losses.map(|loss| loss.unwrap_or(zero));
        let (gradient, total) = (sum(graph, gradients)?, sum(graph, &losses)?);

        let zero_if_finite = graph.apply(Unary::Scale(0.0), &[total])?;
        let square = graph.apply(Reduce { measure: Measure::Square, scale: 1.0 }, &[gradient])?;
        let square = graph.apply(Binary::Add, &[square, zero_if_finite])?;
        let report = graph.apply(Excerpt::all(Shape::flat(losses.len() + 1)), &[&losses[..], &[square]].concat())?;
        graph.keep(report);

        let (adam, mut muon_rate) = (Adam { clip: course.clip, decay: course.weight_decay }, None);
        if course.optimiser == Optimiser::Adam {
            graph.assign_all(&states, adam, &[gradient, square, schedule])?;
        } else {
            // Adam steps from zero, which leaves its direction. If it skips, so must the decay.
            let (direction, rate) = (graph.state(flat)?, *muon_rate.insert(graph.input(Shape::flat(1))?));
            graph.assign(direction, zeros(flat), &[schedule])?;
            graph.assign_all(&[direction, first, second], adam, &[gradient, square, schedule])?;
            let rate = graph.apply(Binary::Gate(0.0, f32::MAX), &[rate, square])?;
            let step = muon::step(graph, learned, direction, rate, adam.decay, &mut stages)?;
            let moved = sum(graph, &[parameters, step])?;
            graph.assign(parameters, Excerpt::all(flat), &[moved])?;
        }
        Ok(Self { states, report, schedule, muon_rate, stages })
    }

    /// Takes step number `step`, from 1, with the `stages` that give its gradient.
    pub fn run(&self, executor: &mut dyn Executor, stages: &[Stage], rate: f32, step: u64) -> Result<()> {
        self.muon_rate.map_or(Ok(()), |input| executor.write(input, Samples::F32(&[rate])))?;
        let adam_rate = if self.muon_rate.is_some() { 1.0 } else { rate };
        executor.write(self.schedule, Samples::F32(&Adam::schedule(adam_rate, step)))?;
        stages.iter().chain(&self.stages).try_for_each(|&stage| executor.run(stage))
    }
}
