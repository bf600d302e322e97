//! What the user sees. Results go to standard output, and all else to standard error.

use std::{
    fmt::Display,
    io::{Write, stderr, stdout},
};

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// Unlike `println!`, this does not panic on a closed pipe.
pub fn result(line: impl Display) -> Result<()> {
    writeln!(stdout(), "{line}").context("standard output")
}

/// An error, a warning or a note. If it cannot be shown, there is nowhere left to say so.
pub fn remark(kind: &str, text: impl Display) {
    let _ = writeln!(stderr(), "{kind}: {text}");
}

pub fn warnings(warnings: &[String]) {
    warnings.iter().for_each(|warning| remark("warning", warning));
}

/// A bar that shows only on a terminal, and that clears itself.
pub fn progress(count: usize, unit: &'static str) -> ProgressBar {
    let style =
        ProgressStyle::with_template("{wide_bar} {pos}/{len} {msg}, {eta} left").expect("the template is valid");
    ProgressBar::new(count as u64).with_style(style).with_message(unit).with_finish(ProgressFinish::AndClear)
}
