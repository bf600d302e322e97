//! What a running kernel can do wrong.

use std::fmt;

/// The outcome of running something. The fault is boxed to keep the usual case in a register.
pub type Outcome<T = ()> = Result<T, Box<Fault>>;

/// A mistake by one thread.
#[derive(Debug)]
pub struct Fault {
    pub problem: Problem,
    pub detail: String,
    pub lane: usize,
    /// Filled in by the warp, like `line`.
    pub warp: usize,
    pub line: u32,
}

/// The kinds of fault. Their names open the messages, and tests match them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Problem {
    OutOfBounds,
    Misaligned,
    Uninitialised,
    Race,
    AsyncCopy,
    DivergentBarrier,
    Limit,
    Trap,
    /// The host cannot hold this many bytes of bookkeeping, which is no fault of the kernel.
    OutOfMemory(usize),
}

impl Problem {
    #[cold]
    pub fn at(self, lane: usize, detail: impl Into<String>) -> Box<Fault> {
        Box::new(Fault { problem: self, detail: detail.into(), lane, warp: 0, line: 0 })
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::OutOfBounds => "out of bounds",
            Self::Misaligned => "misaligned",
            Self::Uninitialised => "uninitialised",
            Self::Race => "race",
            Self::AsyncCopy => "async copy",
            Self::DivergentBarrier => "divergent barrier",
            Self::Limit => "limit",
            Self::Trap => "trap",
            Self::OutOfMemory(_) => "out of memory",
        })
    }
}
