//! A blurry frame and its latent frames.

use std::path::PathBuf;

use anyhow::Result;
use evsharp::{Compiled, Deblurrer, Method, Placement};
use evsharp_core::Graph;
use evsharp_models::Pipeline;

use super::{
    Loaded, Machine, Subject, Turn,
    findings::{Whole, peak_memory},
    stopwatch::{Stopwatch, once},
    workload::Workload,
};

pub struct Inference {
    pub workload: Workload,
    pub method: Method,
    pub latents: usize,
    pub save: Option<PathBuf>,
    pub machine: Machine,
}

impl Inference {
    /// From the 8-bit frame and raw events to 8-bit frames. Those that `sharp` has no room for overwrite earlier ones.
    fn deblur(&self, deblurrer: &mut Deblurrer, latents: usize, sharp: &mut [u8]) -> Result<()> {
        let Workload { frame, events, .. } = &self.workload;
        let mut shot = deblurrer.expose(frame, Workload::EXPOSURE, events)?;
        for latent in 0..latents {
            let next = (latent + 1..latents).map(|later| Workload::target(later, latents));
            let start = latent * frame.len() % sharp.len();
            shot.render_before(Workload::target(latent, latents), next, &mut sharp[start..][..frame.len()])?;
        }
        Ok(())
    }
}

impl Subject for Inference {
    fn whole(&self, stopwatch: Stopwatch) -> Result<(Whole, Placement)> {
        let (Machine { config, gpu }, method) = (self.machine.clone(), self.method.clone());
        let (start_seconds, mut deblurrer) = once(|| match gpu {
            Some(gpu) => Ok(Deblurrer::on_gpu(method, config, gpu)?),
            None => Ok(Deblurrer::new(method, config)?),
        })?;
        deblurrer.set_threshold(Workload::THRESHOLD)?;
        let mut sharp = self.workload.frame.repeat(if self.save.is_some() { self.latents } else { 1 });
        let (first_seconds, ()) = once(|| self.deblur(&mut deblurrer, 1, &mut sharp))?;
        let seconds = stopwatch.median(|| self.deblur(&mut deblurrer, self.latents, &mut sharp))? / self.latents as f64;
        if let Some(path) = &self.save {
            evsharp_io::write_atomically(path, &sharp)?;
        }
        let (engine_bytes, peak_bytes) = (Some(deblurrer.memory()), peak_memory());
        let whole = Whole { weights_seconds: None, start_seconds, first_seconds, seconds, engine_bytes, peak_bytes };
        Ok((whole, deblurrer.placement().clone()))
    }

    fn load(&self, change: fn(Graph) -> Graph) -> Result<Loaded> {
        let Self { workload, latents, machine, method, .. } = self;
        let (
            Compiled { mut executor, placement, .. },
            Pipeline { graph, frame, threshold, events, expose, render, .. },
        ) = machine.config.compile_method(machine.gpu.clone(), method, change)?;
        executor.write(frame, (&workload.frame).into())?;
        if let Some(threshold) = threshold {
            executor.write(threshold, [Workload::THRESHOLD][..].into())?;
        }
        let at_once = events.shape().batch;

        let mut turns = vec![Turn { name: "expose", stage: expose, target: None }];
        let targets = (0..*latents).step_by(at_once).map(|latent| Some((events, Workload::target(latent, *latents))));
        turns.extend(targets.map(|target| Turn { name: "render", stage: render, target }));
        Ok(Loaded {
            graph,
            executor,
            placement,
            turns,
            units: *latents,
            events: Some((events, workload.events.clone())),
        })
    }

    fn events(&self) -> f64 {
        self.workload.events.len() as f64
    }
}
