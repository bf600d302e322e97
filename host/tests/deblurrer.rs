//! The library as an embedder uses it.

mod seeded;

use approx::assert_abs_diff_eq;
use evsharp::{
    Capture, ChannelOrder, Colour, Config, Deblurrer, Device, Event, InstructionSet, Method, Precision, San, Size,
    Span, Weights,
};
use evsharp_verify::{
    relative_error,
    seeded::{events, image},
};

const FRAME: Size = Size::new(45, 30);
const SENSOR: Size = Size::new(18, 12);
const EXPOSURE: Span = Span::new(0, 1000);
const EDI: Method = Method::Edi { threshold: 0.5 };

fn config() -> Config {
    Config::new(FRAME, SENSOR).device(Device::Cpu).precision(Precision::F32)
}

/// Those that this processor has.
fn precisions() -> impl Iterator<Item = Precision> {
    [Precision::F32, Precision::Bf16]
        .into_iter()
        .filter(|&precision| config().precision(precision).cpu_precision().is_ok())
}

fn each_method_and_precision() -> impl Iterator<Item = (Method, Precision)> {
    precisions().flat_map(|precision| both_methods().map(|method| (method, precision)))
}

fn some_events() -> Vec<Event> {
    events(1, 1000, SENSOR, EXPOSURE.end)
}

/// Dim enough that few results are clamped.
fn some_frame(channels: usize) -> Vec<f32> {
    image(1, "blur", FRAME, channels).into_iter().map(|value| f32::from(value) / 4096.0).collect()
}

fn both_methods() -> [Method; 2] {
    [seeded::weights(ChannelOrder::Bgr, 16).into(), EDI]
}

fn render(method: impl Into<Method>, config: Config, frame: &[f32], events: &[Event], target: Span) -> Vec<f32> {
    let mut latent = vec![0.0; frame.len()];
    Deblurrer::new(method, config)
        .unwrap()
        .expose(frame, EXPOSURE, events)
        .unwrap()
        .render(target, &mut latent)
        .unwrap();
    latent
}

fn sharp(method: impl Into<Method>, colour: Colour, frame: &[f32]) -> Vec<f32> {
    render(method, config().colour(colour), frame, &some_events(), Span::at(300))
}

#[test]
fn edi_undoes_a_step_in_brightness() {
    let step = (0..SENSOR.area()).map(|at| Event { t: 250, x: (at % 18) as u16, y: (at / 18) as u16, brighter: true });
    let (step, before) = (Vec::from_iter(step), 0.3);
    let after = before * 0.5_f32.exp();
    let blurry = vec![0.25 * before + 0.75 * after; 3 * FRAME.area()];
    let targets =
        [(0, 0, before), (250, 250, before), (251, 251, after), (1000, 1000, after), (0, 500, (before + after) / 2.0)];
    for (start, end, expected) in targets {
        let latent = render(EDI, config(), &blurry, &step, Span::new(start, end));
        assert_abs_diff_eq!(latent[..], vec![expected; blurry.len()][..], epsilon = 1e-6);
    }
}

#[test]
fn a_hot_pixel_stays_local_and_finite() {
    let hot: Vec<_> = (0..50_000).map(|i| Event { t: i / 50, x: 2, y: 2, brighter: true }).collect();
    let latent = render(EDI, config().colour(Colour::Grey), &[0.5; FRAME.area()], &hot, Span::at(100));
    assert!(latent.iter().all(|&value| value > 0.1));
    assert!(latent[20 * FRAME.width..].iter().all(|&value| value == 0.5));
}

#[test]
fn any_number_of_threads_gives_the_same_bits() {
    let (frame, sensor) = (Size::new(300, 140), Size::new(200, 93));
    let blurry: Vec<f32> = image(2, "blur", frame, 3).into_iter().map(|value| f32::from(value) / 4096.0).collect();
    for (method, precision) in each_method_and_precision() {
        let [one, two, seven] = [1, 2, 7].map(|threads| {
            let config = Config::new(frame, sensor).device(Device::Cpu).precision(precision).threads(threads);
            render(method.clone(), config, &blurry, &events(2, 9000, sensor, 1000), Span::new(100, 400))
        });
        assert!(one != blurry && one == two && one == seven);
    }
}

#[test]
fn earlier_frames_leave_no_trace_and_earlier_targets_only_the_rounding_of_f32() {
    for (method, precision) in each_method_and_precision() {
        let (config, mut latent) = (config().precision(precision), some_frame(3));
        let expected = |time| render(method.clone(), config, &some_frame(3), &some_events(), Span::at(time));
        let mut deblurrer = Deblurrer::new(method.clone(), config.event_capacity(0)).unwrap();
        let mut other = deblurrer.expose(&image(5, "blur", FRAME, 3), Span::new(0, 90), &some_events()).unwrap();
        other.render(Span::at(80), &mut latent).unwrap();

        let mut shot = deblurrer.expose(&some_frame(3), EXPOSURE, &some_events()).unwrap();
        shot.render(Span::at(900), &mut latent).unwrap();
        assert_eq!(latent, expected(900));
        shot.render(Span::at(300), &mut latent).unwrap();
        let rounds = matches!((&method, precision), (Method::San(_), Precision::F32));
        assert!(relative_error(&latent, &expected(300)) <= if rounds { 1e-5 } else { 0.0 });
    }
}

