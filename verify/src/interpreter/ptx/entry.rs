//! Parses one kernel.

use std::collections::HashMap;

use super::{
    Operand, Refusal, Space, Statement, Variable,
    scopes::Scope,
    tokens::{Tokens, integer},
};

#[derive(Default)]
pub struct Entry {
    /// The size of each register, in bits.
    pub registers: Vec<u32>,
    /// Its parameters in order, its own variables, and those of the module that it uses.
    pub variables: Vec<Variable>,
    /// `.maxntid`, which bounds only the product.
    pub largest_block: Option<[u32; 3]>,
    /// `.reqntid`.
    pub required_block: Option<[u32; 3]>,
    pub statements: Vec<Statement>,
}

impl Entry {
    /// Parses from the parameter list to the closing brace.
    pub(super) fn parse(tokens: Tokens, outer: &HashMap<&'static str, Variable>) -> Result<Self, Refusal> {
        let mut parser = Parser { tokens, outer, scopes: vec![Scope::default()], entry: Self::default() };
        parser.signature()?;
        parser.body()?;
        Ok(parser.entry)
    }
}

struct Parser<'a> {
    tokens: Tokens,
    outer: &'a HashMap<&'static str, Variable>,
    /// The first holds the parameters and is never closed.
    scopes: Vec<Scope>,
    entry: Entry,
}

