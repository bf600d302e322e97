use evsharp_core::ops::{Implicit, Scale};

use super::{Array, Ball, Context, Layer, Rounding, ball::UNIT, indices};

/// The MLP runs whole at all four corners, and the blend comes last. A kernel may blend before the last layer, which
/// is linear, so the bound is that of whichever order rounds more. In 16 bits the order decides what is rounded, and it
/// must blend first.
pub fn implicit(context: Context<'_>, op: &Implicit, coarse: &Array, fine: &Array) -> Array {
    let sampler = Sampler::new(context, op, coarse, fine);
    let last = sampler.layers.last().expect("the op has a layer");
    let mut result = Array { shape: fine.shape, values: Vec::new() };
    for pixel in indices(fine.shape.with_channels(1)) {
        let corners = sampler.corners(pixel);
        let defined = blend(&corners, |corner| last.linear(corner.hidden()));
        let blended_first = last.linear(&blend(&corners, |corner| corner.hidden().to_vec()));
        let either = |(a, b): (&Ball, &Ball)| {
            if context.rounding.is_single() { Ball { value: a.value, error: a.error.max(b.error) } } else { *b }
        };
        result.values.extend(defined.iter().zip(&blended_first).map(either));
    }
    result
}

pub struct Sampler<'a> {
    op: &'a Implicit,
    coarse: Array,
    fine: Array,
    /// It is always f32.
    geometry: Layer,
    pub layers: Vec<Layer>,
}

pub struct Corner {
    /// The rows and columns that it reads.
    pub coarse: [usize; 2],
    pub fine: [usize; 2],
    pub geometry: [Ball; 4],
    /// The input of each layer.
    pub activations: Vec<Vec<Ball>>,
    pub weight: Ball,
}

impl Corner {
    /// The input of the last layer.
    pub fn hidden(&self) -> &[Ball] {
        self.activations.last().expect("the op has a layer")
    }
}

pub fn blend(corners: &[Corner; 4], values: impl Fn(&Corner) -> Vec<Ball>) -> Vec<Ball> {
    let values = corners.each_ref().map(values);
    (0..values[0].len())
        .map(|c| Ball::dot(values.iter().zip(corners).map(|(x, corner)| (x[c], corner.weight))))
        .collect()
}

impl<'a> Sampler<'a> {
    pub fn new(context: Context<'_>, op: &'a Implicit, coarse: &Array, fine: &Array) -> Self {
        let geometry = context.with(Rounding::SUMS).layer(&op.geometry);
        let layers = op.layers.iter().map(|layer| context.layer(layer)).collect();
        Self { op, coarse: context.features(coarse), fine: context.features(fine), geometry, layers }
    }

    pub fn corners(&self, [n, y, x, _]: [usize; 4]) -> [Corner; 4] {
        let Self { op, coarse, fine, .. } = self;
        let cell = |scale: Scale| Ball::rounded(2.0 * scale.coarse as f64 / scale.fine as f64, 1);
        let rectified = |x: Vec<Ball>| -> Vec<Ball> { x.iter().map(|ball| ball.through(|x| x.max(0.0), 0)).collect() };
        let rows = [-1, 1].map(|side| neighbour(op.rows, y, side, coarse.shape.height, fine.shape.height));
        let columns = [-1, 1].map(|side| neighbour(op.columns, x, side, coarse.shape.width, fine.shape.width));
        let area = |corner: usize| (rows[corner / 2].2 * columns[corner % 2].2).abs() + 1e-9;
        [0, 1, 2, 3].map(|corner| {
            let ((coarse_y, fine_y, dy), (coarse_x, fine_x, dx)) = (rows[corner / 2], columns[corner % 2]);
            let geometry = [Ball::rounded(dy, 1), Ball::rounded(dx, 1), cell(op.rows), cell(op.columns)];
            let features = coarse.pixel(n, coarse_y, coarse_x).iter().zip(fine.pixel(n, fine_y, fine_x));
            let first =
                self.geometry.linear(&geometry).into_iter().zip(features).map(|(g, (&a, &b))| Ball::sum([g, a, b]));
            let mut activations = vec![rectified(first.collect())];
            for (index, layer) in self.layers[..self.layers.len() - 1].iter().enumerate() {
                activations.push(rectified(layer.linear(&activations[index])));
            }
            // Besides its own roundings, a weight may be dropped if it is below f32's resolution at 1.
            let share = area(3 - corner) / (0..4).map(area).sum::<f64>();
            let weight = Ball { value: share, error: UNIT * (12.0 * share + 0.25) };
            let [coarse, fine] = [[coarse_y, coarse_x], [fine_y, fine_x]].map(|place| place.map(|at| at as usize));
            Corner { coarse, fine, geometry, activations, weight }
        })
    }
}

/// The coarse index, the fine index and the offset.
fn neighbour(scale: Scale, i: usize, side: i64, coarse_length: usize, fine_length: usize) -> (i64, i64, f64) {
    let (n, m, i) = (scale.fine as i64, scale.coarse as i64, i as i64);
    let j = ((2 * i + 1) * m + side * n).div_euclid(2 * n).clamp(0, coarse_length as i64 - 1);
    let k = ((2 * i + 1) * m + side * n).div_euclid(2 * m).clamp(0, fine_length as i64 - 1);
    (j, k, ((2 * i + 1) * m - (2 * j + 1) * n) as f64 / n as f64)
}
