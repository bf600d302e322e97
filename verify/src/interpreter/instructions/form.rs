//! A statement while it is decoded. Decoders take what they understand from it, and anything left is refused.

use super::{
    Condition, Operation,
    types::{Class, Type},
};
use crate::interpreter::{
    float::Rounding,
    kernel::{Layout, Rows, Special},
    ptx::{Operand, Space, Statement},
    registers::{ALL, LANES, Register, Registers, each},
};

/// Something decoded, or what was not understood.
pub type Decoded<T = Operation> = Result<T, String>;

pub struct Form<'a> {
    pub name: &'static str,
    /// The module's compute capability.
    pub target: u32,
    modifiers: Vec<&'static str>,
    operands: &'a [Operand],
    rows: &'a mut Rows,
    layout: &'a Layout,
}

/// An operand in square brackets.
#[derive(Clone, Copy)]
pub struct Address {
    base: Register,
    offset: u64,
    /// The bits that count. Shared addresses wrap at 32.
    kept: u64,
}

impl Address {
    #[inline]
    pub fn resolve(self, registers: &Registers) -> [u64; LANES] {
        if self.base.bits == 32 {
            let bases = registers.get::<u32>(self.base);
            each(|lane| bases[lane].wrapping_add(self.offset as u32).into())
        } else {
            let bases = registers.get::<u64>(self.base);
            each(|lane| bases[lane].wrapping_add(self.offset) & self.kept)
        }
    }
}

impl<'a> Form<'a> {
    pub fn new(statement: &'a Statement, target: u32, rows: &'a mut Rows, layout: &'a Layout) -> Self {
        let mut words = statement.opcode.split('.');
        let name = words.next().unwrap_or_default();
        Self { name, target, modifiers: words.collect(), operands: &statement.operands, rows, layout }
    }

    pub fn finish(self) -> Decoded<()> {
        match (self.modifiers.first(), self.operands) {
            (Some(modifier), _) => Err(format!("the modifier `.{modifier}`")),
            (None, []) => Ok(()),
            (None, _) => Err("too many operands".into()),
        }
    }

    /// Refuses a module for a GPU older than sm_`capability`.
    pub fn needs(&self, capability: u32) -> Decoded<()> {
        if self.target < capability { Err(format!("it needs sm_{capability}, not sm_{}", self.target)) } else { Ok(()) }
    }

    /// Takes a modifier, if it is there.
    pub fn flag(&mut self, name: &str) -> bool {
        self.modifiers.iter().position(|modifier| *modifier == name).map(|at| self.modifiers.remove(at)).is_some()
    }

