//! What `bench` counts and reports. No test here judges a time.

use serde_json::Value;

use crate::Desk;

fn json(desk: &Desk, options: &str) -> Value {
    serde_json::from_str(&desk.run(&format!("bench --json --runs 1 {options}"))).unwrap()
}

fn op<'a>(findings: &'a Value, kind: &str, layer: &str) -> &'a Value {
    let is_it = |op: &&Value| op["op"].as_str().unwrap().starts_with(kind) && op["layer"] == layer;
    findings["ops"].as_array().unwrap().iter().find(is_it).unwrap()
}

#[test]
fn ops_are_counted_by_their_definitions() {
    let findings = json(&Desk::new(), "--size 32x16 --ratio 2 --latents 4 --events 3 --seeded --precision f32");
    let conv = op(&findings, "Conv", "im_enc.conv2");
    assert_eq!(conv["operations"], 2 * 32 * 16 * 49 * 16 * 16);
    assert_eq!(conv["bytes"], 4 * (2 * 32 * 16 * 16 + 49 * 16 * 16 + 16));
    assert_eq!((&conv["stage"], &conv["frequency"]), (&"expose".into(), &0.25.into()));
    assert_eq!(op(&findings, "Conv", "ev_enc.conv1")["operations"], 2 * (3 * 16 * 8) * 49 * 16);

    let number = |value: &Value| value.as_f64().unwrap();
    let floor = number(&conv["operations"]) / number(&findings["ceilings"]["operations_per_second"]);
    let floor = floor.max(number(&conv["bytes"]) / number(&findings["ceilings"]["bytes_per_second"]));
    approx::assert_relative_eq!(number(&conv["roofline"]), floor / number(&conv["seconds"]), max_relative = 1e-9);
}

#[test]
fn a_step_has_its_gradients_and_its_update() {
    let findings = json(&Desk::new(), "--train --size 16x16 --batch 2 --seeded --measure ops,whole");
    assert_eq!(op(&findings, "ConvGradient", "dec.conv")["operations"], 2 * (3 * 2) * 16 * 16 * 9 * 16 * 3);
    assert_eq!(findings["ops"].as_array().unwrap().last().unwrap()["op"], "Adam");
    assert!(findings["seconds"].is_f64() && findings["device_seconds"].is_null());
}

#[test]
fn a_gpu_is_timed_op_by_op_and_saves_the_same_frames() {
    let (desk, line) = (Desk::new(), "bench --method edi --size 12x8 --latents 3 --runs 1");
    let table = desk.run(&format!("{line} --device interpreter --save gpu.rgb"));
    let has = |start: &str| table.lines().any(|line| line.starts_with(start));
    assert!(has("render  Edi") && has("all ops") && has("each latent frame, the device alone"), "{table}");

    desk.run(&format!("{line} --measure whole --save cpu.rgb"));
    let (cpu, gpu) = (desk.read("cpu.rgb"), desk.read("gpu.rgb"));
    assert!(cpu.len() == 3 * 12 * 8 * 3 && cpu[..12 * 8 * 3] != cpu[2 * 12 * 8 * 3..]);
    assert!(gpu.len() == cpu.len() && cpu.iter().zip(gpu).all(|(a, b)| a.abs_diff(b) <= 1));
}

#[test]
fn work_that_cannot_be_timed_is_refused() {
    let desk = Desk::new();
    desk.refuses("bench --ratio 0.5", "--ratio");
    desk.refuses("bench --events 0", "--events");
    desk.refuses("bench --size 60000x60000", "--size");
    desk.refuses("bench --train --method edi", "--method");
    desk.refuses("bench --instruction-set sse", "portable");
    desk.refuses("bench --measure ops --save frames.rgb", "--measure whole");
}
