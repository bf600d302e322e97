//! Whole commands, from files to files, each beside the time that the engine needs for the same images.
//!
//! The inputs are simulated, and stay in `target/tmp/commands`.

mod footage;

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    time::Instant,
};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use footage::{Footage, Format};

const DAVIS: Footage = Footage::new(346, 260, 1, 60);
const RIG: Footage = Footage::new(1280, 640, 4, 16);
const LONG: Footage = Footage::new(1280, 720, 1, 100);

/// Each recording, with its method and the latent frames for each frame.
const DEBLURS: [(Footage, &str, usize); 18] = [
    (Footage { frames: 2, ..RIG }, "san", 7),
    (RIG, "san", 1),
    (Footage { frames: 1, ..RIG }, "san", 1),
    (Footage::new(240, 180, 1, 100), "san", 1),
    (DAVIS, "san", 1),
    (Footage { threshold: 0.8, ..DAVIS }, "san", 1),
    (Footage { threshold: 0.05, ..DAVIS }, "san", 1),
    (Footage { format: Format::Text, ..DAVIS }, "san", 1),
    (Footage { frames: 2, ..DAVIS }, "san", 50),
    (Footage { frames: 1, ..DAVIS }, "san", 1),
    (Footage::new(641, 479, 1, 4), "san", 7),
    (Footage::new(1920, 1080, 4, 2), "san", 7),
    (Footage::new(3840, 2160, 4, 1), "san", 3),
    (DAVIS, "edi", 7),
    (Footage { format: Format::Text, ..DAVIS }, "edi", 1),
    (Footage { format: Format::Scientific, frames: 20, ..DAVIS }, "edi", 1),
    (RIG, "edi", 7),
    (LONG, "edi", 1),
];

#[derive(Parser)]
struct Program {
    /// Only the rows that hold this text
    #[arg(default_value = "")]
    filter: String,
    /// The binary, which must have been built
    #[arg(long, default_value = concat!(env!("CARGO_TARGET_TMPDIR"), "/../release/evsharp"))]
    evsharp: PathBuf,
    /// Where it computes
    #[arg(long, default_value = "cpu")]
    device: String,
    /// Where the inputs are kept
    #[arg(long, default_value = concat!(env!("CARGO_TARGET_TMPDIR"), "/commands"))]
    inputs: PathBuf,
    /// Cargo passes it.
    #[arg(long, hide = true)]
    bench: bool,
}

impl Program {
    /// Gives its standard output.
    fn run(&self, words: &str, paths: &[&Path]) -> Result<Vec<u8>> {
        let output = Command::new(&self.evsharp).args(words.split(' ')).args(paths).output();
        let output = output.with_context(|| format!("{}; build evsharp-cli first", self.evsharp.display()))?;
        ensure!(output.status.success(), "evsharp {words}: {}", String::from_utf8_lossy(&output.stderr));
        Ok(output.stdout)
    }

    /// The median seconds of up to five runs. The words end in `-o` if the command writes a folder.
    fn time(&self, words: &str, input: Option<&Path>) -> Result<f64> {
        let mut seconds = Vec::new();
        while seconds.len() < 5 && seconds.iter().sum::<f64>() < 3.0 {
            let (output, start) = (tempfile::tempdir_in(&self.inputs)?, Instant::now());
            self.run(words, &Vec::from_iter(words.ends_with("-o").then(|| output.path()).into_iter().chain(input)))?;
            seconds.push(start.elapsed().as_secs_f64());
        }
        seconds.sort_by(f64::total_cmp);
        Ok(seconds[seconds.len() / 2])
    }

    /// The seconds of the library, once it is warm, for `images` latent frames in memory.
    fn engine(&self, options: &str, images: usize) -> Result<f64> {
        let printed = self.run(&format!("bench --json --measure whole --device {} {options}", self.device), &[])?;
        let findings: serde_json::Value = serde_json::from_slice(&printed)?;
        Ok(images as f64 * findings["seconds"].as_f64().context("bench gave no time")?)
    }

    fn deblur(&self, (footage, method, latents): (Footage, &str, usize)) -> Result<()> {
        let Footage { size, ratio, frames, format, .. } = footage;
        let format = format!("{format:?}").to_lowercase();
        let name = format!("`deblur`, {} | {size} | {ratio} | {frames} x {latents} | {format}", method.to_uppercase());
        if name.contains(&self.filter) {
            let (folder, density) = footage.make(self, &self.inputs)?;
            let words = format!("deblur --method {method} --count {latents} --device {} -o", self.device);
            let work =
                format!("--method {method} --size {size} --ratio {ratio} --latents {latents} --events {density}");
            let (whole, engine) = (self.time(&words, Some(&folder))?, self.engine(&work, frames * latents)?);
            println!("| {name}, {density:.1} | {whole:.3} | {engine:.3} | {:.2} |", whole / engine);
        }
        Ok(())
    }

    fn datasets(&self) -> Result<()> {
        let (simulate, dataset) = ("simulate --size 346x260 --train 0 --test 4 -o", self.inputs.join("dataset"));
        let name = "`eval`, SAN | 346x260 | 1 | 8 x 7 |";
        if name.contains(&self.filter) {
            if !dataset.exists() {
                self.run(simulate, &[&dataset])?;
            }
            let whole = self.time(&format!("eval --device {}", self.device), Some(&dataset))?;
            let engine = self.engine("--size 346x260 --ratio 1", 56)?;
            println!("| {name} | {whole:.3} | {engine:.3} | {:.2} |", whole / engine);
        }
        let name = "`simulate` | 96x96 | 1 | 200 pairs |";
        if name.contains(&self.filter) {
            println!("| {name} | {:.3} | | |", self.time("simulate --train 200 --test 0 -o", None)?);
        }
        Ok(())
    }
}

fn main() -> Result<()> {
    let program = Program::parse();
    fs::create_dir_all(&program.inputs)?;
    println!(
        "| command | frame | ratio | frames x latents | events, for each pixel | command, s | engine, s | ratio |"
    );
    println!("{}|", "|---".repeat(8));
    DEBLURS.into_iter().try_for_each(|row| program.deblur(row))?;
    program.datasets()
}
