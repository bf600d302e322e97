//! One frame beside its events and what each method makes of them, as a picture and as an animation.

use std::path::Path;

use anyhow::Result;
use evsharp::{Deblurrer, Event, Size, Span};
use evsharp_io::Image;
use evsharp_train::{
    metrics::{Planes, Scores},
    sheet::{self, Tile},
};

const ANIMATION_FRAMES: u32 = 17;
/// The animation shows the events of this part of the exposure around each instant.
const EVENT_WINDOWS: u64 = 8;
/// Narrower frames are enlarged, so that the labels fit.
const NARROWEST: usize = 160;
/// An animation of wider frames is shrunk, to keep it to a few megabytes.
const WIDEST_ANIMATION: usize = 640;

pub struct Comparison<'a> {
    pub frame: &'a Image,
    pub exposure: Span,
    pub sensor: Size,
    /// Those of the exposure, sorted by time.
    pub events: &'a [Event],
    /// The true frame of an instant.
    pub truth: Option<&'a dyn Fn(i64) -> Vec<f32>>,
}

impl Comparison<'_> {
    /// Writes the picture of `position` in the exposure, and the animation of all of it, for EDI and SAN.
    ///
    /// With a truth, it gives the picture's PSNRs: blurry, EDI and SAN.
    pub fn write(
        &self,
        mut methods: [Deblurrer; 2],
        position: f64,
        picture: &Path,
        animation: &Path,
    ) -> Result<Vec<f64>> {
        let (size, blurry) = (self.frame.size, self.frame.to_floats());
        let [edi, san] = methods.each_mut().map(|method| method.expose(&blurry, self.exposure, self.events));
        let mut shots = [edi?, san?];
        let mut tiles = |time: i64, events: &[Event]| -> Result<Vec<Tile>> {
            let tile = |label: &str, values| Tile { label: label.into(), values };
            let mut tiles = vec![tile("Blurry", blurry.clone()), tile("Events", self.draw_events(events))];
            for (label, shot) in ["EDI", "SAN"].into_iter().zip(&mut shots) {
                let mut latent = vec![0.0; blurry.len()];
                shot.render(Span::at(time), &mut latent)?;
                tiles.push(tile(label, latent));
            }
            Ok(tiles.into_iter().chain(self.truth.map(|truth| tile("Truth", truth(time)))).collect())
        };

        let (mut still, mut scores) = (tiles(self.exposure.time_at(position), self.events)?, Vec::new());
        if let [blurry, _, edi, san, truth] = &mut still[..] {
            let planes = |tile: &Tile| Planes::truncated(size, self.frame.colour, &tile.values);
            for tile in [blurry, edi, san] {
                let psnr = Scores::new(&planes(tile), &planes(truth))?.psnr;
                tile.label = format!("{}, {psnr:.1} dB", tile.label);
                scores.push(psnr);
            }
        }
        lay_out(still, size, usize::MAX).write_png(picture)?;

        let reach = (self.exposure.duration() / EVENT_WINDOWS / 2) as i64;
        let frame = |index| {
            let time = self.exposure.time_at(f64::from(index) / f64::from(ANIMATION_FRAMES - 1));
            let near = Span::new(time.saturating_sub(reach), time.saturating_add(reach + 1));
            Ok(lay_out(tiles(time, near.select(self.events))?, size, WIDEST_ANIMATION))
        };
        evsharp_io::write_animation(animation, &(0..ANIMATION_FRAMES).map(frame).collect::<Result<Vec<_>>>()?)?;
        Ok(scores)
    }

    /// On white: red for brighter and blue for darker, deeper with each event. It has the frame's size.
    fn draw_events(&self, events: &[Event]) -> Vec<f32> {
        let mut pixels = vec![[1.0; 3]; self.sensor.area()];
        for event in events {
            let ink = if event.brighter { [0.97, 0.7, 0.65] } else { [0.65, 0.78, 0.97] };
            let pixel = &mut pixels[usize::from(event.y) * self.sensor.width + usize::from(event.x)];
            *pixel = [0, 1, 2].map(|channel| pixel[channel] * ink[channel]);
        }
        resized(pixels.as_flattened(), self.sensor, self.frame.size)
    }
}

/// Five tiles make a row, and four a square.
fn lay_out(mut tiles: Vec<Tile>, size: Size, widest: usize) -> Image {
    let up = NARROWEST.div_ceil(size.width.max(size.height / 4));
    let down = (up * size.width.max(size.height)).div_ceil(widest);
    let shown = Size::new((size.width * up).div_ceil(down), (size.height * up).div_ceil(down));
    tiles.iter_mut().for_each(|tile| tile.values = resized(&tile.values, size, shown));
    sheet::draw(&tiles, shown, if tiles.len() == 4 { 2 } else { tiles.len() })
}

/// Each new pixel is the mean of those that start within it, or else the one that it lies in. Pixels stay crisp.
fn resized(values: &[f32], from: Size, to: Size) -> Vec<f32> {
    let channels = values.len() / from.area();
    let under = |at: usize, from: usize, to: usize| at * from / to..((at + 1) * from / to).max(at * from / to + 1);
    let value = |at: usize| {
        let (x, y, channel) = (at / channels % to.width, at / channels / to.width, at % channels);
        let (columns, rows) = (under(x, from.width, to.width), under(y, from.height, to.height));
        let row = |y| columns.clone().map(|x| values[(y * from.width + x) * channels + channel]).sum::<f32>();
        rows.clone().map(row).sum::<f32>() / (columns.len() * rows.len()) as f32
    };
    if from == to { values.to_vec() } else { (0..to.area() * channels).map(value).collect() }
}
