//! The bundled model on simulated scenes.

use evsharp::{Colour, Config, Deblurrer, Device, Error, Event, Method, Size, Span, Weights};
use evsharp_train::simulator::{Clip, Flaws, Settings, Simulator};

const SIZE: Size = Size::new(120, 80);

fn moving(ratio: f32) -> Settings {
    let sensor = Size::new((SIZE.width as f32 / ratio) as usize, (SIZE.height as f32 / ratio) as usize);
    Settings { still_scenes: 0.0, still_backgrounds: 0.0, blur: 8.0..=32.0, ..Settings::new(SIZE, sensor) }
}

fn clips(settings: Settings) -> Vec<Clip> {
    let simulator = Simulator::new(settings).unwrap();
    (0..4).map(|seed| simulator.clip(seed)).collect()
}

fn deblurrer(method: impl Into<Method>, clip: &Clip) -> Deblurrer {
    Deblurrer::new(method, Config::new(clip.size, clip.sensor).colour(clip.colour).device(Device::Cpu)).unwrap()
}

fn render(deblurrer: &mut Deblurrer, clip: &Clip, target: Span) -> Vec<f32> {
    let mut latent = clip.frames[0].clone();
    deblurrer.expose(&clip.frames[0], clip.exposures[0], &clip.events).unwrap().render(target, &mut latent).unwrap();
    latent
}

fn psnr(image: &[f32], truth: &[f32]) -> f32 {
    -10.0 * (image.iter().zip(truth).map(|(a, b)| (a - b).powi(2)).sum::<f32>() / image.len() as f32).log10()
}

#[test]
fn it_beats_edi_on_every_kind_of_camera_and_target() {
    let (instant, shorter) = (Span::at(12_000), Span::new(8_000, 24_000));
    for (name, settings, target) in [
        ("ratio 1", moving(1.0), instant),
        ("ratio 1.7, which it was not trained at", moving(1.7), instant),
        ("ratio 2.5", moving(2.5), instant),
        ("ratio 4", moving(4.0), instant),
        ("grey", Settings { colour: Colour::Grey, ..moving(1.0) }, instant),
        ("a fine threshold", Settings { threshold: 0.1..=0.1, ..moving(1.0) }, instant),
        ("a coarse threshold", Settings { threshold: 0.7..=0.7, ..moving(1.0) }, instant),
        ("short blur", Settings { blur: 3.0..=3.0, ..moving(1.0) }, instant),
        ("long blur", Settings { blur: 90.0..=90.0, ..moving(1.0) }, instant),
        ("a shorter exposure", moving(1.0), shorter),
    ] {
        let clips = clips(settings);
        let [edi, san] = [Method::Edi { threshold: 1.0 }, Weights::bundled().into()].map(|method| {
            let mut deblurrer = deblurrer(method, &clips[0]);
            let score = |clip: &Clip| {
                deblurrer.set_threshold(clip.threshold).unwrap();
                psnr(&render(&mut deblurrer, clip, target), &clip.over(target))
            };
            clips.iter().map(score).sum::<f32>() / clips.len() as f32
        });
        println!("{name}: EDI {edi:.2} dB, SAN {san:.2} dB");
        assert!(san > edi + 0.5, "{name}");
    }
}

#[test]
fn a_still_scene_with_noise_events_comes_back_as_it_was() {
    for (ratio, threshold, colour) in [(1.0, 0.2, Colour::Rgb), (1.0, 0.6, Colour::Grey), (4.0, 0.3, Colour::Rgb)] {
        let flaws = Flaws { noise: 3.0..=3.0, hot_pixels: 0.001..=0.001, ..Flaws::TYPICAL };
        let clips = clips(Settings { still_scenes: 1.0, colour, flaws, ..moving(ratio) });
        let mut deblurrer = deblurrer(Weights::bundled(), &clips[0]);
        deblurrer.set_threshold(threshold).unwrap();
        for (clip, time) in clips.iter().zip([0, 10_000, 20_000, 40_000]) {
            let psnr = psnr(&render(&mut deblurrer, clip, Span::at(time)), &clip.frames[0]);
            println!("ratio {ratio}, threshold {threshold}: {psnr:.1} dB");
            assert!(psnr >= 40.0 && !clip.events.is_empty());
        }
    }
}

#[test]
fn it_measures_the_threshold_until_it_is_given_one() {
    let size = Size::new(200, 160);
    let settings = Settings { frame: size, sensor: size, threshold: 0.12..=0.12, flaws: Flaws::NONE, ..moving(1.0) };
    let mut clip = Simulator::new(settings).unwrap().clip(1);
    clip.events.reverse();
    let (mut measuring, mut told) = (deblurrer(Weights::bundled(), &clip), deblurrer(Weights::bundled(), &clip));
    let latent = render(&mut measuring, &clip, Span::at(0));
    let measured = measuring.threshold().unwrap();
    assert!((0.09..0.15).contains(&measured), "{measured}");

    told.set_threshold(0.5).unwrap();
    assert!(render(&mut told, &clip, Span::at(0)) != latent && told.threshold() == Some(0.5));
    told.set_threshold(measured).unwrap();
    assert!(render(&mut told, &clip, Span::at(0)) == latent);

    let inverted = Vec::from_iter(clip.events.iter().map(|&event| Event { brighter: !event.brighter, ..event }));
    let mut fresh = deblurrer(Weights::bundled(), &clip);
    assert!(matches!(fresh.expose(&clip.frames[0], clip.exposures[0], &inverted), Err(Error::InvertedPolarity)));
}
