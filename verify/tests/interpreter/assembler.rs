//! Agreement with ptxas, on the results that it works out and on the targets that have each instruction.

use evsharp_cuda::driver::{Device, Gpu};
use evsharp_verify::interpreter::Interpreter;

use crate::bench::{Bench, bench, module};

/// Runs an instruction on registers of some sizes, the result first. With `literal`, the last is a literal instead.
fn evaluate(opcode: &str, sizes: &[u64], values: &[u64], literal: bool) -> u64 {
    let name = |(index, size): (usize, &u64)| format!("%{}{index}", ["p", "h", "r", "", "d"][*size as usize / 16]);
    let mut names: Vec<String> = sizes.iter().enumerate().map(name).collect();
    let moves: String = (1..sizes.len()).map(|i| format!("mov.b{} {}, {};", sizes[i], names[i], values[i])).collect();
    if literal {
        names[sizes.len() - 1] = values[sizes.len() - 1].to_string();
    }
    let store = match sizes[0] {
        1 => "@%p0 st.global.b32 [%out], 1;".into(),
        size => format!("st.global.b{size} [%out], {};", names[0]),
    };
    let output = bench(&format!("{moves} {opcode} {}; {store}", names.join(", "))).threads(1).output();
    u64::from(output[1]) << 32 | u64::from(output[0])
}

#[test]
fn results_are_those_that_ptxas_works_out() {
    let numbers =
        |list: &str, radix| list.split(',').map(|n| u64::from_str_radix(n, radix).unwrap()).collect::<Vec<_>>();
    let (mut samples, mut wrong) = (0, Vec::new());
    for line in include_str!("fixtures/folded.txt").lines() {
        let mut words = line.split(' ');
        let (opcode, sizes) = (words.next().unwrap(), numbers(words.next().unwrap(), 10));
        for values in words.map(|sample| numbers(sample, 16)) {
            for literal in [false, opcode.starts_with("sh")] {
                let found = evaluate(opcode, &sizes, &values, literal);
                if found != values[0] {
                    wrong.push(format!("{opcode} {values:x?} gave {found:x}"));
                }
            }
            samples += 1;
        }
    }
    assert!(samples > 1000 && wrong.is_empty(), "{wrong:#?} of {samples}");
}

#[test]
fn targets_have_the_instructions_that_ptxas_allows_them() {
    let interpreter = Interpreter::new(Gpu { capability: 90, ..Interpreter::ampere().gpu().clone() });
    let mut wrong = Vec::new();
    for line in include_str!("fixtures/targets.txt").lines() {
        let (least, statement) = line.split_once(' ').unwrap();
        let has = |target: &u32| {
            let ptx = module(*target, "", &format!("ret; {statement}"));
            Bench { interpreter: interpreter.clone(), ptx, ..bench("") }.run().is_ok()
        };
        let found = [75, 80, 90].into_iter().find(has);
        if found != least.parse().ok() {
            wrong.push(format!("{line} was first taken by {found:?}"));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}
