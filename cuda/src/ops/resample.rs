use evsharp_core::ops::{Resample, Taps};

use super::{Setup, Step};
use crate::{
    call::Call,
    interface::{ResampleArguments, STRIP_ROWS},
};

pub fn prepare(op: &Resample, setup: Setup<'_>) -> Step {
    let (ptx, node) = (setup.cuda.modules.resample, setup.node.clone());
    let strips = Strips::new(&op.rows);
    let columns = (0..op.columns.outputs()).map(|x| op.columns.of(x));
    let column_taps = op.columns.of(0).1.len();
    let in_fours = |weights: &[f32]| [weights, &[0.0; 3][..column_taps.next_multiple_of(4) - column_taps]].concat();

    let (first_rows, row_weights) =
        (setup.blueprint.constant(&strips.firsts), setup.blueprint.constant(&strips.weights));
    let first_columns = setup.blueprint.constant(&Vec::from_iter(columns.clone().map(|(first, _)| first as u32)));
    let column_weights = setup.blueprint.constant(&Vec::from_iter(columns.flat_map(|(_, weights)| in_fours(weights))));
    let (strip_count, row_taps) = (strips.firsts.len(), strips.taps as u32);
    Box::new(move |memory| {
        let mut call = Call::new(memory, ptx, "resample").pointwise(node.output, strip_count);
        let arguments = ResampleArguments {
            input: call.input(node.inputs[0]),
            output: call.output(node.output),
            first_rows: call.constant(&first_rows),
            row_weights: call.constant(&row_weights),
            first_columns: call.constant(&first_columns),
            column_weights: call.constant(&column_weights),
            row_taps,
            column_taps: column_taps as u32,
        };
        vec![call.launch(arguments)]
    })
}

/// The taps down the image, for several output rows at once. Every strip reads the same number of input rows.
struct Strips {
    taps: usize,
    firsts: Vec<u32>,
    weights: Vec<[f32; STRIP_ROWS]>,
}

impl Strips {
    fn new(rows: &Taps) -> Self {
        let outputs = (0..rows.outputs()).step_by(STRIP_ROWS).map(|top| top..rows.outputs().min(top + STRIP_ROWS));
        let end = |output: usize| rows.of(output).0 + rows.of(output).1.len();
        let taps = outputs.clone().map(|strip| end(strip.end - 1) - rows.of(strip.start).0).max().unwrap_or(0);
        let mut strips = Self { taps, firsts: Vec::new(), weights: Vec::new() };
        for strip in outputs {
            let first = rows.of(strip.start).0.min(end(rows.outputs() - 1) - taps);
            let mut weights = vec![[0.0; STRIP_ROWS]; taps];
            for (row, (start, own)) in strip.map(|output| rows.of(output)).enumerate() {
                weights[start - first..].iter_mut().zip(own).for_each(|(all, &weight)| all[row] = weight);
            }
            strips.firsts.push(first as u32);
            strips.weights.extend(weights);
        }
        strips
    }
}
