//! Kernels that are ready to run, and the cache of them.

mod layout;
mod rows;
mod special;
mod turns;

use std::{
    collections::{HashMap, hash_map},
    sync::Arc,
};

pub use layout::Layout;
pub use rows::Rows;
pub use special::{Position, Special};

use super::{
    instructions::{self, Instruction},
    ptx::{Entry, Module, Refusal},
};

pub struct Kernel {
    pub instructions: Vec<Instruction>,
    pub rows: Rows,
    pub layout: Layout,
    pub largest_block: Option<[u32; 3]>,
    pub required_block: Option<[u32; 3]>,
}

impl Kernel {
    fn decode(entry: &Entry, target: u32) -> Result<Self, Refusal> {
        let (mut rows, layout) = (Rows::assign(entry), Layout::new(&entry.variables));
        let decode = |statement| {
            instructions::decode(statement, target, &mut rows, &layout)
                .map_err(|reason| Refusal { line: statement.line, reason })
        };
        let mut instructions = entry.statements.iter().map(decode).collect::<Result<Vec<_>, _>>()?;
        instructions.push(Instruction::exit(instructions.last().map_or(1, |last| last.line)));
        turns::assign(&mut instructions);
        Ok(Self {
            instructions,
            rows,
            layout,
            largest_block: entry.largest_block,
            required_block: entry.required_block,
        })
    }
}

/// Modules by the address and length of their text, each with the kernels that have been asked for.
#[derive(Default)]
pub struct Cache(HashMap<(usize, usize), (Module, Kernels)>);

type Kernels = HashMap<String, Arc<Kernel>>;

impl Cache {
    pub fn get(&mut self, ptx: &'static str, name: &str, capability: u32) -> Result<Arc<Kernel>, String> {
        let explain = |Refusal { line, reason }| format!("unknown instruction: {reason}, {}", place(ptx, name, line));
        let (module, kernels) = match self.0.entry((ptx.as_ptr().addr(), ptx.len())) {
            hash_map::Entry::Occupied(known) => known.into_mut(),
            hash_map::Entry::Vacant(new) => new.insert((Module::scan(ptx).map_err(explain)?, Kernels::new())),
        };
        if let Some(kernel) = kernels.get(name) {
            return Ok(kernel.clone());
        }
        if module.target > capability {
            return Err(format!("limit: the kernel {name} targets sm_{}, and this is sm_{capability}", module.target));
        }
        let entry = module.entry(name).ok_or_else(|| format!("the module has no kernel {name}"))?;
        let kernel = Arc::new(entry.and_then(|entry| Kernel::decode(&entry, module.target)).map_err(explain)?);
        kernels.insert(name.into(), kernel.clone());
        Ok(kernel)
    }
}

/// Names a line of a kernel and quotes it.
pub fn place(ptx: &str, kernel: &str, line: u32) -> String {
    let words: Vec<_> = ptx.lines().nth(line as usize - 1).unwrap_or("").split_whitespace().collect();
    format!("in the kernel {kernel} at line {line} `{}`", words.join(" "))
}
