//! What the loop needs to know about a course's losses.

use crate::learner::{Course, Losses};

impl Losses {
    /// BC, SC, TG, SG, the supervised loss, RB and SM.
    pub fn to_array(self) -> [f32; 7] {
        [self.brightness, self.structure, self.temporal, self.spatial, self.supervised, self.reblur, self.seam]
    }

    pub(super) fn weighted_by(self, weights: Self) -> f32 {
        self.to_array().iter().zip(weights.to_array()).map(|(loss, weight)| loss * weight).sum()
    }
}

impl Course {
    pub(super) fn needs_teacher(&self) -> bool {
        self.weights.temporal > 0.0 || self.weights.spatial > 0.0
    }
}
