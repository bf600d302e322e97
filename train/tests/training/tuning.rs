//! Which weights tuning hands back.

use std::{
    cell::Cell,
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use evsharp::{Colour, Config, Device, Parameters, Placement, Size, Weights};
use evsharp_io::{Image, Pixels, ReadOptions, Recording};
use evsharp_train::{
    data::Footage,
    engine,
    learner::{Example, Learner, Losses, Progress, Sizes, Step},
    run::Compile,
    simulator::{Settings, Simulator},
    tune::{Tuned, Tuning},
};

/// Whatever it is taught, it ends as these.
struct Destined(Parameters);

impl Learner for Destined {
    fn load(&mut self, _: &[Example], _: Sizes) -> evsharp::Result<()> {
        Ok(())
    }

    fn start(&mut self, _: f32) -> evsharp::Result<()> {
        Ok(())
    }

    fn finish(&mut self) -> evsharp::Result<Step> {
        Ok(Step { losses: Losses::default(), gradient_norm: 1.0, skipped: false })
    }

    fn placement(&self) -> Placement {
        Placement::Cpu
    }

    fn progress(&mut self) -> evsharp::Result<Progress> {
        Ok(Progress { parameters: self.0.clone(), ..Progress::default() })
    }
}

/// The bundled model, with some of its tensors multiplied.
fn scaled(names: &[&str], factor: f32) -> Weights {
    let (bundled, mut parameters) = (Weights::bundled(), Weights::bundled().parameters().clone());
    for name in names {
        parameters.get_mut(*name).unwrap().values.iter_mut().for_each(|value| *value *= factor);
    }
    Weights::new(bundled.network(), parameters).unwrap()
}

fn tune(start: &Weights, end: &Weights) -> Tuned {
    tune_for(1, start, &|_, _, _| Ok(Box::new(Destined(end.parameters().clone()))))
}

/// It is stopped after `steps` of its hour, so the machine's speed hardly matters.
fn tune_for(steps: u64, start: &Weights, compile: Compile<'_>) -> Tuned {
    let (stop, left) = (AtomicBool::new(false), Cell::new(steps));
    let (size, folder) = (Size::new(96, 48), tempfile::tempdir().unwrap());
    let settings =
        Settings { still_backgrounds: 0.0, still_scenes: 0.0, blur: 16.0..=16.0, ..Settings::new(size, size) };
    let clip = Simulator::new(settings).unwrap().clip(1);
    let image = |index: usize| Image { size, colour: Colour::Rgb, pixels: Pixels::F32(clip.frames[index].clone()) };
    let frames = [0, 1].map(|index| (image(index), clip.exposures[index]));
    evsharp_io::write_recording(folder.path(), &frames, size, &clip.events).unwrap();
    let recording = Recording::open(folder.path(), &ReadOptions::default()).unwrap();
    let footage = Footage::of_recording(recording, clip.threshold, folder.path()).unwrap();
    let tuning = Tuning {
        compile,
        threads: 1,
        time: Duration::from_secs(3600),
        stop: &stop,
        advance: &|_| stop.store(left.replace(left.get() - 1) == 1, Ordering::Relaxed),
        warn: &|warning| panic!("{warning}"),
    };
    tuning.run(start, &footage).unwrap()
}

#[test]
fn only_clearly_better_weights_replace_the_first() {
    let (good, timid) = (Weights::bundled(), scaled(&["ev_enc.conv1.weight"], 0.3));
    let better = tune(&timid, &good);
    assert!(better.weights == Some(good.clone()) && better.scores[1] > better.scores[0] + 1.0 && better.steps == 1);

    let overflowing = scaled(&["im_enc.conv1.weight", "im_enc.conv2.weight"], 1e30);
    for end in [&timid, &good, &overflowing] {
        let tuned = tune(&good, end);
        assert!(tuned.weights.is_none() && tuned.scores[1] <= tuned.scores[0] && tuned.scores[0] == better.scores[1]);
    }
}

#[test]
fn the_real_engine_mends_weights_that_misjudge_the_camera() {
    let config = Config::new(Size::new(1, 1), Size::new(1, 1)).device(Device::Cpu);
    let compile: Compile<'_> = &|course, start, teacher| engine::compile(course, start, teacher, config, None);
    let tuned = tune_for(25, &scaled(&["ev_enc.conv1.weight"], 0.3), compile);
    assert!(tuned.weights.is_some() && tuned.scores[1] > tuned.scores[0] + 1.0, "{:?}", tuned.scores);
}
