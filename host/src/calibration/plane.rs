//! Small one-channel images.

use std::ops::Index;

use evsharp_core::Size;

/// Values row by row, indexed by their place in that order.
pub(super) struct Plane {
    pub size: Size,
    pub values: Vec<f32>,
}

impl Plane {
    pub fn from_fn(size: Size, value: impl Fn(usize) -> f32) -> Self {
        Self { size, values: (0..size.area()).map(value).collect() }
    }

    /// The means of an image over the pixels of another grid that covers the same view.
    pub fn pooled(from: Size, to: Size, value: impl Fn(usize) -> f32) -> Self {
        if from == to {
            return Self::from_fn(to, value);
        }
        let columns: Vec<_> = (0..to.width).map(|x| overlaps(from.width, to.width, x).collect::<Vec<_>>()).collect();
        let mut values = Vec::with_capacity(to.area());
        let mut row = vec![0.0; from.width];
        for y in 0..to.height {
            row.fill(0.0);
            for (source, share) in overlaps(from.height, to.height, y) {
                for (x, sum) in row.iter_mut().enumerate() {
                    *sum += share * value(source * from.width + x);
                }
            }
            values.extend(columns.iter().map(|taps| taps.iter().map(|&(x, share)| share * row[x]).sum::<f32>()));
        }
        Self { size: to, values }
    }

    /// Smooths both axes by 1, 2, 1.
    pub fn smoothed(self) -> Self {
        let Size { width, height } = self.size;
        let row = |y: usize| &self.values[y * width..][..width];
        let mut values = Vec::with_capacity(self.values.len());
        let mut sums = Vec::new();
        for y in 0..height {
            let rows = row(y.saturating_sub(1)).iter().zip(row(y)).zip(row((y + 1).min(height - 1)));
            sums.clear();
            sums.extend(rows.map(|((above, middle), below)| above + 2.0 * middle + below));
            sums.insert(0, sums[0]);
            sums.push(sums[width]);
            values.extend(sums.windows(3).map(|sums| (sums[0] + 2.0 * sums[1] + sums[2]) / 16.0));
        }
        Self { size: self.size, values }
    }

    /// The `length` values from the place `first`.
    pub fn row_of(&self, first: usize, length: usize) -> &[f32] {
        &self.values[first..][..length]
    }

    /// The slopes across and down, at a pixel that is not on the border.
    pub fn gradient(&self, at: usize) -> [f32; 2] {
        [1, self.size.width].map(|step| 0.5 * (self[at + step] - self[at - step]))
    }
}

impl Index<usize> for Plane {
    type Output = f32;

    fn index(&self, at: usize) -> &f32 {
        &self.values[at]
    }
}

/// Along one axis, the inputs under `output` and the share of it that each covers.
fn overlaps(inputs: usize, outputs: usize, output: usize) -> impl Iterator<Item = (usize, f32)> {
    let (start, end) = (output * inputs, (output + 1) * inputs);
    (start / outputs..end.div_ceil(outputs))
        .map(move |input| (input, (end.min((input + 1) * outputs) - start.max(input * outputs)) as f32 / inputs as f32))
}
