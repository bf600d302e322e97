//! Gives each register, literal and special register a row.
//!
//! nvcc names thousands of registers, nearly all for a few instructions each. Those that live between two labels share
//! rows, which keeps a warp in the CPU's cache and leaves little to poison when it starts.

use std::collections::HashMap;

use super::Special;
use crate::interpreter::{
    ptx::{Entry, Operand, Statement},
    registers::{PerFile, Register, file},
};

#[derive(Default)]
pub struct Rows {
    /// The place of each of the entry's registers.
    pub registers: Vec<Register>,
    /// How many rows there are.
    pub counts: PerFile<u32>,
    /// How many of the first rows might be read before they are written.
    pub lasting: PerFile<u32>,
    /// Rows that hold a literal, by its value and its size.
    pub literals: HashMap<(u64, u32), Register>,
    pub specials: Vec<(Special, Register)>,
}

#[derive(Clone, Copy, PartialEq)]
enum Life {
    Unused,
    /// Written for certain by the statement `first`, and last mentioned by `last`, with no label between them.
    Brief {
        first: usize,
        last: usize,
    },
    Lasting,
}

impl Rows {
    pub fn assign(entry: &Entry) -> Self {
        let lives = lives(entry);
        let registers = entry.registers.iter().map(|&bits| Register { row: 0, bits }).collect();
        let mut rows = Self { registers, ..Self::default() };
        // Sorting puts a statement's births before its deaths, so its results never share rows with its sources.
        let mut changes = Vec::new();
        for (register, life) in lives.into_iter().enumerate() {
            match life {
                Life::Unused => {}
                Life::Brief { first, last } => changes.extend([(first, false, register), (last, true, register)]),
                Life::Lasting => rows.registers[register] = rows.add(entry.registers[register]),
            }
        }
        rows.lasting = rows.counts;
        changes.sort_unstable();
        let mut free = PerFile::<Vec<u32>>::default();
        for (_, dies, register) in changes {
            let Register { row, bits } = rows.registers[register];
            if dies {
                free[file(bits)].push(row);
            } else {
                rows.registers[register].row = free[file(bits)].pop().unwrap_or_else(|| rows.add(bits).row);
            }
        }
        rows
    }

    pub fn add(&mut self, bits: u32) -> Register {
        let count = &mut self.counts[file(bits)];
        *count += 1;
        Register { row: *count - 1, bits }
    }

    pub fn literal(&mut self, value: u64, bits: u32) -> Register {
        let register = self.literals.get(&(value, bits)).copied().unwrap_or_else(|| self.add(bits));
        self.literals.insert((value, bits), register);
        register
    }

    pub fn special(&mut self, special: Special) -> Register {
        self.specials.iter().find(|(known, _)| *known == special).map(|&(_, register)| register).unwrap_or_else(|| {
            let register = self.add(32);
            self.specials.push((special, register));
            register
        })
    }
}

fn lives(entry: &Entry) -> Vec<Life> {
    let mut lives = vec![Life::Unused; entry.registers.len()];
    let mut label = 0;
    for (index, statement) in entry.statements.iter().enumerate() {
        if statement.labelled {
            label = index;
        }
        let (results, sources) = statement.operands.split_at(usize::from(always_writes(statement)));
        let sources = sources.iter().chain(&statement.guard).map(|operand| (operand, false));
        for (operand, written) in sources.chain(results.iter().map(|operand| (operand, true))) {
            operand.registers(&mut |register| {
                lives[register] = match lives[register] {
                    Life::Unused if written => Life::Brief { first: index, last: index },
                    Life::Brief { first, .. } if first >= label => Life::Brief { first, last: index },
                    _ => Life::Lasting,
                }
            });
        }
    }
    lives
}

/// Whether the first operand is a result in every lane that passes the statement.
fn always_writes(statement: &Statement) -> bool {
    let has_result = !matches!(statement.operands.first(), None | Some(Operand::Address(..)));
    has_result && statement.guard.is_none() && !statement.opcode.starts_with("bar")
}
