//! Splits PTX into words, strings and punctuation.

use super::{Refusal, Space, Variable};

/// A position in some text.
#[derive(Clone, Copy)]
pub struct Tokens {
    rest: &'static str,
    /// The line of the token last taken, counted from 1.
    pub line: u32,
}

impl Tokens {
    pub fn new(text: &'static str) -> Self {
        Self { rest: text, line: 1 }
    }

    /// The next token, which is empty at the end.
    pub fn take(&mut self) -> &'static str {
        self.skip_blanks();
        let bytes = self.rest.as_bytes();
        let mut length = 0;
        loop {
            match bytes[length..] {
                [b':', b':', ..] => length += 2,
                [byte, ..] if byte.is_ascii_alphanumeric() || b"_$%.".contains(&byte) => length += 1,
                _ => break,
            }
        }
        if length == 0 {
            let string = self.rest.strip_prefix('"').and_then(|rest| rest.find('"'));
            length = string.map_or_else(|| self.rest.chars().next().map_or(0, char::len_utf8), |inside| inside + 2);
        }
        self.advance(length)
    }

    fn skip_blanks(&mut self) {
        loop {
            self.advance(self.rest.len() - self.rest.trim_ascii_start().len());
            let end = match self.rest.as_bytes() {
                [b'/', b'/', ..] => self.rest.find('\n'),
                [b'/', b'*', ..] => self.rest.find("*/").map(|at| at + 2),
                _ => return,
            };
            self.advance(end.unwrap_or(self.rest.len()));
        }
    }

    fn advance(&mut self, length: usize) -> &'static str {
        let passed;
        (passed, self.rest) = self.rest.split_at(length);
        self.line += passed.bytes().filter(|&byte| byte == b'\n').count() as u32;
        passed
    }

    pub fn peek(mut self) -> &'static str {
        self.take()
    }

    /// Takes `token` if it comes next.
    pub fn accept(&mut self, token: &str) -> bool {
        let mut ahead = *self;
        let found = ahead.take() == token;
        if found {
            *self = ahead;
        }
        found
    }

    pub fn expect(&mut self, token: &str) -> Result<(), Refusal> {
        match self.take() {
            found if found == token => Ok(()),
            found => self.refuse(format!("expected `{token}`, found `{found}`")),
        }
    }

    pub fn refuse<T>(&self, reason: String) -> Result<T, Refusal> {
        Err(Refusal { line: self.line, reason })
    }

    /// A size or a count. The bound keeps sums of them from overflowing.
    pub fn count(&mut self) -> Result<usize, Refusal> {
        let token = self.take();
        match integer(token) {
            Some(count) if count <= 1 << 24 => Ok(count as usize),
            _ => self.refuse(format!("expected a count, found `{token}`")),
        }
    }

    /// The size in bits of the type that comes next.
    pub fn type_bits(&mut self) -> Result<u32, Refusal> {
        match self.take() {
            ".pred" => Ok(1),
            ".b8" | ".u8" | ".s8" => Ok(8),
            ".b16" | ".u16" | ".s16" | ".f16" => Ok(16),
            ".b32" | ".u32" | ".s32" | ".f32" | ".f16x2" => Ok(32),
            ".b64" | ".u64" | ".s64" | ".f64" => Ok(64),
            other => self.refuse(format!("the type `{other}`")),
        }
    }

    /// A declaration after its space, such as `.align 8 .b8 name[24]`. Only an external one has no length.
    pub fn variable(&mut self, space: Space, external: bool) -> Result<(&'static str, Variable), Refusal> {
        let alignment = if self.accept(".align") { Some(self.count()?) } else { None };
        let element = self.type_bits()? as usize / 8;
        let (name, alignment) = (self.take(), alignment.unwrap_or(element));
        if !alignment.is_power_of_two() {
            return self.refuse(format!("an alignment of {alignment}"));
        }
        let mut bytes = Some(element);
        if self.accept("[") {
            bytes = if external { None } else { Some(element * self.count()?) };
            self.expect("]")?;
        }
        Ok((name, Variable { space, alignment, bytes }))
    }
}

/// The value of an integer literal.
pub fn integer(token: &str) -> Option<u64> {
    let digits = token.strip_suffix('U').unwrap_or(token);
    let (digits, radix) = match digits.as_bytes() {
        [b'0', b'x' | b'X', ..] => (&digits[2..], 16),
        [b'0', b'b' | b'B', ..] => (&digits[2..], 2),
        [b'0', ..] => (digits, 8),
        _ => (digits, 10),
    };
    u64::from_str_radix(digits, radix).ok()
}
