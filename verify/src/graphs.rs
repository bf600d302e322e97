//! Random small graphs, for what no single op shows: passes, plans, layouts, stages and states.

use evsharp_core::{
    Graph, Result, Shape, Size, Span, Tensor,
    ops::{Binary, Conv, Deform, Eger, Filter, Resample, Taps, Unary},
};
use proptest::{collection::vec, prelude::*};

use crate::{Case, Exposure, Values, seeded};

const SHAPE: Shape = Shape::new(2, Size::new(7, 5), 6);

/// One step of a random program: what it does, and how far back its two operands lie.
pub type Step = (u8, usize, usize);

/// The case of a program. Every tensor has the same shape, so any can feed any op.
pub fn build(steps: &[Step], seed: u32) -> Result<Case> {
    let mut graph = Graph::new();
    let stream = graph.stream(SHAPE.batch, SHAPE.size())?;
    let state = graph.state(SHAPE)?;
    let mut tensors = vec![graph.input(SHAPE)?, state];
    for (index, &(kind, first, second)) in steps.iter().enumerate() {
        let back = |distance: usize| -> Tensor { tensors[tensors.len().saturating_sub(1 + distance)] };
        let (a, b) = (back(first), back(second));
        let filter = |name, outputs| Filter::square(format!("{name}{index}"), SHAPE.channels, outputs, 3);
        tensors.push(match kind {
            0..=3 => graph.apply(Conv::new(filter("conv", SHAPE.channels)), &[a])?,
            4 | 5 => graph.apply(Unary::Relu, &[a])?,
            6 => graph.apply(Unary::Softplus, &[a])?,
            7 | 8 => graph.apply(Binary::Add, &[a, b])?,
            9 => graph.apply(Binary::Subtract, &[a, b])?,
            10 => graph.apply(Resample::between(SHAPE.size(), SHAPE.size(), |n, _| Taps::cubic(n, n, 0.5)), &[a])?,
            11 => graph.apply(Eger { stream, bins: 1 }, &[])?,
            12 => {
                let field = graph.apply(Conv::new(filter("field", 27)), &[b])?;
                graph.apply(Deform::new(filter("deform", SHAPE.channels)), &[a, field])?
            }
            13 => {
                graph.next_stage();
                continue;
            }
            14 | 15 if a != state => {
                graph.assign(state, Unary::Clamp(-1.0, 1.0), &[a])?;
                state
            }
            _ => {
                graph.keep(a);
                continue;
            }
        });
    }
    let last = graph.apply(Binary::Subtract, &[tensors[tensors.len() - 1], tensors[0]])?;
    graph.keep(last);
    let events = seeded::events(seed.into(), 100, SHAPE.size(), 100);
    let exposure = Exposure { events, span: Span::new(0, 100), target: Span::new(30, 60) };
    Ok(Case { exposures: vec![vec![exposure; SHAPE.batch]], ..Case::seeded(graph, seed, Values::Real) })
}

/// Graphs of up to ten ops, before any pass.
pub fn random() -> impl Strategy<Value = Case> {
    let step = (0..17_u8, prop_oneof![3 => Just(0), 1 => 0..4_usize], 0..3_usize);
    (vec(step, 1..10), any::<u32>()).prop_map(|(steps, seed)| build(&steps, seed).expect("any tensor suits any op"))
}
