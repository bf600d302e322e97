//! Turns a function of one lane's values into an instruction.
//!
//! The typed forms compute all 32 lanes in a loop that vectorises, so their functions must accept any values.

use super::{
    Operation,
    form::{Decoded, Form},
};
use crate::interpreter::registers::{LANES, Lane, Register, each, lanes};

impl Form<'_> {
    pub fn unary<A: Lane, D: Lane>(&mut self, function: impl Fn(A) -> D + Send + Sync + 'static) -> Decoded {
        let (d, a) = (self.destination(D::SIZE)?, self.source(A::SIZE)?);
        Operation::compute(move |registers, active| {
            let a = registers.get(a);
            registers.set(d, each(|lane| function(a[lane])), active);
        })
    }

    pub fn binary<A: Lane, B: Lane, D: Lane>(
        &mut self,
        function: impl Fn(A, B) -> D + Send + Sync + 'static,
    ) -> Decoded {
        let (d, a, b) = (self.destination(D::SIZE)?, self.source(A::SIZE)?, self.source(B::SIZE)?);
        Operation::compute(move |registers, active| {
            let (a, b) = (registers.get(a), registers.get(b));
            registers.set(d, each(|lane| function(a[lane], b[lane])), active);
        })
    }

    pub fn ternary<A: Lane, D: Lane>(&mut self, function: impl Fn(A, A, D) -> D + Send + Sync + 'static) -> Decoded {
        let d = self.destination(D::SIZE)?;
        let (a, b, c) = (self.source(A::SIZE)?, self.source(A::SIZE)?, self.source(D::SIZE)?);
        Operation::compute(move |registers, active| {
            let (a, b, c) = (registers.get(a), registers.get(b), registers.get(c));
            registers.set(d, each(|lane| function(a[lane], b[lane], c[lane])), active);
        })
    }

    /// For the rarer instructions: one active lane at a time, on the bits of operands of the given sizes.
    pub fn scalar<const N: usize>(
        &mut self,
        result: u32,
        sizes: [u32; N],
        function: impl Fn([u64; N]) -> u64 + Send + Sync + 'static,
    ) -> Decoded {
        let destination = self.destination(result)?;
        let mut sources = [destination; N];
        for (source, bits) in sources.iter_mut().zip(sizes) {
            *source = self.source(bits)?;
        }
        scalar(destination, sources, function)
    }
}

pub fn scalar<const N: usize>(
    destination: Register,
    sources: [Register; N],
    function: impl Fn([u64; N]) -> u64 + Send + Sync + 'static,
) -> Decoded {
    Operation::compute(move |registers, active| {
        let (sources, mut results) = (sources.map(|source| registers.bits(source)), [0; LANES]);
        for lane in lanes(active) {
            results[lane] = function(std::array::from_fn(|index| sources[index][lane]));
        }
        registers.set_bits(destination, &results, active);
    })
}