    /// Takes the first of `names` that is there.
    pub fn option(&mut self, names: &[&'static str]) -> Option<&'static str> {
        names.iter().copied().find(|name| self.flag(name))
    }

    /// Takes one of `names`, which must be there.
    pub fn one_of(&mut self, names: &[&'static str]) -> Decoded<&'static str> {
        self.option(names).ok_or_else(|| format!("`{}` with none of the modifiers {names:?}", self.name))
    }

    /// Takes `names`, which must come next and in this order.
    pub fn leading(&mut self, names: &[&str]) -> Decoded<()> {
        if !self.modifiers.starts_with(names) {
            return Err(format!("`{}` without `.{}`", self.name, names.join(".")));
        }
        self.modifiers.drain(..names.len());
        Ok(())
    }

    /// Takes the modifier for the nearest, zero, down or up.
    pub fn rounding(&mut self, names: [&str; 4]) -> Option<Rounding> {
        let modes = [Rounding::Nearest, Rounding::Zero, Rounding::Down, Rounding::Up];
        names.into_iter().zip(modes).find(|(name, _)| self.flag(name)).map(|(_, mode)| mode)
    }

    /// Takes one of some state spaces.
    pub fn space(&mut self, allowed: &[Space]) -> Option<Space> {
        allowed.iter().copied().find(|space| match space {
            Space::Global => self.flag("global"),
            Space::Shared => self.flag("shared") || self.flag("shared::cta"),
            Space::Local => self.flag("local"),
            Space::Param => self.flag("param"),
        })
    }

    pub fn is_float(&self) -> bool {
        self.modifiers.iter().filter_map(|name| Type::named(name)).any(|found| found.format().is_some())
    }

    /// Takes the first type, which must pass a test.
    pub fn typed(&mut self, allowed: impl Fn(Type) -> bool) -> Decoded<Type> {
        let mut types = self.modifiers.iter().filter_map(|&name| Some((name, Type::named(name)?)));
        let (name, found) = types.next().ok_or_else(|| format!("`{}` with no known type", self.name))?;
        self.flag(name);
        if allowed(found) { Ok(found) } else { Err(format!("`{}` with the type `.{name}`", self.name)) }
    }

    /// Takes the first type, which must be of one of `classes` and at least `bits` wide.
    pub fn type_in(&mut self, classes: &[Class], bits: u32) -> Decoded<Type> {
        self.typed(|found| classes.contains(&found.class) && found.bits >= bits)
    }

    /// The operands that have not been taken.
    pub fn remaining(&self) -> &'a [Operand] {
        self.operands
    }

    pub fn operand(&mut self) -> Decoded<&'a Operand> {
        self.operands.split_off_first().ok_or_else(|| "too few operands".into())
    }

    /// Takes `count` operands in braces. One alone needs none.
    pub fn vector(&mut self, count: usize) -> Decoded<&'a [Operand]> {
        let parts = match self.operand()? {
            Operand::Vector(parts) => parts,
            single => std::slice::from_ref(single),
        };
        if parts.len() == count { Ok(parts) } else { Err(format!("a vector of {}, not {count}", parts.len())) }
    }

    /// Takes a result, and the predicate that may follow it after a bar.
    pub fn destination_pair(&mut self, bits: u32) -> Decoded<(Register, Option<Register>)> {
        match self.operand()? {
            Operand::Pair(pair) => Ok((self.written(&pair[0], bits)?, Some(self.written(&pair[1], 1)?))),
            single => Ok((self.written(single, bits)?, None)),
        }
    }

    pub fn destination(&mut self, bits: u32) -> Decoded<Register> {
        self.operand().and_then(|operand| self.written(operand, bits))
    }

    pub fn source(&mut self, bits: u32) -> Decoded<Register> {
        self.operand().and_then(|operand| self.read(operand, bits))
    }

    pub fn written(&mut self, operand: &Operand, bits: u32) -> Decoded<Register> {
        exactly(self.written_or_wider(operand, bits)?, bits)
    }

    pub fn read(&mut self, operand: &Operand, bits: u32) -> Decoded<Register> {
        exactly(self.read_or_wider(operand, bits)?, bits)
    }

    /// Loads, stores and conversions may use a register that is wider than their type.
    pub fn written_or_wider(&mut self, operand: &Operand, bits: u32) -> Decoded<Register> {
        match operand {
            Operand::Register(_) => self.read_or_wider(operand, bits),
            Operand::Name("_") => Ok(self.rows.add(bits)),
            _ => Err("a result that is not a declared register".into()),
        }
    }

    pub fn read_or_wider(&mut self, operand: &Operand, bits: u32) -> Decoded<Register> {
        let value = match (operand, bits) {
            (&Operand::Register(index), _) => {
                let register = self.rows.registers[index];
                return if register.bits > bits && bits > 1 { Ok(register) } else { exactly(register, bits) };
            }
            (Operand::Name("WARP_SZ"), _) => LANES as u64,
            (Operand::Name(name), _) => {
                let special = Special::named(name).ok_or_else(|| format!("the name `{name}`"))?;
                // Old PTX had 16-bit special registers, and nvcc may still read them so.
                return exactly(Register { bits: bits.clamp(16, 32), ..self.rows.special(special) }, bits);
            }
            (&Operand::Integer(value), 1) => u64::from(value != 0),
            (&Operand::Integer(value), _) => value,
            (&Operand::Single(single), 32) => single.into(),
            (&Operand::Single(single), 64) => f64::from(f32::from_bits(single)).to_bits(),
            (&Operand::Double(double), 32) => (double as f32).to_bits().into(),
            (&Operand::Double(double), 64) => double.to_bits(),
            (&Operand::Variable(index), 32 | 64) => self.layout.addresses[index].1,
            _ => return Err(format!("an operand that is not a value of {bits} bits")),
        };
        Ok(self.rows.literal(value, bits))
    }

    /// Takes an integer literal.
    pub fn literal(&mut self) -> Decoded<u64> {
        if let Operand::Integer(value) = self.operand()? { Ok(*value) } else { Err("a variable for a literal".into()) }
    }

    pub fn condition(&mut self) -> Decoded<Condition> {
        self.operand().and_then(|operand| self.condition_from(operand))
    }

    pub fn condition_from(&mut self, operand: &Operand) -> Decoded<Condition> {
        match *operand {
            Operand::Not(index) => Ok(Condition { predicate: self.read(&Operand::Register(index), 1)?, flipped: ALL }),
            _ => Ok(Condition { predicate: self.read(operand, 1)?, flipped: 0 }),
        }
    }

    /// Takes an address in a space, or a generic one.
    pub fn address(&mut self, space: Option<Space>) -> Decoded<Address> {
        let Operand::Address(base, offset) = self.operand()? else { return Err("an address without brackets".into()) };
        if matches!(**base, Operand::Variable(index) if Some(self.layout.addresses[index].0) != space) {
            return Err("a variable of another state space".into());
        }
        let base = self.read_or_wider(base, if matches!(space, None | Some(Space::Global)) { 64 } else { 32 })?;
        let kept = if space == Some(Space::Shared) { u32::MAX.into() } else { u64::MAX };
        Ok(Address { base, offset: *offset, kept })
    }
}

fn exactly(register: Register, bits: u32) -> Decoded<Register> {
    if register.bits == bits { Ok(register) } else { Err(format!("a register of {} bits, not {bits}", register.bits)) }
}
