use evsharp_core::ops::{Binary, Map, Unary};

use super::{Setup, Step};
use crate::{
    call::Call,
    interface::{self, BinaryArguments, Function, UnaryArguments, View},
};

pub fn prepare(op: Map, setup: &Setup<'_>) -> Step {
    let (ptx, node, rows) = (setup.cuda.modules.map, setup.node.clone(), setup.output().height);
    let flat = setup.layout.is_flat(&node).then(|| setup.output().channels);
    // A thread for each value, as one row of one channel.
    let seen = move |view| flat.map_or(view, |count| View { width: count as u32, channels: 1, quad_bits: 0, ..view });
    Box::new(move |memory| {
        let kernel = if matches!(op, Map::Unary(_)) { "unary" } else { "binary" };
        let call = Call::new(memory, ptx, kernel);
        let mut call = if let Some(count) = flat { call.threads(count) } else { call.pointwise(node.output, rows) };
        let (input, output) = (seen(call.input(node.inputs[0])), seen(call.output(node.output)));
        vec![match op {
            Map::Unary(unary) => call.launch(UnaryArguments { input, output, function: function(Some(unary)) }),
            Map::Binary(binary) => {
                let kind = match binary {
                    Binary::Add => interface::BINARY_ADD,
                    Binary::Subtract => interface::BINARY_SUBTRACT,
                    Binary::Multiply => interface::BINARY_MULTIPLY,
                    Binary::Divide => interface::BINARY_DIVIDE,
                    Binary::Gate(..) => interface::BINARY_GATE,
                };
                let second = seen(call.input(node.inputs[1]));
                let (low, high) = if let Binary::Gate(low, high) = binary { (low, high) } else { (0.0, 0.0) };
                call.launch(BinaryArguments { first: input, second, output, kind: kind as u64, low, high })
            }
        }]
    })
}

pub fn function(unary: Option<Unary>) -> Function {
    const ANY: (f32, f32) = (f32::NEG_INFINITY, f32::INFINITY);
    let factor = if let Some(Unary::Scale(factor) | Unary::Sign(factor)) = unary { factor } else { 1.0 };
    let (kind, (low, high)) = match unary {
        None => (interface::FUNCTION_CLAMP, ANY),
        Some(Unary::Sigmoid) => (interface::FUNCTION_SIGMOID, ANY),
        Some(Unary::Scale(_)) => (interface::FUNCTION_SCALE, ANY),
        Some(Unary::Sign(_)) => (interface::FUNCTION_SIGN, ANY),
        Some(Unary::Relu) => (interface::FUNCTION_CLAMP, (0.0, f32::INFINITY)),
        Some(Unary::Clamp(low, high)) => (interface::FUNCTION_CLAMP, (low, high)),
        Some(Unary::Exp) => (interface::FUNCTION_EXP, Unary::EXP_LIMITS),
        Some(Unary::Softplus) => (interface::FUNCTION_SOFTPLUS, (Unary::EXP_LIMITS.0, f32::INFINITY)),
    };
    Function { kind: kind as u32, low, high, factor }
}
