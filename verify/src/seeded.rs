//! Weights, images and events that follow from a seed, so that cases need no large files.

use evsharp_core::{Event, Graph, Parameter, Parameters, Size, ops::Filter};

/// Values in [0, 1) that are exact in f32: the top 24 bits of SplitMix64, started at `(seed << 32) + crc32(name)`.
pub fn uniform(seed: u64, name: &str) -> impl Iterator<Item = f64> + use<> {
    let state = (seed << 32) + u64::from(crc32fast::hash(name.as_bytes()));
    (1_u64..).map(move |step| {
        let z = state.wrapping_add(step.wrapping_mul(0x9E37_79B9_7F4A_7C15));
        let z = (z ^ (z >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let z = (z ^ (z >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
        ((z ^ (z >> 31)) >> 40) as f64 / f64::from(1 << 24)
    })
}

/// Every parameter of `graph`: weights within `sqrt(6 / fan in)` of zero, and biases within 0.1.
pub fn parameters(seed: u64, graph: &Graph) -> Parameters {
    let tensor = |(name, shape): (String, &[usize])| {
        let bound = if shape.len() > 1 { (6.0 / shape[1..].iter().product::<usize>() as f64).sqrt() } else { 0.1 };
        let values = uniform(seed, &name).take(shape.iter().product()).map(|u| ((2.0 * u - 1.0) * bound) as f32);
        (name, Parameter { shape: shape.to_vec(), values: values.collect() })
    };
    graph.filters().flat_map(Filter::tensors).map(tensor).collect()
}

/// 8-bit pixels, drawn plane by plane and given row by row with each pixel's channels together.
pub fn image(seed: u64, name: &str, size: Size, channels: usize) -> Vec<u8> {
    let planes: Vec<u8> = uniform(seed, name).take(size.area() * channels).map(|u| (256.0 * u) as u8).collect();
    interleave(&planes, channels)
}

/// From C x H x W to H x W x C.
pub fn interleave<T: Copy>(planes: &[T], channels: usize) -> Vec<T> {
    (0..planes.len()).map(|at| planes[at % channels * (planes.len() / channels) + at / channels]).collect()
}

/// Events spread evenly over a sensor and over the times from 0 to `duration`, sorted by time.
pub fn events(seed: u64, count: usize, sensor: Size, duration: i64) -> Vec<Event> {
    let column = |name, limit: f64| uniform(seed, name).map(move |u| (u * limit) as i64);
    let places = column("x", sensor.width as f64).zip(column("y", sensor.height as f64));
    let rows = column("t", duration as f64).zip(places).zip(column("p", 2.0)).take(count);
    let mut events: Vec<_> =
        rows.map(|((t, (x, y)), p)| Event { t, x: x as u16, y: y as u16, brighter: p == 1 }).collect();
    events.sort_by_key(|event| event.t);
    events
}