#[test]
fn the_order_of_events_does_not_matter() {
    let reversed: Vec<_> = some_events().into_iter().rev().collect();
    for method in both_methods() {
        let latent = render(method.clone(), config(), &some_frame(3), &reversed, Span::at(300));
        assert_abs_diff_eq!(latent[..], sharp(method, Colour::Rgb, &some_frame(3))[..], epsilon = 1e-6);
    }
}

#[test]
fn without_events_the_frame_comes_back_unchanged() {
    let frame: Vec<u16> = (0..3 * FRAME.area()).map(|at| (at * 16 + 735) as u16).collect();
    let at_the_end = [Event { t: EXPOSURE.end, x: 0, y: 0, brighter: true }];
    for method in both_methods() {
        let mut deblurrer = Deblurrer::new(method, config()).unwrap();
        for (exposure, events) in [(EXPOSURE, &[][..]), (EXPOSURE, &at_the_end), (Span::at(EXPOSURE.end), &at_the_end)]
        {
            let (mut shot, mut latent) =
                (deblurrer.expose(&frame, exposure, events).unwrap(), vec![0_u16; frame.len()]);
            shot.render(Span::at(EXPOSURE.end), &mut latent).unwrap();
            assert_eq!((shot.event_count(), &latent), (0, &frame));
        }
    }
}

#[test]
fn integers_are_rounded() {
    let mut deblurrer = Deblurrer::new(EDI, Config::new(Size::new(1, 1), Size::new(1, 1))).unwrap();
    let mut latent = vec![0_u8; 3];
    let mut shot = deblurrer.expose(&vec![10.4_f32 / 255.0, 10.6 / 255.0, 1.0], EXPOSURE, &[]).unwrap();
    shot.render(Span::at(0), &mut latent).unwrap();
    assert_eq!(latent, [10, 11, 255]);
}

#[test]
fn bgr_weights_see_the_channels_reversed() {
    let reversed =
        |frame: &[f32]| -> Vec<f32> { frame.chunks(3).flat_map(|pixel| pixel.iter().rev()).copied().collect() };
    let as_bgr = sharp(seeded::weights(ChannelOrder::Bgr, 16), Colour::Rgb, &some_frame(3));
    let as_rgb = sharp(seeded::weights(ChannelOrder::Rgb, 16), Colour::Rgb, &reversed(&some_frame(3)));
    assert_eq!(as_bgr, reversed(&as_rgb));
}

#[test]
fn a_red_frame_stays_red() {
    for method in both_methods() {
        let latent = sharp(method, Colour::Rgb, &[0.5, 0.0, 0.0].repeat(FRAME.area()));
        assert!(latent.chunks(3).all(|pixel| pixel[0] > 0.0 && pixel[1..] == [0.0, 0.0]));
    }
}

#[test]
fn colour_weights_average_their_ratios_for_a_grey_frame() {
    let (weights, grey) = (seeded::weights(ChannelOrder::Bgr, 16), some_frame(1));
    let tripled: Vec<f32> = grey.iter().flat_map(|&value| [value; 3]).collect();
    let means: Vec<f32> =
        sharp(weights.clone(), Colour::Rgb, &tripled).chunks(3).map(|p| p.iter().sum::<f32>() / 3.0).collect();
    assert_abs_diff_eq!(sharp(weights, Colour::Grey, &grey)[..], means[..], epsilon = 1e-6);
}

#[test]
fn grey_weights_give_a_colour_frame_the_ratio_of_its_luma() {
    let (weights, colour) = (seeded::weights(ChannelOrder::Grey, 4), some_frame(3));
    let luma =
        |frame: &[f32]| -> Vec<f32> { frame.chunks(3).map(|p| 0.299 * p[0] + 0.587 * p[1] + 0.114 * p[2]).collect() };
    let expected = sharp(weights.clone(), Colour::Grey, &luma(&colour));
    assert_abs_diff_eq!(luma(&sharp(weights, Colour::Rgb, &colour))[..], expected[..], epsilon = 1e-5);
}

#[track_caller]
fn assert_refused<T>(result: evsharp::Result<T>, cause: &str) {
    let message = result.err().expect("it should be refused").to_string();
    assert!(message.contains(cause), "{message}");
}

#[test]
fn bad_configurations_are_refused() {
    assert_refused(Deblurrer::new(EDI, Config::new(Size::new(0, 4), SENSOR)), "empty or too large");
    assert_refused(Deblurrer::new(EDI, Config::new(FRAME, Size::new(usize::MAX, 2))), "empty or too large");
    assert_refused(Deblurrer::new(EDI, config().event_capacity(usize::MAX)), "memory");
    let portable = config().instruction_set(InstructionSet::Portable);
    assert_refused(Deblurrer::new(EDI, portable.precision(Precision::Bf16)), "lacks AVX-512 BF16");
    for threshold in [0.0, -0.2, f32::NAN, 20.0] {
        assert_refused(Deblurrer::new(Method::Edi { threshold }, config()), "contrast threshold");
    }
}

