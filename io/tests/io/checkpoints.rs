//! The checkpoints that `fixtures/checkpoints.py` writes.

use std::fs;

use evsharp_core::{Parameter, Parameters};
use evsharp_io::read_checkpoint;

use crate::{
    assert_refused, damaged,
    zips::{Members, fixture, replaced, temporary},
};

fn expected() -> Parameters {
    // Each tensor's shape, and its values as places in the storage that most of them share.
    let tensors: [(&str, &[usize], &[i8]); 12] = [
        ("model.plain", &[3, 4], &[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11]),
        ("model.transposed", &[4, 3], &[0, 4, 8, 1, 5, 9, 2, 6, 10, 3, 7, 11]),
        ("model.window", &[3], &[5, 8, 11]),
        ("model.expanded", &[3], &[1, 1, 1]),
        ("model.scalar", &[], &[11]),
        ("model.empty", &[0, 2], &[]),
        ("model.tagged", &[2], &[0, 1]),
        ("model.parameter", &[2], &[0, 1]),
        ("model.f16", &[2], &[0, 1]),
        ("model.bf16", &[2], &[0, 1]),
        ("model.f64", &[2], &[0, 1]),
        ("teacher_model.plain", &[2], &[-4, -2]),
    ];
    let values = |places: &[i8]| places.iter().map(|&place| f32::from(place) / 4.0 - 1.0).collect();
    tensors.map(|(name, shape, places)| (name.into(), Parameter { shape: shape.into(), values: values(places) })).into()
}

#[test]
fn reads_every_float_tensor_of_the_state_dict() {
    for name in ["lightning.ckpt", "bare_protocol4.pt"] {
        assert_eq!(read_checkpoint(fixture(name)).unwrap(), expected());
    }
}

#[test]
fn faults_name_their_tensor() {
    let members = Members::of("lightning.ckpt");
    let short = members.with(&[("lightning/data/0", &[0; 44])]);
    assert_refused(read_checkpoint(short), &["model.plain", "past the 11 values"]);
    let huge = replaced(members.get("lightning/data.pkl"), b"K\x03K\x04\x86", b"J\xff\xff\xff\x7fK\x04\x86");
    assert_refused(read_checkpoint(members.with(&[("lightning/data.pkl", &huge)])), &["model.plain", "far more"]);
    assert_refused(read_checkpoint(members.with(&[("lightning/data.pkl", b"}.")])), &["no floating-point tensors"]);
    assert_refused(read_checkpoint(fixture("numpy2_plain.npz")), &["not a PyTorch checkpoint"]);
    assert_refused(read_checkpoint(fixture("checkpoints.py")), &["checkpoints.py", "zip format"]);
}

#[test]
fn a_damaged_file_never_gives_other_values() {
    for bytes in damaged(&fs::read(fixture("bare_protocol4.pt")).unwrap()).step_by(7) {
        assert!(read_checkpoint(temporary(&bytes)).map_or(true, |parameters| parameters == expected()));
    }
}

#[test]
fn a_damaged_pickle_gives_an_error_or_whole_tensors() {
    let (members, name) = (Members::of("bare_protocol4.pt"), "bare_protocol4/data.pkl");
    for bytes in damaged(members.get(name)).step_by(2) {
        for Parameter { shape, values } in read_checkpoint(members.with(&[(name, &bytes)])).unwrap_or_default().values()
        {
            assert_eq!(shape.iter().product::<usize>(), values.len());
        }
    }
}
