//! Rendering beyond an exposure.
//!
//! A frame would be the same if all that happened in the gap beside it had happened in the exposure's last or first
//! moment. So the gap's events are squeezed into that moment, and the frame is deblurred as any other.

use evsharp::{Event, Span};

/// How long the exposure lasts on the new time axis.
const EXPOSURE: i64 = 1 << 40;
/// The gap's length there, over the exposure's. For EDI, the less the more exact.
const EDI_SHARE: f64 = 1e-4;
/// SAN needs the events in a few of its 16 bins to see them move. On real footage it does best from 0.15 to 0.25.
const SAN_SHARE: f64 = 0.2;

/// The time axis for an exposure and a gap that touches it.
#[derive(Clone, Copy)]
pub struct Reach {
    exposure: Span,
    gap: Span,
    /// How long the gap lasts on it.
    squeezed: i64,
}

impl Reach {
    pub fn new(exposure: Span, gap: Span, is_edi: bool) -> Self {
        let share =
            (gap.duration() as f64 / exposure.duration() as f64).min(if is_edi { EDI_SHARE } else { SAN_SHARE });
        Self { exposure, gap, squeezed: (share * EXPOSURE as f64).ceil() as i64 }
    }

    /// Both, as recorded.
    pub fn whole(self) -> Span {
        Span::new(self.exposure.start.min(self.gap.start), self.exposure.end.max(self.gap.end))
    }

    pub fn span(self, span: Span) -> Span {
        Span::new(self.time(span.start), self.time(span.end))
    }

    /// The exposure to deblur over.
    pub fn exposure(self) -> Span {
        if self.is_before() { Span::new(-self.squeezed, EXPOSURE) } else { Span::new(-EXPOSURE, self.squeezed) }
    }

    pub fn move_events(self, events: &mut [Event]) {
        events.iter_mut().for_each(|event| event.t = self.time(event.t));
    }

    fn is_before(self) -> bool {
        self.gap.start < self.exposure.start
    }

    /// Zero is where the two touch.
    fn time(self, t: i64) -> i64 {
        let since = t - if self.is_before() { self.gap.end } else { self.gap.start };
        let (length, recorded) =
            if (since < 0) == self.is_before() { (self.squeezed, self.gap) } else { (EXPOSURE, self.exposure) };
        (since as f64 / recorded.duration().max(1) as f64 * length as f64) as i64
    }
}
