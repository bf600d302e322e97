//! The CPU's conv on events keeps its sums from one target to the next. That must not show.

use evsharp_core::{
    Backend, Executor, Graph, Size, Span, Stage,
    cpu::{Cpu, InstructionSet, Precision},
    ops::{Conv, Eger, Filter, Source},
};
use evsharp_verify::{Case, Exposure, Values, relative_error, seeded};

const EXPOSURE: Span = Span::new(0, 500);

fn case(sensor: Size, outputs: usize, events_per_pixel: usize, values: Values) -> Case {
    let mut graph = Graph::new();
    let source = Source::Eger(Eger { stream: graph.stream(1, sensor).unwrap(), bins: 4 });
    let output = graph.apply(Conv { source, ..Conv::new(Filter::square("layer", 24, outputs, 7)) }, &[]).unwrap();
    graph.keep(output);
    let events = seeded::events(1, events_per_pixel * sensor.area(), sensor, EXPOSURE.end);
    Case {
        exposures: vec![vec![Exposure { events, span: EXPOSURE, target: EXPOSURE }]],
        ..Case::seeded(graph, 1, values)
    }
}

fn render(case: &Case, executor: &mut dyn Executor, target: Span) -> Vec<f32> {
    let output = case.outputs().next().unwrap();
    let mut sums = vec![0.0; case.graph.shape(output).elements()];
    executor.set_target(case.graph.streams()[0], 0, target).unwrap();
    executor.run(Stage::FIRST).unwrap();
    executor.read(output, (&mut sums).into()).unwrap();
    sums
}

/// The largest error over `count` instants and spans in no order, against sums that were computed anew.
fn worst_error(case: &Case, cpu: &Cpu, count: usize) -> f64 {
    let [mut moving, mut fresh] = [(); 2].map(|()| cpu.compile(&case.graph, &case.parameters).unwrap());
    case.write_to(&mut *moving).unwrap();
    let times = Vec::from_iter(seeded::uniform(2, "targets").take(3 * count).map(|u| EXPOSURE.time_at(u)));
    let errors = times.as_chunks().0.iter().map(|&[a, b, kind]| {
        let target = if kind % 2 == 0 { Span::at(a) } else { Span::new(a.min(b), a.max(b)) };
        case.write_to(&mut *fresh).unwrap();
        relative_error(&render(case, &mut *moving, target), &render(case, &mut *fresh, target))
    });
    errors.fold(0.0, f64::max)
}

#[test]
fn integers_come_out_exactly() {
    for (sensor, outputs, events_per_pixel) in [(Size::new(70, 19), 16, 1), (Size::new(66, 5), 19, 40)] {
        let case = case(sensor, outputs, events_per_pixel, Values::Integers);
        for cpu in [Cpu::new(), Cpu::new().largest_window(Size::new(5, 3))] {
            assert_eq!(worst_error(&case, &cpu.poisoned(), 40), 0.0);
        }
    }
}

/// An output has 100 events. Each rounds it once in a fresh sum, and at most 33 times between two of those.
#[test]
fn rounding_does_not_pile_up() {
    let error = worst_error(&case(Size::new(9, 8), 16, 2, Values::Real), &Cpu::new(), 5000);
    println!("{error:e}");
    assert!(error <= f64::sqrt(34.0 * 100.0 / 12.0) * f64::from(f32::EPSILON), "{error:e}");
}

#[test]
fn in_bf16_there_is_no_rounding() {
    if InstructionSet::fastest().has(Precision::Bf16) {
        let case = case(Size::new(9, 8), 16, 100, Values::Real);
        assert_eq!(worst_error(&case, &Cpu::new().precision(Precision::Bf16), 100), 0.0);
    }
}
