//! A module's header, and where its entries are.

use std::collections::HashMap;

use super::{Entry, Refusal, Space, Variable, tokens::Tokens};

pub struct Module {
    /// The compute capability that it was compiled for.
    pub target: u32,
    variables: HashMap<&'static str, Variable>,
    /// Where each entry's parameters start. Bodies are parsed only when they are launched.
    entries: HashMap<&'static str, Tokens>,
}

impl Module {
    pub fn scan(text: &'static str) -> Result<Self, Refusal> {
        let mut tokens = Tokens::new(text);
        tokens.expect(".version")?;
        tokens.take();
        tokens.expect(".target")?;
        let target = tokens.take();
        let Some(target) = target.strip_prefix("sm_").and_then(|number| number.parse().ok()) else {
            return tokens.refuse(format!("the target `{target}`"));
        };
        tokens.expect(".address_size")?;
        tokens.expect("64")?;

        let mut module = Self { target, variables: HashMap::new(), entries: HashMap::new() };
        loop {
            let external = tokens.accept(".extern");
            let _ = tokens.accept(".visible") || tokens.accept(".weak");
            match tokens.take() {
                "" => return Ok(module),
                ".shared" => {
                    module.variables.extend([tokens.variable(Space::Shared, external)?]);
                    tokens.expect(";")?;
                }
                ".entry" if !external => {
                    module.entries.insert(tokens.take(), tokens);
                    skip_body(&mut tokens)?;
                }
                other => return tokens.refuse(format!("the directive `{other}`")),
            }
        }
    }

    /// Parses an entry, if there is one of that name.
    pub fn entry(&self, name: &str) -> Option<Result<Entry, Refusal>> {
        self.entries.get(name).map(|&tokens| Entry::parse(tokens, &self.variables))
    }
}

fn skip_body(tokens: &mut Tokens) -> Result<(), Refusal> {
    let mut depth = 0;
    loop {
        match tokens.take() {
            "" => return tokens.refuse("the text ends inside an entry".into()),
            "{" => depth += 1,
            "}" if depth <= 1 => return Ok(()),
            "}" => depth -= 1,
            _ => {}
        }
    }
}
