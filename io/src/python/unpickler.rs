//! The stack machine of pickle's binary protocols, 1 to 5. Opcodes carry the names that `pickletools` gives them.

use std::collections::HashMap;

use super::pickle::{Id, Object, Pickle, Value};
use crate::error::Parsed;

/// An opcode makes at most one value, so this bounds memory. A tensor takes a few dozen.
const MOST_OPCODES: usize = 4_000_000;

const STOP: u8 = b'.';

impl<'a> Pickle<'a> {
    pub(crate) fn parse(bytes: &'a [u8]) -> Parsed<Self> {
        let mut machine = Unpickler { rest: bytes, ..Unpickler::default() };
        for _ in 0..MOST_OPCODES {
            let position = bytes.len() - machine.rest.len();
            let damaged = || format!("the pickle is damaged or cut short at byte {position}");
            let opcode = machine.take(1).ok_or_else(damaged)?[0];
            if opcode == STOP {
                let root = machine.pop().ok_or_else(damaged)?;
                return Ok(Self { values: machine.values, root });
            }
            machine.step(opcode).ok_or_else(damaged)?;
        }
        Err(format!("the pickle has more than {MOST_OPCODES} instructions"))
    }
}

#[derive(Default)]
struct Unpickler<'a> {
    rest: &'a [u8],
    values: Vec<Value<'a>>,
    stack: Vec<Id>,
    /// The heights of the stack at each open MARK.
    marks: Vec<usize>,
    /// A map, since the file chooses the keys and a table would have to be as long as the largest.
    memo: HashMap<u64, Id>,
}

impl<'a> Unpickler<'a> {
    /// Runs one opcode. `None` means that it is unknown, or that its operands are missing.
    fn step(&mut self, opcode: u8) -> Option<()> {
        match opcode {
            0x80 => _ = self.take(1)?,                                         // PROTO
            0x95 => _ = self.take(8)?,                                         // FRAME
            b'(' => self.marks.push(self.stack.len()),                         // MARK
            b'0' => _ = self.pop()?,                                           // POP
            b'1' => _ = self.pop_to_mark()?,                                   // POP_MARK
            b'2' => self.stack.push(self.top()?),                              // DUP
            b'q' => self.put(1)?,                                              // BINPUT
            b'r' => self.put(4)?,                                              // LONG_BINPUT
            0x94 => _ = self.memo.insert(self.memo.len() as u64, self.top()?), // MEMOIZE
            b'h' => self.get(1)?,                                              // BINGET
            b'j' => self.get(4)?,                                              // LONG_BINGET
            b'a' | b'e' | 0x90 => {
                // APPEND, APPENDS, ADDITEMS. A subclass of list is an object, whose members no reader needs.
                let added = if opcode == b'a' { self.pop_many(1) } else { self.pop_to_mark() }?;
                if let Value::Sequence(members) = self.top_mut()? {
                    members.extend(added);
                }
            }
            b's' | b'u' => {
                // SETITEM, SETITEMS
                let added = if opcode == b's' { self.pop_many(2) } else { self.pop_to_mark() };
                self.top_object()?.items.extend(added.filter(|items| items.len() % 2 == 0)?);
            }
            b'b' => self.top_object()?.state = Some(self.pop()?), // BUILD
            _ => {
                let value = self.make(opcode)?;
                self.stack.push(self.values.len());
                self.values.push(value);
            }
        }
        Some(())
    }

