//! Running ffmpeg and ffprobe, which read and write video files.

use std::{
    ffi::OsString,
    fs::File,
    io::{ErrorKind, Read, Seek},
    path::Path,
    process::{Child, Command, Stdio},
};

use crate::error::{Described, Parsed};

/// A running program, which ends when this is dropped.
pub(crate) struct Process {
    pub(crate) child: Child,
    name: String,
    /// A file, since a pipe that nobody reads would fill up and block it.
    log: File,
}

/// `program`, quiet, and with no input or output yet.
pub(crate) fn command(program: &str) -> Command {
    let mut command = Command::new(program);
    command.args(["-v", "error"]).stdin(Stdio::null()).stdout(Stdio::null());
    command
}

/// A path that cannot be taken for an option or an address.
pub(crate) fn url(path: &Path) -> OsString {
    OsString::from_iter(["file:".as_ref(), path.as_os_str()])
}

impl Process {
    pub(crate) fn start(command: &mut Command) -> Parsed<Self> {
        let (name, log) = (command.get_program().display().to_string(), tempfile::tempfile().described()?);
        match command.stderr(log.try_clone().described()?).spawn() {
            Ok(child) => Ok(Self { child, name, log }),
            Err(cause) if cause.kind() == ErrorKind::NotFound => Err(format!(
                "a video file needs {name}, which is not on the PATH; install ffmpeg, or use a folder of images"
            )),
            Err(cause) => Err(format!("{name} cannot be run: {cause}")),
        }
    }

    /// Closes its input, and waits for it to succeed. It gives the last line that it complained in, if any.
    pub(crate) fn finish(&mut self) -> Parsed<Option<String>> {
        drop(self.child.stdout.take());
        let (status, mut log) = (self.child.wait().described()?, Vec::new());
        self.log.rewind().and_then(|()| self.log.read_to_end(&mut log)).described()?;
        match String::from_utf8_lossy(&log).trim_end().lines().last().map(str::to_owned) {
            complaint if status.success() => Ok(complaint),
            complaint => Err(format!("{} failed: {}", self.name, complaint.unwrap_or(status.to_string()))),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // It may have ended already.
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
