//! A header of marked lines, which need not say where it ends.

use std::path::Path;

use crate::{error::Parsed, limits::HEADER_BYTES, stream::window::Window};

/// How a format writes its header.
#[derive(Clone, Copy)]
pub(crate) struct Syntax {
    /// What each line starts with.
    pub(crate) mark: u8,
    /// The line that ends the header, in files that have one.
    pub(crate) last_line: &'static str,
}

/// A header.
#[derive(Default)]
pub(crate) struct Preamble {
    /// Its lines, each without the mark and the spaces around it.
    text: String,
    /// The bytes that it takes.
    pub(crate) length: usize,
    /// Whether the bytes ran out in a further line.
    is_cut: bool,
}

impl Preamble {
    /// The header at the start of `bytes`, as far as they reach.
    pub(crate) fn parse(bytes: &[u8], syntax: Syntax) -> Self {
        let mut header = Self::default();
        for line in bytes.split_inclusive(|&byte| byte == b'\n') {
            // The first word of the data may start with the mark too, but does not go on as text does.
            let is_text = line.iter().take(4).all(u8::is_ascii) && !has_control_bytes(line);
            let goes_on = bytes.get(header.length + line.len()) == Some(&syntax.mark);
            let is_too_short = line.len() < 4 && !line.ends_with(b"\r\n") && !goes_on;
            if line[0] != syntax.mark || !is_text || is_too_short {
                break;
            }
            header.is_cut = !line.ends_with(b"\n");
            if header.is_cut {
                break;
            }
            header.length += line.len();
            let line = String::from_utf8_lossy(line[1..].trim_ascii());
            header.text.extend([&line, "\n"]);
            if line.eq_ignore_ascii_case(syntax.last_line) {
                break;
            }
        }
        header
    }

    pub(crate) fn read(path: &Path, syntax: Syntax) -> Parsed<Self> {
        let mut file = Window::of_file(path).map_err(|cause| cause.to_string())?;
        let mut reach = 1 << 12;
        while reach <= HEADER_BYTES {
            let bytes = file.at(0, reach).map_err(|cause| cause.to_string())?;
            let header = Self::parse(bytes, syntax);
            if bytes.len() < reach && header.is_cut {
                return Err(format!("the file is cut short in its header, at byte {}", bytes.len()));
            }
            if bytes.len() < reach || !header.is_cut && header.length < reach / 2 {
                return Ok(header);
            }
            reach *= 4;
        }
        Err(format!("its header takes more than {} bytes", HEADER_BYTES / 2))
    }

    /// What follows `key` and a space, in the first line that starts with them in any case.
    pub(crate) fn value(&self, key: &str) -> Option<&str> {
        self.text.lines().find_map(|line| {
            let (start, rest) = line.split_at_checked(key.len())?;
            (start.eq_ignore_ascii_case(key) && rest.starts_with([' ', '\t'])).then(|| rest.trim())
        })
    }

    pub(crate) fn first_line(&self) -> &str {
        self.text.lines().next().unwrap_or_default()
    }
}

/// Whether any byte is one that text does not hold.
pub(crate) fn has_control_bytes(bytes: &[u8]) -> bool {
    bytes.iter().any(|byte| byte.is_ascii_control() && !matches!(byte, b'\t' | b'\r' | b'\n'))
}
