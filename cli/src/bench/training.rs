//! A first-stage step, on a batch that is ready in memory.

use anyhow::{Context, Result};
use evsharp::{Parameters, Placement, Span, Weights};
use evsharp_core::Graph;
use evsharp_train::{
    engine,
    learner::{Course, Crop, Distance, Example, Losses, Optimiser, Progress, Sizes},
};

use super::{
    Loaded, Machine, Subject, Turn,
    findings::{Whole, peak_memory},
    stopwatch::{Stopwatch, once},
    workload::Workload,
};

/// Small enough that every step has the same weights, and so the same offsets.
const RATE: f32 = 1e-9;

pub struct Training {
    course: Course,
    start: Progress,
    batch: Vec<Example>,
    machine: Machine,
}

impl Training {
    pub fn new(workload: &Workload, weights: &Weights, batch: usize, machine: Machine) -> Self {
        let (network, camera) = (weights.network(), workload.camera);
        let course = Course {
            network,
            crops: vec![Crop { batch, frame: camera.frame, sensor: camera.sensor, small_frames: Vec::new() }],
            optimiser: Optimiser::Adam,
            weights: Losses { brightness: 50.0, structure: 1.0, ..Losses::default() },
            distance: Distance::L1,
            weight_decay: 0.0,
            clip: f32::INFINITY,
        };
        let values = &workload.frame[..camera.frame.area() * network.channel_order.channels()];
        let blur = Vec::from_iter(values.iter().map(|&value| f32::from(value) / 255.0));
        let example = Example {
            large_blur: blur.iter().rev().copied().collect(),
            blur,
            exposure: Span::new(0, Workload::EXPOSURE.end / 2),
            large_exposure: Workload::EXPOSURE,
            events: workload.events.clone(),
            target: Span::at(Workload::EXPOSURE.end / 5),
            threshold: Workload::THRESHOLD,
            ..Example::default()
        };
        let start = Progress { parameters: weights.parameters().clone(), ..Progress::default() };
        Self { course, start, batch: vec![example; batch], machine }
    }
}

impl Subject for Training {
    fn whole(&self, stopwatch: Stopwatch) -> Result<(Whole, Placement)> {
        let Machine { config, gpu } = self.machine.clone();
        let (start_seconds, mut learner) = once(|| Ok(engine::compile(&self.course, &self.start, None, config, gpu)?))?;
        learner.load(&self.batch, Sizes::default())?;
        // As in training, the next batch is loaded while the device works.
        let mut step = || {
            learner.start(RATE)?;
            learner.load(&self.batch, Sizes::default())?;
            Ok(learner.finish().map(drop)?)
        };
        let ((first_seconds, ()), seconds) = (once(&mut step)?, stopwatch.median(step)?);
        let (engine_bytes, peak_bytes) = (None, peak_memory());
        let whole = Whole { weights_seconds: None, start_seconds, first_seconds, seconds, engine_bytes, peak_bytes };
        Ok((whole, learner.placement()))
    }

    fn load(&self, change: fn(Graph) -> Graph) -> Result<Loaded> {
        let (Machine { config, gpu }, mut seen) = (self.machine.clone(), None);
        let executor = engine::loaded_executor(&self.course, &self.start, &self.batch, |graph| {
            let graph = change(graph);
            let compiled = config.compile_on(gpu, &graph, &Parameters::new())?;
            seen = Some((graph, compiled.placement.clone()));
            Ok(compiled)
        })?;
        let (graph, placement) = seen.context("the course was not compiled")?;
        let mut stages = Vec::from_iter(graph.nodes().iter().map(|node| node.stage.whole()));
        stages.dedup();
        let name = |index| if index == 0 { "learn" } else { "update" };
        let turns =
            stages.into_iter().enumerate().map(|(index, stage)| Turn { name: name(index), stage, target: None });
        Ok(Loaded { graph, executor, placement, turns: turns.collect(), units: 1, events: None })
    }

    /// One of a step's three runs of SAN has the short exposure, and two have the large one.
    fn events(&self) -> f64 {
        let Example { events, exposure, .. } = &self.batch[0];
        (exposure.select(events).len() + 2 * events.len()) as f64 / 3.0
    }
}
