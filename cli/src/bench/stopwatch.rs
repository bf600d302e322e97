//! Medians of repeated runs.

use std::time::Instant;

use anyhow::Result;
use evsharp::{Event, Placement};
use evsharp_core::{Executor, Stream};

use super::{Loaded, Turn, workload::Workload};

/// Waiting for a GPU takes longer than a small op, so an op runs until this many seconds have been asked of it.
const GPU_BURST: f64 = 1e-3;

pub fn once<T>(work: impl FnOnce() -> Result<T>) -> Result<(f64, T)> {
    let start = Instant::now();
    work().map(|result| (start.elapsed().as_secs_f64(), result))
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
}

/// The time of one of a graph's nodes.
pub struct NodeTime {
    pub index: usize,
    pub stage: &'static str,
    /// For one run of it.
    pub seconds: f64,
    /// How often it runs for each latent frame or step.
    pub frequency: f64,
}

#[derive(Clone, Copy)]
pub struct Stopwatch {
    pub runs: Option<u32>,
}

impl Stopwatch {
    fn repeat<T>(self, mut run: impl FnMut() -> Result<T>) -> Result<Vec<T>> {
        let (start, mut results) = (Instant::now(), vec![run()?]);
        let wants_more = |runs: usize, seconds: u64| match self.runs {
            Some(wanted) => runs < wanted as usize,
            None => seconds < 1 || runs < 3 && seconds < 10,
        };
        while wants_more(results.len(), start.elapsed().as_secs()) {
            results.push(run()?);
        }
        Ok(results)
    }

    /// The seconds of work that has been warmed up.
    pub fn median(self, mut work: impl FnMut() -> Result<()>) -> Result<f64> {
        Ok(median(self.repeat(|| Ok(once(&mut work)?.0))?))
    }

    /// The seconds of all stages, for each latent frame or step.
    pub fn stages(self, Loaded { executor, turns, units, events, .. }: &mut Loaded) -> Result<f64> {
        let mut run = |turns: &[Turn]| {
            renew(&mut **executor, events)?;
            let (seconds, ()) = once(|| {
                for turn in turns {
                    turn.aim(&mut **executor)?;
                    executor.run(turn.stage)?;
                }
                Ok(executor.finish()?)
            })?;
            Ok(seconds)
        };
        run(&each_stage_once(turns))?;
        Ok(median(self.repeat(|| run(turns))?) / *units as f64)
    }

    /// Each node of a graph that has been taken apart. They run in their order, so each finds the caches as it would.
    pub fn nodes(
        self,
        Loaded { graph, executor, placement, turns, units, events }: &mut Loaded,
    ) -> Result<Vec<NodeTime>> {
        let nodes = graph.nodes();
        let mut pass = |turns: &[Turn], bursts: &[u32]| {
            renew(&mut **executor, events)?;
            let mut sums = vec![0.0; nodes.len()];
            for turn in turns {
                turn.aim(&mut **executor)?;
                executor.finish()?;
                for (index, node) in nodes.iter().enumerate().filter(|(_, node)| node.stage.whole() == turn.stage) {
                    let (seconds, ()) = once(|| {
                        (0..bursts[index]).try_for_each(|_| executor.run(node.stage))?;
                        Ok(executor.finish()?)
                    })?;
                    sums[index] += seconds / f64::from(bursts[index]);
                }
            }
            Ok(sums)
        };
        let (warm_up, mut bursts) = (each_stage_once(turns), vec![1; nodes.len()]);
        pass(&warm_up, &bursts)?;
        if matches!(placement, Placement::Gpu(_)) {
            bursts =
                pass(&warm_up, &bursts)?.iter().map(|seconds| (GPU_BURST / seconds).clamp(1.0, 100.0) as u32).collect();
        }
        let passes = self.repeat(|| pass(turns, &bursts))?;
        let time = |index: usize| {
            let own = Vec::from_iter(turns.iter().filter(|turn| turn.stage == nodes[index].stage.whole()));
            let seconds = median(passes.iter().map(|sums| sums[index]).collect()) / own.len() as f64;
            Some(NodeTime { index, stage: own.first()?.name, seconds, frequency: own.len() as f64 / *units as f64 })
        };
        Ok((0..nodes.len()).filter_map(time).collect())
    }
}

fn renew(executor: &mut dyn Executor, events: &Option<(Stream, Vec<Event>)>) -> Result<()> {
    if let Some((stream, events)) = events {
        executor.share_events(*stream, 0..stream.shape().batch, events, Workload::EXPOSURE)?;
    }
    Ok(executor.finish()?)
}

fn each_stage_once(turns: &[Turn]) -> Vec<Turn> {
    turns.chunk_by(|a, b| a.stage == b.stage).map(|same| same[0]).collect()
}

impl Turn {
    fn aim(&self, executor: &mut dyn Executor) -> Result<()> {
        Ok(self.target.map_or(Ok(()), |(stream, target)| executor.set_target(stream, 0, target))?)
    }
}
