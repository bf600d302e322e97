//! One pixel's comparators. A fixed step of log brightness is a fixed factor of light, so no logarithm is taken.

pub(super) struct Pixel {
    /// The levels of light at which it next fires. While it is blind they are crossed, so that it is never quiet.
    floor: f32,
    ceiling: f32,
    /// The factors from its last reset to those levels.
    darker: f32,
    brighter: f32,
    /// For how much longer it is blind, if it is.
    blind: Option<f32>,
}

impl Pixel {
    /// A pixel that was last reset at `reference`. The thresholds are positive steps of log brightness.
    pub fn new(reference: f32, darker: f32, brighter: f32) -> Self {
        let mut pixel =
            Self { floor: 0.0, ceiling: 0.0, darker: (-darker).exp(), brighter: brighter.exp(), blind: None };
        pixel.reset(reference);
        pixel
    }

    pub fn dead() -> Self {
        Self::new(1.0, f32::INFINITY, f32::INFINITY)
    }

    fn reset(&mut self, reference: f32) {
        (self.floor, self.ceiling, self.blind) = (reference * self.darker, reference * self.brighter, None);
    }

    /// Whether [`Pixel::follow`] would do nothing on the way to `level`.
    #[inline]
    pub fn is_quiet(&self, level: f32) -> bool {
        (self.floor < level) & (level < self.ceiling)
    }

    /// Follows light that goes evenly from `before` to `after` in `duration`. `fire` is given the time since that
    /// began, and the polarity.
    pub fn follow(&mut self, before: f32, after: f32, duration: f32, refractory: f32, mut fire: impl FnMut(f32, bool)) {
        let (slope, mut now) = ((after - before) / duration, 0.0);
        let mut level = before;
        loop {
            if let Some(blind) = self.blind {
                now += blind;
                if now > duration {
                    (self.floor, self.ceiling) = (f32::INFINITY, 0.0);
                    self.blind = Some(now - duration);
                    return;
                }
                // Rounding must not carry the level past its goal, or the pixel would fire back.
                self.reset((level + slope * blind).clamp(before.min(after), before.max(after)));
            }
            if self.is_quiet(after) {
                return;
            }
            let brighter = after >= self.ceiling;
            level = if brighter { self.ceiling } else { self.floor };
            now = ((level - before) / slope).max(0.0).min(duration);
            fire(now, brighter);
            self.blind = Some(refractory);
        }
    }
}
