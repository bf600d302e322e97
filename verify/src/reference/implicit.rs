use evsharp_core::ops::{Implicit, Scale};

use super::{Array, Ball, Context, Layer, Rounding, ball::UNIT, indices};

/// The MLP runs whole at all four corners, and the blend comes last. A kernel may blend before the last layer, which
/// is linear, so the bound is that of whichever order rounds more. In 16 bits the order decides what is rounded, and it
/// must blend first. The geometry's layer is always f32.
pub fn implicit(context: Context<'_>, op: &Implicit, coarse: &Array, fine: &Array) -> Array {
    let (coarse, fine) = (context.operand(coarse), context.operand(fine));
    let geometry_layer = Context { rounding: Rounding::SUMS, ..context }.layer(&op.geometry);
    let layers: Vec<_> = op.layers.iter().map(|layer| context.layer(layer)).collect();
    let linear = |layer: &Layer, x: &[Ball]| -> Vec<Ball> {
        let x: Vec<_> = x.iter().map(|&ball| layer.rounding.stored(ball)).collect();
        (0..fine.shape.channels).map(|output| layer.output(output, [&x].iter())).collect()
    };
    let cell = |scale: Scale| Ball::rounded(2.0 * scale.coarse as f64 / scale.fine as f64, 1);
    let rectified = |x: Vec<Ball>| -> Vec<Ball> { x.iter().map(|ball| ball.through(|x| x.max(0.0), 0)).collect() };
    let (last, hidden_layers) = layers.split_last().expect("the op has a layer");
    let mut result = Array { shape: fine.shape, values: Vec::new() };
    for [n, y, x, _] in indices(fine.shape.with_channels(1)) {
        let corners = [(-1, -1), (-1, 1), (1, -1), (1, 1)].map(|(side_y, side_x)| {
            let (coarse_y, fine_y, dy) = neighbour(op.rows, y, side_y, coarse.shape.height, fine.shape.height);
            let (coarse_x, fine_x, dx) = neighbour(op.columns, x, side_x, coarse.shape.width, fine.shape.width);
            let geometry = [Ball::rounded(dy, 1), Ball::rounded(dx, 1), cell(op.rows), cell(op.columns)];
            let features = coarse.pixel(n, coarse_y, coarse_x).iter().zip(fine.pixel(n, fine_y, fine_x));
            let first =
                linear(&geometry_layer, &geometry).into_iter().zip(features).map(|(g, (&a, &b))| Ball::sum([g, a, b]));
            let hidden = hidden_layers.iter().fold(rectified(first.collect()), |x, layer| rectified(linear(layer, &x)));
            (hidden, (dy * dx).abs() + 1e-9)
        });
        let total: f64 = corners.iter().map(|(_, area)| area).sum();
        // Besides its own roundings, a weight may be dropped if it is below f32's resolution at 1.
        let weight = |area: f64| Ball { value: area / total, error: UNIT * (12.0 * area / total + 0.25) };
        let weights = corners.iter().rev().map(|(_, area)| weight(*area));
        let blend = |corners: [Vec<Ball>; 4]| -> Vec<Ball> {
            (0..fine.shape.channels).map(|c| Ball::dot(corners.iter().map(|x| x[c]).zip(weights.clone()))).collect()
        };
        let hidden = corners.clone().map(|(hidden, _)| hidden);
        let (defined, blended_first) = (blend(hidden.clone().map(|x| linear(last, &x))), linear(last, &blend(hidden)));
        let either = |(a, b): (&Ball, &Ball)| {
            if context.rounding.is_single() { Ball { value: a.value, error: a.error.max(b.error) } } else { *b }
        };
        result.values.extend(defined.iter().zip(&blended_first).map(either));
    }
    result
}

/// The coarse index, the fine index and the offset.
fn neighbour(scale: Scale, i: usize, side: i64, coarse_length: usize, fine_length: usize) -> (i64, i64, f64) {
    let (n, m, i) = (scale.fine as i64, scale.coarse as i64, i as i64);
    let j = ((2 * i + 1) * m + side * n).div_euclid(2 * n).clamp(0, coarse_length as i64 - 1);
    let k = ((2 * i + 1) * m + side * n).div_euclid(2 * m).clamp(0, fine_length as i64 - 1);
    (j, k, ((2 * i + 1) * m - (2 * j + 1) * n) as f64 / n as f64)
}
