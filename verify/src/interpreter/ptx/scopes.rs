//! The names that a pair of braces declares.

use std::collections::HashMap;

use super::{Operand, Statement};

#[derive(Default)]
pub struct Scope {
    /// The index of its first statement.
    pub start: usize,
    pub registers: HashMap<&'static str, usize>,
    /// `%r<9>` declares `%r0` to `%r8`: the index of the first, and their number.
    pub families: HashMap<&'static str, (usize, usize)>,
    pub variables: HashMap<&'static str, usize>,
    pub labels: HashMap<&'static str, usize>,
}

impl Scope {
    pub fn find(&self, name: &str) -> Option<Operand> {
        let member = || {
            let family = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
            let (&(first, count), number) = (self.families.get(family)?, name[family.len()..].parse::<usize>().ok()?);
            (number < count).then(|| first + number)
        };
        let register = member().or_else(|| self.registers.get(name).copied());
        register.map(Operand::Register).or_else(|| self.variables.get(name).copied().map(Operand::Variable))
    }

    /// Resolves labels, which may be used before they are declared.
    pub fn close(self, statements: &mut [Statement]) {
        for operand in statements[self.start..].iter_mut().flat_map(|statement| &mut statement.operands) {
            if let Operand::Name(name) = operand
                && let Some(&target) = self.labels.get(name)
            {
                *operand = Operand::Label(target);
            }
        }
    }
}
