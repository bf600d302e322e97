//! SAN at the sizes that the GEM release refuses, and that the golden cases therefore lack.

use evsharp_core::{Colour, Size, Span, cpu::Cpu, passes};
use evsharp_models::{Camera, san::San};
use evsharp_verify::{
    Case, Exposure, Rounding,
    golden::{FORWARD_TOLERANCE, san_case},
    reference, relative_error, seeded,
};

fn case(frame: Size, sensor: Size) -> Case {
    let events = seeded::events(3, 3 * sensor.area(), sensor, 1000);
    let exposure = Exposure { events, span: Span::new(0, 1000), target: Span::at(400) };
    san_case(San::RELEASED, Camera { frame, colour: Colour::Rgb, sensor }, 3, exposure)
}

fn ratio(case: Case) -> Vec<f32> {
    Case { graph: passes::optimise(case.graph), ..case }.run(&Cpu::new().poisoned()).unwrap().remove(0)
}

#[test]
fn odd_and_tiny_sizes_match_the_references() {
    for [width, height, sensor_width, sensor_height] in [[1, 1, 1, 1], [21, 9, 7, 3], [17, 2, 5, 1], [3, 19, 6, 38]] {
        let case = case(Size::new(width, height), Size::new(sensor_width, sensor_height));
        let expected: Vec<_> =
            reference::evaluate(&case, Rounding::SUMS)[0].values.iter().map(|ball| ball.value as f32).collect();
        assert!(relative_error(&ratio(case), &expected) <= FORWARD_TOLERANCE, "{width}x{height}");
    }
}

/// If an odd size moved the events under the frame at any level, this would fail far from the cut.
#[test]
fn cutting_columns_off_changes_nothing_far_from_the_cut() {
    const HEIGHT: usize = 64;
    for (scale, narrow_width) in [(1, 745), (2, 746), (4, 1404)] {
        let wide_width = usize::next_multiple_of(narrow_width, 64);
        let camera = |width| (Size::new(width, HEIGHT), Size::new(width / scale, HEIGHT / scale));
        let columns = |values: &[f32], width: usize, kept: usize| -> Vec<f32> {
            values.chunks(3 * width).flat_map(|row| &row[..3 * kept]).copied().collect()
        };
        let [wide, mut narrow] = [wide_width, narrow_width].map(camera).map(|(frame, sensor)| case(frame, sensor));
        let frame = columns(wide.inputs.values().next().unwrap(), wide_width, narrow_width);
        narrow.inputs.values_mut().for_each(|values| values.clone_from(&frame));
        narrow.exposures.clone_from(&wide.exposures);
        narrow.exposures[0][0].events.retain(|event| usize::from(event.x) < narrow_width / scale);

        let kept = narrow_width / 2;
        let error =
            relative_error(&columns(&ratio(narrow), narrow_width, kept), &columns(&ratio(wide), wide_width, kept));
        assert!(error <= FORWARD_TOLERANCE, "off by {error:e} at ratio {scale}");
    }
}
