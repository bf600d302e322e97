//! The names of a table's columns.

use crate::{TimeUnit, error::Parsed};

/// A header with case, punctuation and units taken out: `Time Stamp (us)` is `timestamp` in microseconds.
pub(crate) struct Header {
    columns: Vec<(String, Option<TimeUnit>)>,
}

impl Header {
    pub(crate) fn new<Name: AsRef<[u8]>>(fields: &[Name]) -> Self {
        let column = |field: &Name| {
            let text = String::from_utf8_lossy(field.as_ref()).to_lowercase();
            // A micro sign in a legacy encoding must not turn "µs" into "s".
            let text = text.replace(char::REPLACEMENT_CHARACTER, "u");
            let mut words: Vec<_> =
                text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
            let suffix = words.last().copied().filter(|_| words.len() > 1);
            let unit = suffix.and_then(|word| word.parse().ok());
            if unit.is_some() || matches!(suffix, Some("px" | "pixel" | "pixels")) {
                words.pop();
            }
            (words.concat(), unit)
        };
        Self { columns: fields.iter().map(column).collect() }
    }

    pub(super) fn width(&self) -> usize {
        self.columns.len()
    }

    /// Whether a column has any of `names`.
    pub(crate) fn has(&self, names: &[&str]) -> bool {
        self.columns.iter().any(|(name, _)| names.contains(&name.as_str()))
    }

    /// The column with the earliest of `names`, whose first is the one that messages use.
    pub(crate) fn find(&self, names: &[&str]) -> Parsed<usize> {
        for wanted in names {
            let mut matching = self.columns.iter().enumerate().filter(|(_, (name, _))| name == wanted);
            match (matching.next(), matching.next()) {
                (Some((index, _)), None) => return Ok(index),
                (Some(_), Some(_)) => return Err(format!("the header has two columns called {wanted}")),
                _ => {}
            }
        }
        Err(format!("the header has no column called {}", names[..3].join(" or ")))
    }

    /// The unit of time that a column's name ends in.
    pub(crate) fn unit(&self, column: usize) -> Option<TimeUnit> {
        self.columns.get(column)?.1
    }
}
