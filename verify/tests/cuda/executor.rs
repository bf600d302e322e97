//! What the back end does around its kernels: transfers, room for events, and refusals.

use std::sync::Arc;

use evsharp::{Config, Deblurrer, Method};
use evsharp_core::{
    Backend, Colour, Error, Event, Executor, Graph, Parameters, Shape, Size, Span, Stage, Stream, Tensor,
    cpu::Cpu,
    ops::{Conv, Deform, Eger, Filter, Implicit, Scale, Unary},
};
use evsharp_cuda::{Cuda, Precision, driver::Gpu};
use evsharp_verify::{Case, Values, interpreter::Interpreter, seeded};

use crate::{
    cuda,
    spy::{Asked, Spy},
};

const SIZE: Size = Size::new(37, 11);
const EXPOSURE: Span = Span::new(0, 1000);

/// The same graph on the interpreter and on the CPU.
fn both(graph: &Graph) -> [Box<dyn Executor>; 2] {
    [&cuda(Precision::F16) as &dyn Backend, &Cpu::new()]
        .map(|backend| backend.compile(graph, &Parameters::new()).unwrap())
}

#[test]
fn every_depth_converts_as_on_the_cpu() {
    let mut graph = Graph::new();
    let x = graph.input(Shape::new(1, Size::new(257, 85), 3)).unwrap();
    let words = Vec::from_iter(0..u16::MAX);
    let bytes = Vec::from_iter(words.iter().map(|&word| word as u8));
    let floats = Vec::from_iter(words.iter().map(|&word| (f32::from(word) - 9.0) / 510.0));
    let [found, expected] = both(&graph).map(|mut executor| {
        [(&bytes).into(), (&words).into(), (&floats).into()].map(|values| {
            let mut read = (bytes.clone(), words.clone(), floats.clone());
            executor.write(x, values).unwrap();
            executor.read(x, (&mut read.0).into()).unwrap();
            executor.read(x, (&mut read.1).into()).unwrap();
            executor.read(x, (&mut read.2).into()).unwrap();
            read
        })
    });
    assert!(found == expected && found[0].0 == bytes && found[1].1 == words);
}

#[test]
fn a_nan_survives_each_layer_and_fails_the_read() {
    let mut graph = Graph::new();
    let mut x = graph.input(Shape::new(1, SIZE, 2)).unwrap();
    for layer in ["first", "second"] {
        let conv = Conv { activation: Some(Unary::Relu), ..Conv::new(Filter::square(layer, 2, 2, 3)) };
        x = graph.apply(conv, &[x]).unwrap();
    }
    graph.keep(x);
    let mut case = Case::seeded(graph, 1, Values::Real);
    case.inputs.values_mut().for_each(|values| values[100] = f32::NAN);
    let turing = Cuda::new(Arc::new(Interpreter::turing()), Precision::F16).unwrap();
    for backend in Precision::ALL.map(cuda).into_iter().chain([turing]) {
        assert_eq!(case.run(&backend), Err(Error::NotFinite));
    }
}

/// One pixel moves by 1000.25, which neither 16-bit type can hold.
#[test]
fn offsets_and_the_head_stay_in_f32() {
    let mut graph = Graph::new();
    let x = graph.input(Shape::new(1, Size::new(1002, 1), 1)).unwrap();
    let field = graph.apply(Conv::new(Filter::linear("field", 1, 3)), &[x]).unwrap();
    let moved = graph.apply(Deform::new(Filter::linear("deform", 1, 1)), &[x, field]).unwrap();
    let head = graph.apply(Conv::new(Filter::linear("head", 1, 1)), &[moved]).unwrap();
    let output = graph.apply(Unary::Relu, &[head]).unwrap();
    graph.keep(output);

    let mut case = Case::seeded(graph, 0, Values::Integers);
    case.inputs.insert(x, [vec![0.0; 1001], vec![8.0]].concat());
    let layers = [
        ("field", &[0.0; 3][..], &[0.0, 1000.25, 0.0][..]),
        ("deform", &[1.0], &[0.0]),
        ("head", &[1.0], &[0.5_f32.powi(13)]),
    ];
    for (layer, weight, bias) in layers {
        case.parameters.get_mut(&format!("{layer}.weight")).unwrap().values = weight.to_vec();
        case.parameters.get_mut(&format!("{layer}.bias")).unwrap().values = bias.to_vec();
    }
    for precision in Precision::ALL {
        assert_eq!(case.run(&cuda(precision)).unwrap()[0][0], 1.0 + 0.5_f32.powi(13), "{precision}");
    }
}

fn counting_graph() -> (Graph, Stream, Tensor) {
    let mut graph = Graph::new();
    let stream = graph.stream(2, SIZE).unwrap();
    let counts = graph.apply(Eger { stream, bins: 2 }, &[]).unwrap();
    graph.keep(counts);
    (graph, stream, counts)
}

