//! A picture of how the network does on some examples.

use evsharp::Weights;
use evsharp_io::Image;

use crate::{
    Result,
    learner::{Crop, Example},
    rehearsal::Rehearsal,
    sheet::{self, Tile},
};

const MOST_ROWS: usize = 4;
const COLUMNS: usize = 4;

/// A row for each example: the blur, its sharp frame, the large blur, and its sharp frame at the same instant.
pub(super) fn draw(weights: Weights, examples: &[Example], crop: &Crop, threads: usize) -> Result<Image> {
    let (mut rehearsal, mut pictures) = (Rehearsal::new(weights, crop, threads)?, Vec::new());
    for example in examples.iter().take(MOST_ROWS) {
        for (blur, exposure) in [(&example.blur, example.exposure), (&example.large_blur, example.large_exposure)] {
            pictures.push(rehearsal.picture(blur));
            pictures.extend(rehearsal.render(example, blur, exposure, &[example.target])?);
        }
    }
    let tiles = Vec::from_iter(pictures.into_iter().map(|values| Tile { label: String::new(), values }));
    Ok(sheet::draw(&tiles, crop.frame, COLUMNS))
}
