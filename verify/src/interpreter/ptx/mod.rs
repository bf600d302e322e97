//! PTX text to statements. Nothing here knows what an instruction means.

mod entry;
mod module;
mod scopes;
mod tokens;

pub use entry::Entry;
pub use module::Module;

/// Why some text was not understood.
#[derive(Debug)]
pub struct Refusal {
    pub line: u32,
    pub reason: String,
}

/// An instruction as it is written.
pub struct Statement {
    pub line: u32,
    /// A predicate or its negation.
    pub guard: Option<Operand>,
    /// The name with its modifiers.
    pub opcode: &'static str,
    pub operands: Vec<Operand>,
    /// Whether a label lets control arrive from elsewhere.
    pub labelled: bool,
}

#[derive(Debug)]
pub enum Operand {
    /// An index into [`Entry::registers`].
    Register(usize),
    /// `!p`.
    Not(usize),
    Integer(u64),
    Single(u32),
    Double(f64),
    /// The address of one of [`Entry::variables`].
    Variable(usize),
    /// A label, as the index of the statement after it.
    Label(usize),
    /// A special register, `_`, or something undeclared.
    Name(&'static str),
    /// `[base+offset]`.
    Address(Box<Operand>, u64),
    /// `{a, b}`.
    Vector(Vec<Operand>),
    /// `a|p`.
    Pair(Box<[Operand; 2]>),
}

impl Operand {
    /// Calls `visit` with each register that it mentions.
    pub fn registers(&self, visit: &mut dyn FnMut(usize)) {
        match self {
            Self::Register(register) | Self::Not(register) => visit(*register),
            Self::Address(base, _) => base.registers(visit),
            Self::Vector(parts) => parts.iter().for_each(|part| part.registers(visit)),
            Self::Pair(parts) => parts.iter().for_each(|part| part.registers(visit)),
            _ => {}
        }
    }
}

/// A state space.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Global,
    Shared,
    Local,
    Param,
}

/// A declared piece of memory.
#[derive(Clone, Copy, Debug)]
pub struct Variable {
    pub space: Space,
    pub alignment: usize,
    /// `None` for the shared memory that a launch sizes.
    pub bytes: Option<usize>,
}
