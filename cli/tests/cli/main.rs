//! The `evsharp` binary, as a user runs it.

mod bench;
mod cameras;
mod deblur;
mod demo;
#[cfg(target_os = "linux")]
mod devices;
mod eval;
mod info;
mod pack;
mod simulate;
mod slow_motion;
mod train;
mod tune;
mod verify;
mod weights;

use std::{
    path::{Path, PathBuf},
    process::{Command, Output},
};

use evsharp::{Colour, Event, Size, Span};
use evsharp_io::{Image, Pixels};
use tempfile::TempDir;

const SIZE: Size = Size::new(21, 13);

/// A folder to work in. It starts with the recording `clip`: two flat frames, each of which brightens halfway through.
struct Desk(TempDir);

impl Desk {
    fn new() -> Self {
        Self::with_frames(Colour::Rgb, Pixels::U8([100, 50, 0].repeat(SIZE.area())))
    }

    fn with_frames(colour: Colour, pixels: Pixels) -> Self {
        let desk = Self(tempfile::tempdir().unwrap());
        let frames = [1000, 3000]
            .map(|start| (Image { size: SIZE, colour, pixels: pixels.clone() }, Span::new(start, start + 1200)));
        let everywhere =
            |t| (0..SIZE.area()).map(move |at| Event { t, x: (at % 21) as u16, y: (at / 21) as u16, brighter: true });
        evsharp_io::write_recording(
            desk.path("clip"),
            &frames,
            SIZE,
            &Vec::from_iter(everywhere(1600).chain(everywhere(3600))),
        )
        .unwrap();
        desk
    }

    fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    /// The line may start with `NAME=value` for the environment. No real GPU is seen.
    fn output(&self, line: &str) -> Output {
        let environment = Vec::from_iter(line.split(' ').map_while(|word| word.split_once('=')));
        let mut command = Command::new(env!("CARGO_BIN_EXE_evsharp"));
        command.args(line.split(' ').skip(environment.len())).env("CUDA_VISIBLE_DEVICES", "-1").envs(environment);
        let output = command.current_dir(self.0.path()).output().unwrap();
        // The stand-in driver says what it was told to fail.
        let log = String::from_utf8(output.stderr).unwrap();
        let ours = log.split_inclusive('\n').filter(|line| !line.starts_with("stand-in: "));
        Output { stderr: String::from_iter(ours).into(), ..output }
    }

    /// Runs a command that must succeed, and gives its standard output.
    #[track_caller]
    fn run(&self, line: &str) -> String {
        let output = self.output(line);
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// Runs a command that must fail, without a panic, with a message that holds `cause`.
    #[track_caller]
    fn refuses(&self, line: &str, cause: &str) {
        let output = self.output(line);
        let message = String::from_utf8(output.stderr).unwrap();
        assert!(matches!(output.status.code(), Some(1 | 2)) && output.stdout.is_empty(), "{line}: {message}");
        assert!(message.starts_with("error: ") && message.contains(cause), "{line}: {message}");
    }

    fn list(&self, folder: &str) -> Vec<String> {
        let entries = self.path(folder).read_dir().unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), bytes).unwrap();
    }

    /// Adds the dataset `set`, which `fixtures/dataset.py` describes.
    fn with_dataset(self) -> Self {
        self.write("set/test/step.npz", include_bytes!("../fixtures/dataset/test/step.npz"));
        self
    }
}
