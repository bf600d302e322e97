//! The sizes of all of a dataset's files, read before the first step so that none is a surprise.

use std::path::{Path, PathBuf};

use evsharp::Size;
use evsharp_io::SampleOutline;

use super::Geometry;
use crate::{Error, Result};

/// Two ratios are the same if they part by less than this many frame pixels across the largest crop.
const MOST_DRIFT: f64 = 0.25;

pub(super) struct Survey {
    /// What fits into every file, at the ratio that they state.
    pub geometry: Geometry,
    sensors: Vec<Size>,
}

impl Survey {
    /// Refuses a file that is damaged, is at another ratio than the first, or lacks sharp frames that are needed.
    pub fn of(paths: &[PathBuf], with_sharp: bool) -> Result<Self> {
        let outlines = paths.iter().map(|path| outline(path, with_sharp)).collect::<Result<Vec<_>>>()?;
        let least = |size: fn(&SampleOutline) -> Size| {
            let smaller = |a: Size, b: Size| Size::new(a.width.min(b.width), a.height.min(b.height));
            outlines.iter().map(size).fold(size(&outlines[0]), smaller)
        };
        let (frame, sensor) = (least(|outline| outline.frame), least(|outline| outline.sensor));
        let ratio = outlines[0].scale_factor;
        for (path, SampleOutline { scale_factor, .. }) in paths.iter().zip(&outlines) {
            if (scale_factor - ratio).abs() * sensor.width.max(sensor.height) as f64 >= MOST_DRIFT {
                let first = paths[0].display();
                return Err(Error::file(path, format!("its scale_factor is {scale_factor}, but {first} has {ratio}")));
            }
        }
        let sensors = outlines.iter().map(|outline| outline.sensor).collect();
        Ok(Self { geometry: Geometry { frame, sensor }.at_ratio(ratio), sensors })
    }

    /// Describes the files that hold less of a crop of `wanted` event pixels than others do.
    pub fn too_small(&self, paths: &[PathBuf], wanted: Size) -> Option<String> {
        let held = |sensor: &Size| {
            (sensor.width as f64 / wanted.width as f64).min(sensor.height as f64 / wanted.height as f64).min(1.0)
        };
        let most = self.sensors.iter().map(held).fold(0.0, f64::max);
        let small = Vec::from_iter(self.sensors.iter().zip(paths).filter(|(sensor, _)| held(sensor) < most));
        let (sensor, path) = small.iter().min_by(|a, b| held(a.0).total_cmp(&held(b.0)))?;
        let (count, all, path) = (small.len(), paths.len(), path.display());
        Some(format!("it is limited by {count} of the {all} samples, down to {path} with {sensor} event pixels"))
    }
}

fn outline(path: &Path, with_sharp: bool) -> Result<SampleOutline> {
    let outline = SampleOutline::read(path)?;
    if with_sharp && !outline.has_sharp {
        return Err(Error::file(path, "the supervised loss needs sharp_imgs, and it has none"));
    }
    Ok(outline)
}
