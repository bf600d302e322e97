//! The conventions for an event's polarity.

use crate::{error::Parsed, stream::Bookmark};

/// Reads one file's polarities, which are 0 and 1, or -1 and 1.
#[derive(Default)]
pub(crate) struct Polarities {
    /// A bit each for -1, 0 and 1.
    seen: u8,
}

impl Polarities {
    /// Goes on from a bookmark whose first state they are.
    pub(crate) fn at(place: Bookmark) -> Self {
        Self { seen: place.state[0] as u8 }
    }

    /// Such a bookmark.
    pub(crate) fn bookmark(&self, position: u64) -> Bookmark {
        Bookmark { position, state: [self.seen.into(), 0, 0] }
    }

    /// Whether `value` means brighter.
    #[inline]
    pub(crate) fn brighter(&mut self, value: f64) -> Parsed<bool> {
        match value as i64 {
            whole if whole as f64 == value => self.whole(whole),
            _ => None,
        }
        .ok_or_else(|| match [-1.0, 0.0, 1.0].contains(&value) {
            true => "the polarities include both 0 and -1, so it is unclear what 0 means".into(),
            false => format!("the polarity is {value}, but must be 0 or 1, -1 or 1, or true or false"),
        })
    }

    /// The same for a whole number, without the reason for a refusal.
    #[inline(always)]
    pub(crate) fn whole(&mut self, value: i64) -> Option<bool> {
        // Polarities are as good as random, so nothing here branches on which one this is.
        self.seen |= 1 << u8::try_from(value.wrapping_add(1)).ok().filter(|&bit| bit < 3)?;
        (self.seen & 0b011 != 0b011).then_some(value == 1)
    }
}
