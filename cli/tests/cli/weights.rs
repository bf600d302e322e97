use std::io::{Cursor, Write};

use evsharp::{Colour, Config, Deblurrer, Parameters, San, Span, Weights};
use evsharp_io::{Image, ReadOptions, Recording};
use evsharp_models::Camera;
use zip::{ZipWriter, write::SimpleFileOptions};

use crate::{Desk, SIZE};

pub fn seeded() -> Weights {
    let graph = San::RELEASED.pipeline(Camera { frame: SIZE, colour: Colour::Rgb, sensor: SIZE }).unwrap().graph;
    Weights::new(San::RELEASED, evsharp_verify::seeded::parameters(1, &graph)).unwrap()
}

/// A PyTorch zip whose `state_dict` has the parameters under `model.`. One by PyTorch itself would be 10 MB.
fn checkpoint(parameters: &Parameters) -> Vec<u8> {
    let text = |text: &str| [&b"X"[..], &(text.len() as u32).to_le_bytes(), text.as_bytes()].concat();
    let number = |number: usize| [&b"J"[..], &(number as u32).to_le_bytes()].concat();
    let tuple =
        |numbers: &[usize]| [vec![b'('], numbers.iter().copied().flat_map(number).collect(), vec![b't']].concat();
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    let mut add = |name: &str, bytes: &[u8]| {
        let stored = SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
        zip.start_file(format!("archive/{name}"), stored).unwrap();
        zip.write_all(bytes).unwrap();
    };
    let mut pickle = [&b"\x80\x02}"[..], &text("state_dict"), b"}"].concat();
    for (name, tensor) in parameters {
        let strides = Vec::from_iter((1..=tensor.shape.len()).map(|axis| tensor.shape[axis..].iter().product()));
        let storage =
            [text("storage"), b"ctorch\nFloatStorage\n".to_vec(), text(name), text("cpu"), number(tensor.values.len())];
        let view = [number(0), tuple(&tensor.shape), tuple(&strides)];
        let (key, rebuild) = (text(&format!("model.{name}")), b"ctorch._utils\n_rebuild_tensor_v2\n((");
        pickle.extend([&key[..], rebuild, &storage.concat(), b"tQ", &view.concat(), b"\x89}tRs"].concat());
        add(&format!("data/{name}"), &Vec::from_iter(tensor.values.iter().flat_map(|value| value.to_le_bytes())));
    }
    add("data.pkl", &[&pickle[..], b"s."].concat());
    zip.finish().unwrap().into_inner()
}

#[test]
fn both_kinds_of_file_give_what_the_library_gives() {
    let (desk, weights) = (Desk::new(), seeded());
    let recording = Recording::open(desk.path("clip"), &ReadOptions::default()).unwrap();
    let (frame, mut deblurrer) = (
        recording.frame(1).unwrap(),
        Deblurrer::new(weights.clone(), Config::new(SIZE, SIZE).device(evsharp::Device::Cpu)).unwrap(),
    );
    let mut expected = frame.clone();
    let mut shot = deblurrer.expose(frame.samples(), recording.exposures[1], &recording.events.all().unwrap()).unwrap();
    shot.render(Span::at(3600), expected.samples_mut()).unwrap();
    assert_ne!(expected, frame);

    for bytes in [weights.to_safetensors().unwrap(), checkpoint(weights.parameters())] {
        desk.write("weights", bytes);
        assert!(desk.run("deblur clip -o out --overwrite --weights weights").starts_with("SAN"));
        assert_eq!(Image::read(desk.path("out/000001_000.png")).unwrap(), expected);
    }
}

#[test]
fn unusable_weights_are_named() {
    let (desk, mut parameters) = (Desk::new(), seeded().parameters().clone());
    parameters.remove("dec.conv.bias");
    desk.write("partial.ckpt", checkpoint(&parameters));
    desk.refuses("deblur clip -o out --weights partial.ckpt", "partial.ckpt: these are not SAN's weights");
    desk.write("counting", seeded().to_safetensors().unwrap());
    desk.refuses("deblur clip -o out --weights counting --threshold 0.2", "take no --threshold");
    desk.refuses("deblur clip -o out --weights clip/frames.csv", "frames.csv: not a safetensors file");
}