#[test]
fn events_outlast_growth_and_errors_as_on_the_cpu() {
    let (graph, stream, counts) = counting_graph();
    let [few, many] = [100, 5000].map(|count| seeded::events(count as u64, count, SIZE, 1100));
    let outside = [Event { t: 5, x: 37, y: 0, brighter: true }];
    let [found, expected] = both(&graph).map(|mut executor| {
        let mut log = Vec::new();
        let mut step = |act: &dyn Fn(&mut dyn Executor) -> Result<usize, Error>| {
            let (outcome, mut values) = (act(&mut *executor), vec![0.0_f32; graph.shape(counts).elements()]);
            executor.run(Stage::FIRST).and_then(|()| executor.read(counts, (&mut values).into())).unwrap();
            log.push((outcome, values));
        };
        step(&|_| Ok(0));
        step(&|executor| executor.write_events(stream, 0, &few, EXPOSURE));
        step(&|executor| executor.set_target(stream, 0, Span::new(200, 700)).map(|()| 0));
        step(&|executor| executor.write_events(stream, 1, &many, EXPOSURE));
        step(&|executor| executor.reserve_events(stream, 20_000).map(|()| 0));
        step(&|executor| executor.reserve_events(stream, usize::MAX).map(|()| 0).or(Ok(1)));
        step(&|executor| executor.set_target(stream, 1, Span::at(1001)).map(|()| 0));
        step(&|executor| executor.write_events(stream, 2, &few, EXPOSURE));
        step(&|executor| executor.write_events(stream, 1, &[&few[..], &outside].concat(), EXPOSURE));
        step(&|executor| executor.write_events(stream, 0, &few, Span::new(0, 1 << 48)));
        step(&|executor| executor.write_events(stream, 0, &many, EXPOSURE));
        step(&|executor| executor.share_events(stream, 0..2, &few, EXPOSURE));
        step(&|executor| executor.set_target(stream, 1, Span::at(300)).map(|()| 0));
        step(&|executor| executor.reserve_events(stream, 30_000).map(|()| 0));
        step(&|executor| executor.write_events(stream, 0, &many, EXPOSURE));
        log
    });
    for (index, (found, expected)) in found.iter().zip(&expected).enumerate() {
        assert!(found == expected, "step {index}: {:?} for {:?}", found.0, expected.0);
    }
    assert_eq!(found.iter().filter(|(outcome, _)| outcome.is_err()).count(), 4);
}

#[test]
fn shared_events_take_room_once() {
    let ((graph, stream, _), events) = (counting_graph(), seeded::events(1, 5000, SIZE, 1000));
    let [shared, apart] = [0..2, 0..1].map(|samples| {
        let [mut executor, _] = both(&graph);
        let before = executor.memory();
        executor.share_events(stream, samples, &events, EXPOSURE).unwrap();
        executor.memory() + 2 * 256 * 24 - before
    });
    assert_eq!([shared, apart], [10_000 * 24, 2 * 10_000 * 24]);
}

#[test]
fn a_frame_moves_only_its_own_bytes_and_the_next_target_starts_before_the_wait() {
    use Asked::*;
    let (spy, config) = (Spy::new(|_| {}), Config::new(SIZE, SIZE).colour(Colour::Grey));
    let mut deblurrer = Deblurrer::on_gpu(Method::Edi { threshold: 0.3 }, config, spy.clone()).unwrap();
    let (frame, events) = (vec![100_u8; SIZE.area()], seeded::events(1, 900, SIZE, 1000));
    spy.take();

    let mut shot = deblurrer.expose(&frame, EXPOSURE, &events).unwrap();
    let asked = Vec::from_iter(spy.take().into_iter().filter(|&asked| asked != Wait));
    assert_eq!(asked, [Upload(frame.len()), Replay, Upload(12 * 900), Upload(32), Replay, Replay]);

    let (mut ahead, mut plain) = ([frame.clone(), frame.clone()], [frame.clone(), frame.clone()]);
    shot.render_before(Span::at(100), Some(Span::at(900)), &mut ahead[0]).unwrap();
    assert!(spy.take().ends_with(&[Download(128 + frame.len()), Replay, Wait]));
    shot.render_before(Span::at(900), Some(Span::at(500)), &mut ahead[1]).unwrap();
    assert_eq!(spy.take(), [Wait, Upload(32), Replay, Download(128 + frame.len()), Replay, Wait]);

    // Neither a target other than the announced one, nor a bad announcement, does any harm.
    shot.render_before(Span::at(100), Some(Span::at(2000)), &mut plain[0]).unwrap();
    assert!(shot.render(Span::at(2000), &mut plain[1]).is_err());
    shot.render(Span::at(900), &mut plain[1]).unwrap();
    assert!(ahead == plain && ahead[0] != ahead[1]);
}

#[test]
fn what_a_gpu_lacks_is_named() {
    let gpu = |capability| {
        Arc::new(Interpreter::new(Gpu { name: "Old".into(), capability, multiprocessors: 1, shared_bytes: 64 << 10 }))
    };
    let refusal = |capability, precision| Cuda::new(gpu(capability), precision).err().unwrap();
    assert_eq!(
        refusal(70, Precision::F32).to_string(),
        "Old: evsharp needs compute capability 7.5 or later, but this device has compute capability 7.0"
    );
    assert!(refusal(75, Precision::Bf16).to_string().starts_with("Old: bf16 needs compute capability 8.0"));

    let refusal = |op: evsharp_core::ops::Op, inputs: &[Shape]| {
        let mut graph = Graph::new();
        let inputs = Vec::from_iter(inputs.iter().map(|&shape| graph.input(shape).unwrap()));
        graph.apply(op, &inputs).unwrap();
        Case::seeded(graph, 0, Values::Real).run(&Cuda::new(gpu(75), Precision::F16).unwrap()).unwrap_err().to_string()
    };
    let (pixel, scale) = (Shape::new(1, Size::new(1, 1), 1), Scale { fine: 1, coarse: 1 });
    let (geometry, layers) = (Filter::linear("geometry", 4, 129), vec![Filter::linear("last", 129, 129)]);
    let wide = Implicit { geometry, layers, rows: scale, columns: scale };
    assert!(
        refusal(wide.into(), &[pixel.with_channels(129); 2])
            .starts_with("Implicit with weights of shape [129, 4], [129, 129] on Old")
    );
    assert!(refusal(Conv::new(Filter::square("huge", 1, 1, 41)).into(), &[pixel]).contains("[1, 1, 41, 41]"));
    assert!(refusal(Unary::Relu.into(), &[Shape { batch: 65_536, ..pixel }]).contains("[65536, 1, 1, 1]"));
}
