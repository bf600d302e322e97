//! The conventions for an event's polarity.

use crate::error::Parsed;

/// Reads one file's polarities, which are 0 and 1, or -1 and 1.
#[derive(Default)]
pub(crate) struct Polarities {
    seen_zero: bool,
    seen_minus_one: bool,
}

impl Polarities {
    /// Whether `value` means brighter.
    #[inline]
    pub(crate) fn brighter(&mut self, value: f64) -> Parsed<bool> {
        // Polarities are as good as random, so nothing here branches on which one this is.
        let (one, zero, minus_one) = (value == 1.0, value == 0.0, value == -1.0);
        self.seen_zero |= zero;
        self.seen_minus_one |= minus_one;
        if !(one | zero | minus_one) {
            Err(format!("the polarity is {value}, but must be 0 or 1, -1 or 1, or true or false"))
        } else if self.seen_zero & self.seen_minus_one {
            Err("the polarities include both 0 and -1, so it is unclear what 0 means".into())
        } else {
            Ok(one)
        }
    }
}
