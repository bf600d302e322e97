//! The light on each pixel of the event sensor: the mean brightness of the part of the frame that it covers.

use evsharp_core::Size;

use super::canvas::{Canvas, luma};

pub(super) struct Optics {
    columns: Vec<Overlap>,
    rows: Vec<Overlap>,
    sensor: Size,
    brightness: Vec<f32>,
    /// The frame's columns at the sensor's rows.
    squeezed: Vec<f32>,
    light: Vec<f32>,
}

/// Along one axis, the share of a sensor pixel that one frame pixel fills.
struct Overlap {
    frame: usize,
    sensor: usize,
    share: f32,
}

fn overlaps(frame_side: usize, sensor_side: usize) -> Vec<Overlap> {
    // In units that make both grids whole: a sensor pixel is `frame_side` long, and a frame pixel `sensor_side`.
    let within = |sensor: usize| {
        let (start, end) = (sensor * frame_side, (sensor + 1) * frame_side);
        (start / sensor_side..end.div_ceil(sensor_side)).map(move |frame| {
            let length = end.min((frame + 1) * sensor_side) - start.max(frame * sensor_side);
            Overlap { frame, sensor, share: length as f32 / frame_side as f32 }
        })
    };
    (0..sensor_side).flat_map(within).collect()
}

impl Optics {
    pub fn new(frame: Size, sensor: Size) -> Self {
        Self {
            columns: overlaps(frame.width, sensor.width),
            rows: overlaps(frame.height, sensor.height),
            sensor,
            brightness: vec![0.0; frame.area()],
            squeezed: vec![0.0; frame.width * sensor.height],
            light: vec![0.0; sensor.area()],
        }
    }

    /// The light on the sensor, row by row.
    pub fn focus(&mut self, canvas: &Canvas) -> &[f32] {
        self.brightness.iter_mut().zip(&canvas.pixels).for_each(|(value, pixel)| *value = luma(*pixel));
        if canvas.size == self.sensor {
            return &self.brightness;
        }
        let width = canvas.size.width;
        self.squeezed.fill(0.0);
        for Overlap { frame, sensor, share } in &self.rows {
            let sums = self.squeezed[sensor * width..][..width].iter_mut();
            sums.zip(&self.brightness[frame * width..]).for_each(|(sum, value)| *sum += share * value);
        }
        self.light.fill(0.0);
        for (sums, row) in self.light.chunks_exact_mut(self.sensor.width).zip(self.squeezed.chunks_exact(width)) {
            self.columns.iter().for_each(|overlap| sums[overlap.sensor] += overlap.share * row[overlap.frame]);
        }
        &self.light
    }
}
