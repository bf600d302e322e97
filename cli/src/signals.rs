//! Ending long work early, with its results kept.

use std::sync::{Arc, atomic::AtomicBool};

use anyhow::Result;
use signal_hook::{
    consts::{SIGINT, SIGTERM},
    flag,
};

/// What shells give for a command that Ctrl-C ended.
pub const INTERRUPTED: i32 = 130;

/// A signal sets the flag, and a second Ctrl-C ends the process at once.
pub fn stop_on_signals() -> Result<Arc<AtomicBool>> {
    let stop = Arc::new(AtomicBool::new(false));
    flag::register_conditional_shutdown(SIGINT, INTERRUPTED, stop.clone())?;
    flag::register(SIGINT, stop.clone())?;
    // Job schedulers send this one, some more than once, and follow it with SIGKILL themselves.
    flag::register(SIGTERM, stop.clone())?;
    Ok(stop)
}
