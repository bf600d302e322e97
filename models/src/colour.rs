//! Between the channels of the caller's frames and those that a network was trained on.

use alloc::{vec, vec::Vec};

use evsharp_core::{Colour, ops::Mix};

/// The channels that a network expects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChannelOrder {
    /// One channel.
    Grey,
    /// Red, green, blue.
    Rgb,
    /// Blue, green, red, as in the GEM authors' checkpoints.
    Bgr,
}

impl ChannelOrder {
    /// Values per pixel.
    pub const fn channels(self) -> usize {
        match self {
            Self::Grey => 1,
            Self::Rgb | Self::Bgr => 3,
        }
    }

    /// From a frame in [0, 1] to the network's input in [-1, 1].
    pub(crate) fn input_mix(self, frame: Colour) -> Mix {
        let matrix = match (frame, self) {
            (Colour::Grey, _) => vec![vec![1.0]; self.channels()],
            (Colour::Rgb, Self::Grey) => vec![Colour::LUMA.map(|weight| weight as f32).to_vec()],
            (Colour::Rgb, Self::Rgb) => permutation([0, 1, 2]),
            (Colour::Rgb, Self::Bgr) => permutation([2, 1, 0]),
        };
        Mix { matrix: matrix.iter().map(|row| row.iter().map(|weight| 2.0 * weight).collect()).collect(), offset: -1.0 }
    }

    /// From the network's ratio to one that multiplies the frame, if they differ. One channel serves all colours.
    pub(crate) fn ratio_mix(self, frame: Colour) -> Option<Mix> {
        let matrix = match (self, frame) {
            (Self::Grey, _) | (Self::Rgb, Colour::Rgb) => return None,
            (_, Colour::Grey) => vec![vec![1.0 / 3.0; 3]],
            (Self::Bgr, Colour::Rgb) => permutation([2, 1, 0]),
        };
        Some(Mix { matrix, offset: 0.0 })
    }
}

fn permutation(sources: [usize; 3]) -> Vec<Vec<f32>> {
    sources.map(|source| (0..3).map(|channel| f32::from(channel == source)).collect()).to_vec()
}
