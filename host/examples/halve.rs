//! Rewrites weights in f16, as the bundled ones are: `halve FROM TO`.

use std::{env, error::Error, fs};

fn main() -> Result<(), Box<dyn Error>> {
    let [_, from, to] = &Vec::from_iter(env::args_os())[..] else { return Err("usage: halve FROM TO".into()) };
    Ok(fs::write(to, evsharp::Weights::load(from)?.to_half_safetensors()?)?)
}