#[test]
fn bad_input_is_refused_and_does_no_harm() {
    let (frame, events) = (some_frame(3), some_events());
    let mut deblurrer = Deblurrer::new(EDI, config()).unwrap();
    assert_refused(deblurrer.expose(&some_frame(1), EXPOSURE, &events), "got 1350 values");
    assert_refused(deblurrer.expose(&vec![200.0_f32; frame.len()], EXPOSURE, &events), "between 0 and 1");
    assert_refused(deblurrer.expose(&vec![f32::NAN; frame.len()], EXPOSURE, &events), "NaN");
    assert_refused(deblurrer.expose(&frame, Span::new(5, 4), &events), "backwards");
    assert_refused(deblurrer.expose(&frame, Span::new(i64::MIN, i64::MAX), &events), "2^48");
    assert_refused(
        deblurrer.expose(&frame, EXPOSURE, &[Event { t: 1, x: 18, y: 0, brighter: true }]),
        "outside the 18x12",
    );

    let (mut shot, mut latent) = (deblurrer.expose(&frame, EXPOSURE, &events).unwrap(), frame.clone());
    for target in [Span::at(-1), Span::at(1001), Span::new(500, 400)] {
        assert_refused(shot.render(target, &mut latent), "not within the exposure");
    }
    assert_refused(shot.render(Span::at(300), &mut latent[1..]), "got 4049 values");
    shot.render(Span::at(300), &mut latent).unwrap();
    assert_eq!(latent, sharp(EDI, Colour::Rgb, &frame));
}

#[test]
fn a_network_that_overflows_gives_an_error_and_no_image() {
    let mut parameters = seeded::weights(ChannelOrder::Bgr, 16).parameters().clone();
    parameters.values_mut().flat_map(|parameter| &mut parameter.values).for_each(|value| *value *= 1e6);
    let mut deblurrer = Deblurrer::new(Weights::new(San::RELEASED, parameters).unwrap(), config()).unwrap();
    let mut shot = deblurrer.expose(&some_frame(3), EXPOSURE, &some_events()).unwrap();
    assert_refused(shot.render(Span::at(300), &mut some_frame(3)), "not finite");
}

#[test]
fn the_memory_figure_counts_the_room_for_events() {
    let [small, large] = [0, 1000].map(|room| Deblurrer::new(EDI, config().event_capacity(room)).unwrap().memory());
    assert_eq!(large - small, 8000);
}

#[test]
fn no_threshold_comes_from_unsorted_events_or_unscaled_floats() {
    let estimate = |frame: &[f32], events: &[Event]| {
        evsharp::estimate_threshold(
            FRAME,
            Colour::Grey,
            SENSOR,
            &[Capture { frame: frame.into(), exposure: EXPOSURE }],
            events,
        )
    };
    assert_refused(estimate(&some_frame(1), &Vec::from_iter(some_events().into_iter().rev())), "not sorted");
    assert_refused(estimate(&[200.0; FRAME.area()], &some_events()), "between 0 and 1");
}

/// Its tensors pass 2^31 bytes. The far corner must come out as it does in a frame that is only that corner.
/// Both sensors divide by 16, or SAN would stretch their coarse levels differently.
#[test]
#[ignore = "it takes 3 GB"]
fn the_far_corner_of_a_4k_frame_is_right() {
    const COMPARED: usize = 64;
    let (whole, corner) = (Size::new(3840, 2176), Size::new(768, 640));
    let sensor = |size: Size| Size::new(size.width / 4, size.height / 4);
    let (pixels, fired) = (image(1, "blur", corner, 3), events(1, 100_000, sensor(corner), EXPOSURE.end));
    for method in both_methods() {
        let [large, small] = [whole, corner].map(|size| {
            let (left, top) = (size.width - corner.width, size.height - corner.height);
            let mut frame = vec![0.0; 3 * size.area()];
            for (row, values) in frame.chunks_mut(3 * size.width).skip(top).zip(pixels.chunks(3 * corner.width)) {
                row[3 * left..].iter_mut().zip(values).for_each(|(to, &from)| *to = f32::from(from) / 4096.0);
            }
            let moved = |&event: &Event| Event { x: event.x + left as u16 / 4, y: event.y + top as u16 / 4, ..event };
            let config = Config::new(size, sensor(size)).device(Device::Cpu).precision(Precision::F32);
            let latent =
                render(method.clone(), config, &frame, &Vec::from_iter(fired.iter().map(moved)), Span::at(300));
            let rows = latent.chunks(3 * size.width).skip(size.height - COMPARED);
            Vec::from_iter(rows.flat_map(|row| &row[3 * (size.width - COMPARED)..]).copied())
        });
        assert_abs_diff_eq!(large[..], small[..], epsilon = 1e-4);
    }
}
