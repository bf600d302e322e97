//! The event-based double integral (Pan et al., CVPR 2019), with the sensor's noise smoothed.

use evsharp_core::{
    Result, Shape, Size,
    ops::{Binary, Edi, Interval, Resample, Taps, Unary},
};

use crate::{Camera, Pipeline};

/// The largest log ratio that is believed. Unchecked, smoothing would spread a hot pixel into a blot.
const LOG_RATIO_LIMIT: f32 = 1.5;

/// The deviation of the smoothing, in sensor pixels. A coarse sensor has less detail to spare, and gets less.
fn sigma(camera: Camera) -> f64 {
    (camera.sensor.width as f64 / camera.frame.width as f64).clamp(0.5, 1.0)
}

/// The graph that deblurs one frame of `camera`. It has no parameters, and takes the contrast threshold as an input.
pub fn pipeline(camera: Camera) -> Result<Pipeline> {
    let (mut graph, frame, stream) = camera.inputs(1)?;
    let threshold = graph.input(Shape::new(1, Size::new(1, 1), 1))?;
    let blurry = graph.apply(Edi { stream, over: Interval::Exposure }, &[threshold])?;

    let render = graph.next_stage();
    let latent = graph.apply(Edi { stream, over: Interval::Target }, &[threshold])?;
    let mut x = graph.apply(Binary::Subtract, &[latent, blurry])?;
    x = graph.apply(Unary::Clamp(-LOG_RATIO_LIMIT, LOG_RATIO_LIMIT), &[x])?;
    let smoothing = |length, _| Taps::gaussian(length, sigma(camera));
    x = graph.apply(Resample::between(camera.sensor, camera.sensor, smoothing), &[x])?;
    if camera.sensor != camera.frame {
        let stretch = |from, to| Taps::cubic(from, to, from as f64 / to as f64);
        x = graph.apply(Resample::between(camera.sensor, camera.frame, stretch), &[x])?;
    }
    let ratio = graph.apply(Unary::Exp, &[x])?;
    Ok(Pipeline { threshold: Some(threshold), ..Pipeline::finish(graph, frame, stream, render, ratio)? })
}
