//! The `evsharp` command line.

mod bench;
mod comparison;
mod dataset;
mod deblur;
mod demo;
mod device;
mod engine;
mod eval;
mod info;
mod pack;
mod reading;
mod report;
mod signals;
mod simulate;
mod train;
mod tune;
mod verify;

use std::process::ExitCode;

use clap::Parser;

/// Event-based motion deblurring: blurry frames and an event camera's events in, sharp frames at any instant out.
#[derive(Parser)]
#[command(name = "evsharp", version)]
enum Command {
    Deblur(deblur::Arguments),
    Info(info::Arguments),
    Pack(pack::Arguments),
    Eval(eval::Arguments),
    Tune(tune::Arguments),
    Simulate(simulate::Arguments),
    Train(Box<train::Arguments>),
    Demo(demo::Arguments),
    Verify(verify::Arguments),
    Bench(bench::Arguments),
}

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Deblur(arguments) => deblur::run(&arguments),
        Command::Info(arguments) => info::run(&arguments),
        Command::Pack(arguments) => pack::run(&arguments),
        Command::Eval(arguments) => eval::run(&arguments),
        Command::Tune(arguments) => tune::run(&arguments),
        Command::Simulate(arguments) => simulate::run(&arguments),
        Command::Train(arguments) => train::run(&arguments),
        Command::Demo(arguments) => demo::run(&arguments),
        Command::Verify(arguments) => verify::run(&arguments),
        Command::Bench(arguments) => bench::run(&arguments),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            report::remark("error", format_args!("{error:#}"));
            ExitCode::FAILURE
        }
    }
}
