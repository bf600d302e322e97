//! The findings, for a terminal.

use std::collections::BTreeMap;

use super::findings::{Findings, OpTime};

const FIGURES: [&str; 7] = ["ms", "of time", "GFLOP", "MB", "GFLOP/s", "GB/s", "of roofline"];
const FOOTNOTE: &str = "\
* Operations are counted by each op's definition, and bytes as if no operand were in a cache. So an op passes 100% where
  its algorithm needs fewer operations, as Winograd's and the sampler's do, or where its operands are still in a cache.";

pub fn draw(findings: &Findings) -> String {
    let unit = if findings.batch.is_some() { "step" } else { "latent frame" };
    let mut parts = vec![heading(findings)];
    if !findings.ops.is_empty() {
        parts.extend([each_op(&findings.ops), each_kind(&findings.ops, unit)]);
    }
    if findings.ops.iter().any(|op| op.roofline > Some(1.0)) {
        parts.push(FOOTNOTE.into());
    }
    parts.push(totals(findings, unit));
    parts.join("\n\n").trim_end().into()
}

fn heading(findings: &Findings) -> String {
    let Findings { method, frame, sensor, events, precision, .. } = findings;
    let work = match (findings.batch, findings.latents.unwrap_or(0)) {
        (Some(batch), _) => format!("a first-stage step on a batch of {batch}"),
        (None, 1) => "1 latent frame".into(),
        (None, latents) => format!("{latents} latent frames"),
    };
    let place = match (&findings.instruction_set, findings.threads) {
        (Some(set), Some(1)) => format!("the CPU ({set}, 1 thread)"),
        (Some(set), Some(threads)) => format!("the CPU ({set}, {threads} threads)"),
        _ => findings.gpu.clone().unwrap_or_default(),
    };
    let method = method.to_uppercase();
    let mut text = format!("{method}, {work}: {frame} with {events} events of {sensor}, in {precision} on {place}");
    if let Some(ceilings) = findings.ceilings {
        let [operations, bytes] = [ceilings.operations_per_second, ceilings.bytes_per_second].map(|rate| rate / 1e9);
        text += &format!("\nRoofline, as measured: {operations:.0} GFLOP/s and {bytes:.1} GB/s");
    }
    text
}

/// The cost of some ops together.
#[derive(Default)]
struct Sum {
    seconds: f64,
    operations: f64,
    bytes: f64,
    /// The seconds that the roofline allows.
    floor: Option<f64>,
}

impl Sum {
    fn add(mut self, op: &OpTime, times: f64) -> Self {
        self.seconds += times * op.seconds;
        self.operations += times * op.operations as f64;
        self.bytes += times * op.bytes as f64;
        self.floor = op.roofline.map(|share| self.floor.unwrap_or(0.0) + times * share * op.seconds);
        self
    }

    /// For each latent frame or step.
    fn of<'a>(ops: impl IntoIterator<Item = &'a OpTime>) -> Self {
        ops.into_iter().fold(Self::default(), |sum, op| sum.add(op, op.frequency))
    }

    fn cells(&self, share_of_time: f64) -> [String; FIGURES.len()] {
        let Self { seconds, operations, bytes, floor } = *self;
        let roofline = |floor| format!("{:.0}%{}", 100.0 * floor / seconds, if floor > seconds { '*' } else { ' ' });
        [
            format!("{:.3}", seconds * 1e3),
            format!("{:.1}%", 100.0 * share_of_time),
            format!("{:.3}", operations / 1e9),
            format!("{:.2}", bytes / 1e6),
            format!("{:.0}", operations / 1e9 / seconds),
            format!("{:.1}", bytes / 1e9 / seconds),
            floor.map(roofline).unwrap_or_default(),
        ]
    }
}

fn each_op(ops: &[OpTime]) -> String {
    let total = Sum::of(ops).seconds;
    let mut rows = vec![row(["stage", "op", "layer", "output"].into_iter().chain(FIGURES).chain(["bound"]))];
    for op in ops {
        let axes = &op.shape[usize::from(op.shape[0] == 1)..];
        let shape = row(axes).join("x");
        let names = row([op.stage, &op.op, op.layer.as_deref().unwrap_or(""), &shape]);
        let figures = Sum::default().add(op, 1.0).cells(op.frequency * op.seconds / total);
        rows.push([&names[..], &figures, &row(op.bound)].concat());
    }
    align(&rows, 4)
}

fn each_kind(ops: &[OpTime], unit: &str) -> String {
    let mut kinds: BTreeMap<&str, Vec<&OpTime>> = BTreeMap::new();
    ops.iter().for_each(|op| kinds.entry(op.op.split(' ').next().unwrap_or("")).or_default().push(op));
    let mut sums = Vec::from_iter(kinds.into_iter().map(|(kind, ops)| (kind, Sum::of(ops))));
    sums.sort_by(|a, b| b.1.seconds.total_cmp(&a.1.seconds));
    sums.push(("all ops", Sum::of(ops)));
    let (total, head) = (Sum::of(ops).seconds, format!("for each {unit}"));
    let mut rows = vec![row([head.as_str()].into_iter().chain(FIGURES))];
    rows.extend(sums.iter().map(|(kind, sum)| [&row([kind])[..], &sum.cells(sum.seconds / total)].concat()));
    align(&rows, 1)
}

fn totals(findings: &Findings, unit: &str) -> String {
    let whole = findings.whole.as_ref();
    let times = [
        (
            "loading the weights".into(),
            whole.and_then(|whole| whole.weights_seconds).filter(|_| findings.method == "san"),
        ),
        ("start-up".into(), whole.map(|whole| whole.start_seconds)),
        (format!("the first {unit}"), whole.map(|whole| whole.first_seconds)),
        (format!("each {unit}, host to host"), whole.map(|whole| whole.seconds)),
        (format!("each {unit}, the device alone"), findings.device_seconds),
    ];
    let sizes = [
        ("the engine's memory on the device", whole.and_then(|whole| whole.engine_bytes)),
        ("the process's peak memory", whole.and_then(|whole| whole.peak_bytes)),
    ];
    let times = times.into_iter().filter_map(|(name, seconds)| Some(vec![name, format!("{:.3} ms", seconds? * 1e3)]));
    let sizes = sizes.map(|(name, bytes)| Some(vec![name.into(), format!("{:.0} MB", bytes? as f64 / 1e6)]));
    align(&Vec::from_iter(times.chain(sizes.into_iter().flatten())), 1)
}

fn row(cells: impl IntoIterator<Item = impl ToString>) -> Vec<String> {
    cells.into_iter().map(|cell| cell.to_string()).collect()
}

/// The first `names` columns go to the left, and the others to the right.
fn align(rows: &[Vec<String>], names: usize) -> String {
    let width = |column| rows.iter().filter_map(|row| row.get(column).map(String::len)).max().unwrap_or(0);
    let pad = |(column, cell): (usize, &String)| match column < names {
        true => format!("{cell:<0$}", width(column)),
        false => format!("{cell:>0$}", width(column)),
    };
    row(rows.iter().map(|cells| row(cells.iter().enumerate().map(pad)).join("  ").trim_end().to_owned())).join("\n")
}
