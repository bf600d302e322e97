//! Random numbers that are found by their purpose and index, so that there is no state to save.

use rand::{Rng, SeedableRng, rngs::Xoshiro256PlusPlus};

/// A named algorithm, whose numbers stay the same between releases and machines.
pub(super) type Random = Xoshiro256PlusPlus;

#[derive(Clone, Copy)]
pub(super) enum Purpose {
    Order,
    Example,
    SmallFrame,
    Clip,
}

impl Purpose {
    pub(super) fn random(self, seed: u64, index: u64) -> Random {
        let scramble = |value| Random::seed_from_u64(value).next_u64();
        Random::seed_from_u64(scramble(scramble(seed) ^ self as u64) ^ index)
    }
}