impl Parser<'_> {
    fn signature(&mut self) -> Result<(), Refusal> {
        self.tokens.expect("(")?;
        if !self.tokens.accept(")") {
            self.list(|parser| parser.tokens.expect(".param").and_then(|()| parser.variable(Space::Param)))?;
            self.tokens.expect(")")?;
        }
        while self.tokens.peek() != "{" {
            match self.tokens.take() {
                ".maxntid" => self.entry.largest_block = Some(self.block()?),
                ".reqntid" => self.entry.required_block = Some(self.block()?),
                // These only guide the allocation of the hardware's registers.
                ".minnctapersm" | ".maxnreg" => _ = self.tokens.count()?,
                other => return self.tokens.refuse(format!("the directive `{other}`")),
            }
        }
        Ok(())
    }

    fn block(&mut self) -> Result<[u32; 3], Refusal> {
        let sizes = self.list(|parser| parser.tokens.count())?;
        Ok([0, 1, 2].map(|axis| sizes.get(axis).map_or(1, |&size| size as u32)))
    }

    fn body(&mut self) -> Result<(), Refusal> {
        let mut labelled = false;
        loop {
            let next = self.entry.statements.len();
            match self.tokens.take() {
                "{" => self.scopes.push(Scope { start: next, ..Scope::default() }),
                "}" => {
                    self.scopes.pop().into_iter().for_each(|scope| scope.close(&mut self.entry.statements));
                    if self.scopes.len() == 1 {
                        return Ok(());
                    }
                }
                directive if directive.starts_with('.') => self.directive(directive)?,
                label if self.tokens.accept(":") => {
                    self.scope().labels.insert(label, next);
                    labelled = true;
                }
                word => self.statement(word, std::mem::take(&mut labelled))?,
            }
        }
    }

    fn directive(&mut self, directive: &str) -> Result<(), Refusal> {
        match directive {
            ".reg" => {
                let bits = self.tokens.type_bits()?;
                self.list(|parser| parser.register(bits))?;
            }
            ".shared" => self.variable(Space::Shared)?,
            ".local" => self.variable(Space::Local)?,
            // By definition a pragma does not change what a program means.
            ".pragma" => _ = self.list(|parser| Ok(parser.tokens.take()))?,
            _ => return self.tokens.refuse(format!("the directive `{directive}`")),
        }
        self.tokens.expect(";")
    }

    fn register(&mut self, bits: u32) -> Result<(), Refusal> {
        let (name, first) = (self.tokens.take(), self.entry.registers.len());
        let mut count = 1;
        if self.tokens.accept("<") {
            count = self.tokens.count()?;
            self.tokens.expect(">")?;
            self.scope().families.insert(name, (first, count));
        } else {
            self.scope().registers.insert(name, first);
        }
        self.entry.registers.resize(first + count, bits);
        Ok(())
    }

    fn variable(&mut self, space: Space) -> Result<(), Refusal> {
        let ((name, variable), index) = (self.tokens.variable(space, false)?, self.entry.variables.len());
        self.scope().variables.insert(name, index);
        self.entry.variables.push(variable);
        Ok(())
    }

    fn statement(&mut self, word: &'static str, labelled: bool) -> Result<(), Refusal> {
        let line = self.tokens.line;
        let (guard, opcode) = if word == "@" { (Some(self.atom()?), self.tokens.take()) } else { (None, word) };
        let operands = if self.tokens.peek() == ";" { Vec::new() } else { self.list(Self::operand)? };
        self.entry.statements.push(Statement { line, guard, opcode, operands, labelled });
        self.tokens.expect(";")
    }

    fn operand(&mut self) -> Result<Operand, Refusal> {
        if self.tokens.accept("{") {
            let parts = self.list(Self::atom)?;
            return self.tokens.expect("}").map(|()| Operand::Vector(parts));
        }
        if self.tokens.accept("[") {
            let base = Box::new(self.atom()?);
            let offset = if self.tokens.accept("+") { self.atom()? } else { Operand::Integer(0) };
            let Operand::Integer(offset) = offset else { return self.tokens.refuse("a variable offset".into()) };
            return self.tokens.expect("]").map(|()| Operand::Address(base, offset));
        }
        let atom = self.atom()?;
        Ok(if self.tokens.accept("|") { Operand::Pair(Box::new([atom, self.atom()?])) } else { atom })
    }

    fn atom(&mut self) -> Result<Operand, Refusal> {
        let prefix = ["-", "!"].into_iter().find(|prefix| self.tokens.accept(prefix));
        let token = self.tokens.take();
        let operand = match token.as_bytes() {
            [b'0', b'f' | b'F', ..] => u32::from_str_radix(&token[2..], 16).ok().map(Operand::Single),
            [b'0', b'd' | b'D', ..] => {
                u64::from_str_radix(&token[2..], 16).ok().map(f64::from_bits).map(Operand::Double)
            }
            [b'0'..=b'9', ..] if token.contains('.') => token.parse().ok().map(Operand::Double),
            [b'0'..=b'9', ..] => integer(token).map(Operand::Integer),
            _ => Some(self.named(token)),
        };
        match (prefix, operand) {
            (None, Some(operand)) => Ok(operand),
            (Some("-"), Some(Operand::Integer(value))) => Ok(Operand::Integer(value.wrapping_neg())),
            (Some("-"), Some(Operand::Double(value))) => Ok(Operand::Double(-value)),
            (Some("!"), Some(Operand::Register(register))) => Ok(Operand::Not(register)),
            _ => self.tokens.refuse(format!("the operand `{}{token}`", prefix.unwrap_or(""))),
        }
    }

    fn named(&mut self, name: &'static str) -> Operand {
        if let Some(operand) = self.scopes.iter().rev().find_map(|scope| scope.find(name)) {
            return operand;
        }
        let Some(&variable) = self.outer.get(name) else { return Operand::Name(name) };
        let index = self.entry.variables.len();
        self.scopes[0].variables.insert(name, index);
        self.entry.variables.push(variable);
        Operand::Variable(index)
    }

    /// One or more items, with commas between them.
    fn list<T>(&mut self, item: impl Fn(&mut Self) -> Result<T, Refusal>) -> Result<Vec<T>, Refusal> {
        let mut items = vec![item(self)?];
        while self.tokens.accept(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn scope(&mut self) -> &mut Scope {
        self.scopes.last_mut().expect("the outermost scope stays open")
    }
}