    /// Runs an opcode that makes a new value.
    fn make(&mut self, opcode: u8) -> Option<Value<'a>> {
        Some(match opcode {
            b'N' => Value::Opaque,                                                      // NONE
            b'G' => self.take(8).map(|_| Value::Opaque)?,                               // BINFLOAT
            0x88 => Value::Integer(1),                                                  // NEWTRUE
            0x89 => Value::Integer(0),                                                  // NEWFALSE
            b'K' => Value::Integer(self.unsigned(1)? as i64),                           // BININT1
            b'M' => Value::Integer(self.unsigned(2)? as i64),                           // BININT2
            b'J' => signed(self.take(4)?),                                              // BININT
            0x8a => signed(self.counted(1)?),                                           // LONG1
            0x8b => signed(self.counted(4)?),                                           // LONG4
            b'I' | b'L' => decimal(self.line()?),                                       // INT, LONG
            0x8c => Value::Text(self.counted(1)?),                                      // SHORT_BINUNICODE
            b'X' => Value::Text(self.counted(4)?),                                      // BINUNICODE
            0x8d => Value::Text(self.counted(8)?),                                      // BINUNICODE8
            b'C' | b'U' => Value::Bytes(self.counted(1)?), // SHORT_BINBYTES, SHORT_BINSTRING
            b'B' | b'T' => Value::Bytes(self.counted(4)?), // BINBYTES, BINSTRING
            0x8e | 0x96 => Value::Bytes(self.counted(8)?), // BINBYTES8, BYTEARRAY8
            b')' | b']' | 0x8f => Value::Sequence(Vec::new()), // EMPTY_TUPLE, EMPTY_LIST, EMPTY_SET
            b't' | b'l' | 0x91 => Value::Sequence(self.pop_to_mark()?), // TUPLE, LIST, FROZENSET
            0x85..=0x87 => Value::Sequence(self.pop_many(usize::from(opcode - 0x84))?), // TUPLE1 to TUPLE3
            b'}' => Value::Object(Object::default()),      // EMPTY_DICT
            b'Q' => Value::Persistent(self.pop()?),        // BINPERSID
            b'c' => Value::Global { module: self.line()?, name: self.line()? }, // GLOBAL
            0x93 => Value::Global { name: self.pop_text()?, module: self.pop_text()? }, // STACK_GLOBAL
            b'R' | 0x81 | 0x92 => {
                // REDUCE, NEWOBJ, and NEWOBJ_EX, which adds keywords.
                let operands = self.pop_many(if opcode == 0x92 { 3 } else { 2 })?;
                Value::Object(Object { call: Some((operands[0], operands[1])), ..Object::default() })
            }
            _ => return None,
        })
    }

    fn take(&mut self, count: usize) -> Option<&'a [u8]> {
        self.rest.split_off(..count)
    }

    fn unsigned(&mut self, width: usize) -> Option<u64> {
        Some(self.take(width)?.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)))
    }

    /// Bytes that follow their own length.
    fn counted(&mut self, width: usize) -> Option<&'a [u8]> {
        let count = self.unsigned(width)?;
        self.take(count.try_into().ok()?)
    }

    fn line(&mut self) -> Option<&'a [u8]> {
        let length = self.rest.iter().position(|&byte| byte == b'\n')?;
        Some(&self.take(length + 1)?[..length])
    }

    fn top(&self) -> Option<Id> {
        self.stack.last().copied()
    }

    fn top_mut(&mut self) -> Option<&mut Value<'a>> {
        self.top().map(|id| &mut self.values[id])
    }

    fn top_object(&mut self) -> Option<&mut Object> {
        if let Value::Object(object) = self.top_mut()? { Some(object) } else { None }
    }

    fn pop(&mut self) -> Option<Id> {
        self.stack.pop()
    }

    fn pop_text(&mut self) -> Option<&'a [u8]> {
        let id = self.pop()?;
        if let Value::Text(text) = self.values[id] { Some(text) } else { None }
    }

    fn pop_many(&mut self, count: usize) -> Option<Vec<Id>> {
        Some(self.stack.drain(self.stack.len().checked_sub(count)?..).collect())
    }

    fn pop_to_mark(&mut self) -> Option<Vec<Id>> {
        let mark = self.marks.pop()?;
        self.pop_many(self.stack.len().checked_sub(mark)?)
    }

    fn put(&mut self, width: usize) -> Option<()> {
        let key = self.unsigned(width)?;
        self.memo.insert(key, self.top()?);
        Some(())
    }

    fn get(&mut self, width: usize) -> Option<()> {
        let key = self.unsigned(width)?;
        self.stack.push(*self.memo.get(&key)?);
        Some(())
    }
}

/// A little-endian integer in two's complement.
fn signed(bytes: &[u8]) -> Value<'static> {
    let sign = bytes.last().map_or(0, |&top| i64::from(top as i8) >> 7);
    match bytes.len() {
        0..=8 => Value::Integer(bytes.iter().rev().fold(sign, |value, &byte| value << 8 | i64::from(byte))),
        _ => Value::Opaque,
    }
}

fn decimal(line: &[u8]) -> Value<'static> {
    String::from_utf8_lossy(line).trim_end_matches('L').parse().map_or(Value::Opaque, Value::Integer)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_is_recorded_and_not_made() {
        let pickle = Pickle::parse(b"\x80\x02cmy.module\nmake\nX\x02\0\0\0hi\x85R.").unwrap();
        let (name, arguments) = pickle.call_into("my", pickle.root).unwrap();
        assert_eq!((name, pickle.text(arguments[0])), ("make", Some("hi")));
        assert!(pickle.call_into("torch", pickle.root).is_none());
    }

    #[test]
    fn integers_keep_their_sign() {
        for (bytes, expected) in [(&b"J\xfe\xff\xff\xff."[..], -2), (b"\x8a\x02\xff\x00.", 255), (b"\x8a\0.", 0)] {
            let pickle = Pickle::parse(bytes).unwrap();
            assert!(matches!(*pickle.value(pickle.root), Value::Integer(value) if value == expected));
        }
    }

    #[test]
    fn nesting_sharing_and_cycles_cost_only_their_bytes() {
        let nested = [&b"N"[..], &b"\x85".repeat(300_000), b"."].concat();
        let doubling = [&b"N"[..], &b"2\x86".repeat(200), b"."].concat();
        for bytes in [&nested[..], &doubling, b"]r\xff\xff\xff\xffj\xff\xff\xff\xffa."] {
            assert!(Pickle::parse(bytes).unwrap().values.len() <= bytes.len());
        }
    }

    #[test]
    fn missing_operands_are_errors() {
        let endless = b"(".repeat(MOST_OPCODES + 1);
        for bytes in [&b""[..], b".", b"\x8e\xff\xff\xff\xff\xff\xff\xff\x7f.", b"h\x01.", b"N(0t.", b"}(Nu.", &endless]
        {
            assert!(Pickle::parse(bytes).is_err());
        }
    }
}
