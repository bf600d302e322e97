//! Loops that reach the processor's two ceilings, for a host to time: multiply-adds, and traffic with memory.

use core::hint::black_box;

use super::{
    InstructionSet,
    simd::{LANES, Operand, Precision, Simd, WithSimd},
};

impl InstructionSet {
    /// Runs `rounds` of independent multiply-adds in registers, and gives their operations, at two for each.
    /// There are none if the processor lacks the instructions.
    pub fn multiply_add(self, precision: Precision, rounds: u64) -> u64 {
        self.dispatch(precision, MultiplyAdd(rounds)).unwrap_or(0)
    }

    /// Reads `values` in order and writes each back changed, and gives the bytes that went both ways.
    pub fn sweep(self, values: &mut [f32]) -> u64 {
        self.dispatch(Precision::F32, Sweep(values)).unwrap_or(0)
    }
}

struct MultiplyAdd(u64);

impl WithSimd for MultiplyAdd {
    type Output = u64;

    fn with<S: Simd>(self, simd: S) -> u64 {
        // Enough to hide the latency, and few enough to stay in registers.
        match S::REGISTERS {
            32.. => chains::<S, 24>(simd, self.0),
            _ => chains::<S, 6>(simd, self.0),
        }
    }
}

fn chains<S: Simd, const SUMS: usize>(simd: S, rounds: u64) -> u64 {
    simd.enter(
        #[inline(always)]
        || {
            let (factor, mut sums) = (simd.splat(black_box(0.5)), black_box([simd.zero(); SUMS]));
            for _ in 0..rounds {
                for sum in &mut sums {
                    *sum = simd.dot_add(factor, factor, *sum);
                }
            }
            black_box(sums);
        },
    );
    rounds * (2 * SUMS * LANES * S::Operand::PACKED) as u64
}

struct Sweep<'a>(&'a mut [f32]);

impl WithSimd for Sweep<'_> {
    type Output = u64;

    fn with<S: Simd>(self, simd: S) -> u64 {
        let vectors = self.0.as_chunks_mut::<LANES>().0;
        simd.enter(
            #[inline(always)]
            || {
                for vector in vectors.iter_mut() {
                    *vector = simd.block(simd.add(simd.load_at(vector, 0), simd.splat(1.0))).0;
                }
            },
        );
        2 * size_of_val(vectors) as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sweep_changes_every_value_that_it_counts() {
        for set in InstructionSet::available() {
            let mut values = [0.0; 40];
            let bytes = set.sweep(&mut values);
            assert_eq!((bytes, values.iter().sum::<f32>()), (2 * 32 * 4, 32.0));
        }
    }
}
