//! Wraps a few lines of PTX in a kernel, and launches it on an input and an output.

use evsharp_core::{Error, Result};
use evsharp_cuda::driver::{Access, Device, Launch, Mode};
use evsharp_verify::interpreter::Interpreter;

/// Thread `%t` of block `%b` is thread `%i` of the launch. `%from` and `%to` point to word `%i` of `%in` and `%out`,
/// and `%slot` to word `%t` of `tile`. `%first` holds in thread 0, and `%low` in warp 0.
const PROLOGUE: &str = "
    .reg .pred %p<8>, %first, %low; .reg .b16 %h<8>; .reg .b32 %r<32>, %t, %b, %i, %slot;
    .reg .b64 %d<8>, %in, %out, %from, %to; .shared .align 16 .b8 tile[4096];
    ld.param.u64 %in, [pointers]; ld.param.u64 %out, [pointers+8];
    mov.u32 %t, %tid.x; mov.u32 %b, %ctaid.x; mov.u32 %i, %ntid.x; mad.lo.u32 %i, %b, %i, %t;
    mad.wide.u32 %from, %i, 4, %in; mad.wide.u32 %to, %i, 4, %out; mov.u32 %slot, tile;
    mad.lo.u32 %slot, %t, 4, %slot; setp.eq.u32 %first, %t, 0; setp.lt.u32 %low, %t, 32;";

/// The line of a body's first statement. Each statement has a line of its own.
pub const FIRST_LINE: u32 = 10;

/// A module whose kernel `test` runs `body`, with `directives` before it.
pub fn module(target: u32, directives: &str, body: &str) -> &'static str {
    let body: Vec<_> = body.split_inclusive(';').map(|statement| statement.trim().replace('\n', " ")).collect();
    let body = body.join("\n");
    format!(
        ".version 8.0 .target sm_{target} .address_size 64\n.extern .shared .align 16 .b8 dynamic[];
        .visible .entry test(.param .align 8 .b8 pointers[16]) {directives} {{{PROLOGUE}\n{body}\nret; }}"
    )
    .leak()
}

pub struct Bench {
    pub interpreter: Interpreter,
    pub ptx: &'static str,
    pub kernel: &'static str,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: usize,
    pub input: Vec<u32>,
    /// The output starts as zeros.
    pub output_words: usize,
    pub output_mode: Mode,
}

/// One block of two warps, with 1024 words each of input and output. The input counts from 100.
pub fn bench(body: &str) -> Bench {
    Bench {
        interpreter: Interpreter::ampere(),
        ptx: module(80, "", body),
        kernel: "test",
        grid: [1; 3],
        block: [64, 1, 1],
        shared_bytes: 0,
        input: (100..1124).collect(),
        output_words: 1024,
        output_mode: Mode::Update,
    }
}

impl Bench {
    pub fn threads(self, threads: u32) -> Self {
        Self { block: [threads, 1, 1], ..self }
    }

    pub fn blocks(self, blocks: u32) -> Self {
        Self { grid: [blocks, 1, 1], ..self }
    }

    pub fn run(&self) -> Result<Vec<u32>> {
        self.run_on(&self.interpreter)
    }

    pub fn run_on(&self, device: &dyn Device) -> Result<Vec<u32>> {
        let mut driver = device.open()?;
        // Both lie in one allocation, with initialised memory around them, as tensors do in an arena.
        let margin = [0; 64];
        let padding = vec![0; self.input.len().next_multiple_of(64) - self.input.len()];
        let arena = [&margin[..], &self.input, &padding, &margin, &vec![0; self.output_words], &margin].concat();
        let input = driver.allocate(4 * arena.len(), bytemuck::cast_slice(&arena))? + 256;
        let output = input + 4 * (self.input.len() + padding.len()) as u64 + 256;
        let outputs = output..output + 4 * self.output_words as u64;
        let recording = driver.record(&[Launch {
            ptx: self.ptx,
            kernel: self.kernel.into(),
            grid: self.grid,
            block: self.block,
            shared_bytes: self.shared_bytes,
            arguments: [input, output].map(u64::to_le_bytes).concat(),
            accesses: vec![
                Access { bytes: input..input + 4 * self.input.len() as u64, mode: Mode::Read },
                Access { bytes: outputs.clone(), mode: self.output_mode },
            ],
        }])?;
        driver.replay(recording)?;
        let mirror = driver.mirror(outputs)?;
        driver.download(mirror, 4 * self.output_words)?;
        Ok(bytemuck::cast_slice(driver.host(mirror)?).to_vec())
    }

    #[track_caller]
    pub fn output(&self) -> Vec<u32> {
        self.run().unwrap()
    }

    #[track_caller]
    pub fn fails(&self, kind: &str) -> String {
        cause(self.run().map(|_| self.ptx), kind)
    }
}

/// The cause of a failure, which must start with `kind`.
#[track_caller]
pub fn cause<T: std::fmt::Debug>(result: Result<T>, kind: &str) -> String {
    match result {
        Err(Error::Device { cause, .. }) if cause.starts_with(kind) => cause,
        other => panic!("expected `{kind}`, but got {other:?}"),
    }
}

/// `body` has a fault of a kind with `bad` in place of its `?`, and none with `good`.
#[track_caller]
pub fn twins(kind: &str, body: &str, bad: &str, good: &str) {
    twins_on(bench, kind, body, bad, good);
}

#[track_caller]
pub fn twins_on(bench: impl Fn(&str) -> Bench, kind: &str, body: &str, bad: &str, good: &str) {
    bench(&body.replace('?', good)).output();
    bench(&body.replace('?', bad)).fails(kind);
}
