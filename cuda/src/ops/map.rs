use evsharp_core::ops::{Binary, Map, Unary};

use super::{Setup, Step};
use crate::{
    call::Call,
    interface::{self, BinaryArguments, Function, UnaryArguments},
};

pub fn prepare(op: Map, setup: &Setup<'_>) -> Step {
    let (ptx, node, rows) = (setup.cuda.modules.map, setup.node.clone(), setup.output().height);
    Box::new(move |memory| {
        let kernel = if matches!(op, Map::Unary(_)) { "unary" } else { "binary" };
        let mut call = Call::new(memory, ptx, kernel).pointwise(node.output, rows);
        let (input, output) = (call.input(node.inputs[0]), call.output(node.output));
        vec![match op {
            Map::Unary(unary) => {
                call.launch(UnaryArguments { input, output, function: function(Some(unary)), unused: 0 })
            }
            Map::Binary(binary) => {
                let kind = match binary {
                    Binary::Add => interface::BINARY_ADD,
                    Binary::Subtract => interface::BINARY_SUBTRACT,
                    Binary::Multiply => interface::BINARY_MULTIPLY,
                };
                let second = call.input(node.inputs[1]);
                call.launch(BinaryArguments { first: input, second, output, kind: kind as u64 })
            }
        }]
    })
}

pub fn function(unary: Option<Unary>) -> Function {
    let (kind, (low, high)) = match unary {
        None => (interface::FUNCTION_CLAMP, (f32::NEG_INFINITY, f32::INFINITY)),
        Some(Unary::Relu) => (interface::FUNCTION_CLAMP, (0.0, f32::INFINITY)),
        Some(Unary::Clamp(low, high)) => (interface::FUNCTION_CLAMP, (low, high)),
        Some(Unary::Exp) => (interface::FUNCTION_EXP, Unary::EXP_LIMITS),
        Some(Unary::Softplus) => (interface::FUNCTION_SOFTPLUS, (Unary::EXP_LIMITS.0, f32::INFINITY)),
    };
    Function { kind: kind as u32, low, high }
}
