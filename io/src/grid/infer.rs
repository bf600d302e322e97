//! The sensor's size, where nothing states it.
//!
//! Events that stop short of the frame's far edges come from a coarser sensor, or from motion in one part of the
//! view. Where they stop suggests a grid, and the frames bear it out or contradict it. Whatever is concluded from
//! that is reported, and where it leaves a real choice the user is asked.

use evsharp_core::Size;

use super::{
    Extent,
    change::{CLEARLY, SLIGHTLY},
    same_aspect, scale,
};
use crate::error::Parsed;

pub(super) const ASPECTS_DIFFER: &str =
    "their aspect ratios differ, so crop them to one view, with --crop-events or --crop-frames, or give a --homography";

/// Events that reach this far across the frame may lack only a dead border.
const NEARLY_ALL: f64 = 0.95;

/// `favours(a, b, margin)` says whether the frames favour grid `a` over grid `b`.
pub(crate) fn sensor(
    extent: &Extent,
    frame: Size,
    favours: impl Fn(Size, Size, f64) -> bool,
    notes: &mut Vec<String>,
) -> Parsed<Size> {
    let reached = extent.size;
    let edges = extent.edges_at(frame, 1);
    if reached.area() == 0 || edges == 2 || edges == 1 && !extent.is_filled {
        return Ok(frame);
    }
    let sensor = choose(extent, frame, favours).ok_or_else(|| {
        let doubt = match extent.is_filled && !same_aspect(frame, reached) {
            true => format!("if that is the whole sensor, {ASPECTS_DIFFER}; if not,"),
            false => "either the sensor is coarser or only part of the view moved, so".into(),
        };
        format!(
            "the events reach only {reached} of the {frame} frames: {doubt} give the sensor's real size with \
             --sensor WxH (it is {frame} only if events and frames share their pixels)"
        )
    })?;
    if sensor != frame || scale(frame, reached).iter().all(|&reach| reach < NEARLY_ALL) {
        notes.push(format!(
            "the events reach {reached} of the {frame} frames, and the sensor was taken to be {sensor}; \
             --sensor WxH states its size"
        ));
    }
    Ok(sensor)
}

fn choose(extent: &Extent, frame: Size, favours: impl Fn(Size, Size, f64) -> bool) -> Option<Size> {
    if extent.is_sparse() {
        return Some(frame);
    }
    let [across, down] = scale(frame, extent.size);
    let is_nearly_all = across.min(down) >= NEARLY_ALL;
    let usual = || usual_grids(frame).filter(|&grid| extent.fits(grid));
    let stopping_at = |edges| usual().find(|&grid| extent.edges_at(grid, 0) == edges);
    // A usual grid whose last lines were quiet is likelier than an odd one.
    let proportioned = same_aspect(frame, extent.size).then(|| stopping_at(1).unwrap_or(extent.size));
    let cornered = stopping_at(2).or(proportioned);

    // A filled grid is evidence in itself, which the frames must contradict clearly. A dead border is as likely as
    // a ratio near 1, so there it is none.
    let is_evident = extent.is_filled && !is_nearly_all;
    let margin = if is_evident { CLEARLY } else { SLIGHTLY };
    if let Some(grid) = cornered.filter(|&grid| is_evident && !favours(frame, grid, SLIGHTLY)) {
        return Some(grid);
    }

    let filled = Some(extent.size).filter(|_| extent.is_filled);
    let any_ratio = (1..60).map(|step| at_ratio(frame, 1.05_f64.powi(step))).take_while(|&grid| extent.fits(grid));
    let rivals = any_ratio.chain(usual()).chain(filled);
    let is_unbeaten = |grid| !rivals.clone().any(|rival| favours(rival, grid, SLIGHTLY));
    let suggested = cornered.or_else(|| stopping_at(1));
    if let Some(grid) = suggested.filter(|&grid| favours(grid, frame, margin) && is_unbeaten(grid)) {
        return Some(grid);
    }

    let is_in_doubt = is_evident || extent.from_edge && suggested.is_some() || across.max(down) <= 0.5;
    let frames_agree = || usual().chain(suggested).chain(filled).all(|rival| favours(frame, rival, margin));
    ((!is_in_doubt || frames_agree()) && is_unbeaten(frame)).then_some(frame)
}

/// The grids at the ratios that people use.
pub(super) fn usual_grids(frame: Size) -> impl Iterator<Item = Size> + Clone {
    (2..=16).map(f64::from).chain([1.5, 2.5]).map(move |ratio| at_ratio(frame, ratio))
}

fn at_ratio(frame: Size, ratio: f64) -> Size {
    Size::new((frame.width as f64 / ratio) as usize, (frame.height as f64 / ratio) as usize)
}
