//! What instructions mean. Each is decoded once, into a closure over its registers.

mod arithmetic;
mod async_copy;
mod atomic;
mod bitwise;
mod collective;
mod compare;
mod convert;
mod form;
mod integer;
mod lanewise;
mod load_store;
mod matrix;
mod moves;
mod pairs;
mod types;

use self::form::{Decoded, Form};
use super::{
    fault::{Outcome, Problem},
    kernel::{Layout, Rows},
    memory::Memory,
    ptx::{Operand, Statement},
    registers::{Mask, Register, Registers, first},
    warp::Threads,
};

pub struct Instruction {
    pub operation: Operation,
    pub guard: Option<Condition>,
    pub line: u32,
    /// Of two paths in a warp, the one whose instruction has the lower turn moves first.
    pub turn: u32,
}

type Compute = dyn Fn(&mut Registers, Mask) + Send + Sync;
type Effect = dyn Fn(&mut Threads, &mut Memory, Mask) -> Outcome + Send + Sync;

/// The closures take the lanes that are active.
pub enum Operation {
    /// Touches only registers, and cannot fail.
    Compute(Box<Compute>),
    Effect(Members, Box<Effect>),
    Barrier(Option<Box<Tally>>),
    Branch(usize),
    Exit,
}

/// The lanes that must run an instruction together.
#[derive(Clone, Copy)]
pub enum Members {
    Any,
    /// Those that have not exited.
    Live,
    /// All 32.
    Whole,
    /// The live lanes of the mask in a register.
    Named(Register),
}

/// A predicate or its negation.
#[derive(Clone, Copy)]
pub struct Condition {
    predicate: Register,
    /// No lanes or all.
    flipped: Mask,
}

/// The vote that `bar.red` holds over a block.
pub struct Tally {
    pub destination: Register,
    pub vote: Condition,
    /// From the numbers of ayes and of voters.
    pub result: fn(u32, u32) -> u32,
}

impl Instruction {
    pub fn exit(line: u32) -> Self {
        Self { operation: Operation::Exit, guard: None, line, turn: 0 }
    }
}

impl Operation {
    fn compute(compute: impl Fn(&mut Registers, Mask) + Send + Sync + 'static) -> Decoded {
        Ok(Self::Compute(Box::new(compute)))
    }

    fn effect(
        members: Members,
        effect: impl Fn(&mut Threads, &mut Memory, Mask) -> Outcome + Send + Sync + 'static,
    ) -> Decoded {
        Ok(Self::Effect(members, Box::new(effect)))
    }
}

impl Condition {
    #[inline]
    pub fn holds(self, registers: &Registers) -> Mask {
        registers.predicate(self.predicate) ^ self.flipped
    }
}

/// Decodes a statement of a module for sm_`target`, or says what in it is not understood.
pub fn decode(statement: &Statement, target: u32, rows: &mut Rows, layout: &Layout) -> Decoded<Instruction> {
    let mut form = Form::new(statement, target, rows, layout);
    let guard = statement.guard.as_ref().map(|guard| form.condition_from(guard)).transpose()?;
    let operation = operation(&mut form)?;
    form.finish()?;
    Ok(Instruction { operation, guard, line: statement.line, turn: 0 })
}

fn operation(form: &mut Form) -> Decoded {
    match form.name {
        "add" | "sub" | "mul" | "mad" | "div" | "rem" | "min" | "max" | "abs" | "neg" if !form.is_float() => {
            integer::decode(form)
        }
        "mul24" | "mad24" => integer::decode_24_bits(form),
        "add" | "sub" | "mul" | "mad" | "div" | "min" | "max" | "abs" | "neg" | "fma" | "copysign" | "rcp" | "sqrt"
        | "rsqrt" | "ex2" | "lg2" | "sin" | "cos" | "tanh" => arithmetic::decode(form),
        "and" | "or" | "xor" | "not" => bitwise::logic(form),
        "shl" | "shr" => bitwise::shift(form),
        "shf" => bitwise::funnel_shift(form),
        "bfe" | "bfi" => bitwise::field(form),
        "popc" | "clz" | "brev" | "bfind" => bitwise::scan(form),
        "prmt" => bitwise::permute(form),
        "lop3" => bitwise::lookup(form),
        "setp" | "set" => compare::compare(form),
        "testp" => compare::classify(form),
        "selp" => moves::select(form),
        "mov" => moves::copy(form),
        "cvta" => moves::convert_address(form),
        "cvt" => convert::decode(form),
        "ld" => load_store::load(form),
        "st" => load_store::store(form),
        "atom" | "red" => atomic::decode(form),
        "cp" => async_copy::decode(form),
        "ldmatrix" => matrix::load(form),
        "mma" => matrix::multiply(form),
        "bar" | "barrier" => collective::barrier(form),
        "shfl" => collective::shuffle(form),
        "vote" => collective::vote(form),
        "bra" => branch(form),
        "ret" | "exit" => Ok(Operation::Exit),
        "trap" => {
            Operation::effect(Members::Any, |_, _, active| Err(Problem::Trap.at(first(active), "the kernel gave up")))
        }
        name => Err(format!("`{name}`")),
    }
}

fn branch(form: &mut Form) -> Decoded {
    // A promise that all lanes agree, which changes nothing where it is kept.
    form.flag("uni");
    match form.operand()? {
        Operand::Label(target) => Ok(Operation::Branch(*target)),
        _ => Err("a branch to something that is not a label".into()),
    }
}
