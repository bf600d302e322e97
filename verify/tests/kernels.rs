//! Every CPU kernel against its reference, on every instruction set and with every algorithm.

use evsharp_core::{
    Graph, Shape, Size, Span,
    cpu::Algorithm,
    ops::{Conv, Eger, Filter, Implicit, Op, Scale, Source},
};
use evsharp_cuda::Precision;
use evsharp_verify::{Case, Exposure, Subject, Values, cases, check, check_property, seeded};
use proptest::{
    strategy::{Strategy, ValueTree},
    test_runner::TestRunner,
};

macro_rules! kernels {
    ($precision:ident; $($op:ident: $count:literal cases with $algorithms:expr;)*) => {$(
        #[test]
        fn $op() {
            let subjects = Subject::cpus_at(Precision::$precision, &$algorithms);
            if let Err(report) = check_property(&subjects, cases::$op(), $count) {
                panic!("{report}");
            }
        }
    )*};
}

kernels! {
    F32;
    adam: 64 cases with [Algorithm::Direct];
    conv_gradient: 32 cases with Algorithm::ALL;
    deform_gradient: 48 cases with [Algorithm::Direct];
    excerpt: 128 cases with [Algorithm::Direct];
    implicit_gradient: 48 cases with [Algorithm::Direct];
    learned: 32 cases with [Algorithm::Direct];
    reduce: 64 cases with [Algorithm::Direct];
    transposed: 48 cases with Algorithm::ALL;
    conv: 128 cases with Algorithm::ALL;
    deform: 96 cases with Algorithm::ALL;
    edi: 128 cases with [Algorithm::Direct];
    eger: 128 cases with [Algorithm::Direct];
    implicit: 128 cases with [Algorithm::Direct];
    map: 128 cases with [Algorithm::Direct];
    mix: 64 cases with [Algorithm::Direct];
    resample: 128 cases with [Algorithm::Direct];
    sparse_conv: 96 cases with [Algorithm::Direct];
}

/// These have nothing to run on a processor without bf16.
mod bf16 {
    use super::*;

    kernels! {
        Bf16;
        conv_gradient: 24 cases with [Algorithm::Direct];
        deform_gradient: 16 cases with [Algorithm::Direct];
        implicit_gradient: 16 cases with [Algorithm::Direct];
        conv: 48 cases with [Algorithm::Direct];
        deform: 24 cases with [Algorithm::Direct, Algorithm::Winograd10];
        implicit: 32 cases with [Algorithm::Direct];
        sparse_conv: 24 cases with [Algorithm::Direct];
    }
}

/// Windows decide which taps read a patch and which the image, and the number of threads decides the windows.
#[test]
fn deform_gives_the_same_bits_in_any_windows() {
    let mut runner = TestRunner::deterministic();
    for _ in 0..48 {
        let case = cases::deform().new_tree(&mut runner).unwrap().current();
        for subjects in
            [Precision::F32, Precision::Bf16].map(|precision| Subject::cpus_at(precision, &[Algorithm::Direct]))
        {
            if let [whole, .., small] = &subjects[..] {
                assert!(case.run(&*whole.backend).unwrap() == case.run(&*small.backend).unwrap(), "{case:?}");
            }
        }
    }
}

/// The CPU keeps only 15 bits of an event's column.
#[test]
fn events_on_the_widest_sensor() {
    let (mut graph, sensor, span) = (Graph::new(), Size::new(Graph::MAX_SIDE, 1), Span::new(0, 100));
    let eger = Eger { stream: graph.stream(1, sensor).unwrap(), bins: 1 };
    let conv = Conv { source: Source::Eger(eger), ..Conv::new(Filter::square("layer", 6, 1, 3)) };
    for op in [Op::from(eger), conv.into()] {
        let output = graph.apply(op, &[]).unwrap();
        graph.keep(output);
    }
    let exposure = Exposure { events: seeded::events(1, 20_000, sensor, span.end), span, target: Span::at(40) };
    let case = Case { exposures: vec![vec![exposure]], ..Case::seeded(graph, 0, Values::Integers) };
    check(&Subject::cpus(&[Algorithm::Direct]), &case).unwrap();
}

/// Every corner gives exactly 1 * 1 - 1 = 0. A blend before that layer rounds, and its bound must allow for it.
#[test]
fn implicit_with_a_last_layer_that_cancels() {
    let mut graph = Graph::new();
    let inputs = [Size::new(3, 64), Size::new(7, 15)].map(|size| graph.input(Shape::new(1, size, 1)).unwrap());
    let (geometry, layers) = (Filter::linear("geometry", 4, 1), vec![Filter::linear("last", 1, 1)]);
    let op = Implicit { geometry, layers, rows: Scale { fine: 15, coarse: 64 }, columns: Scale { fine: 7, coarse: 3 } };
    let output = graph.apply(op, &inputs).unwrap();
    graph.keep(output);

    let mut case = Case::seeded(graph, 0, Values::Integers);
    case.inputs.values_mut().for_each(|values| values.fill(0.0));
    for (name, value) in [("geometry.weight", 0.0), ("geometry.bias", 1.0), ("last.weight", 1.0), ("last.bias", -1.0)] {
        case.parameters.get_mut(name).unwrap().values.fill(value);
    }
    check(&Subject::cpus(&[Algorithm::Direct]), &case).unwrap();
}
