//! Reading and writing weights.

mod seeded;

use evsharp::{ChannelOrder, Parameter, Parameters, San, Weights};
use half::{bf16, f16};
use safetensors::{Dtype, SafeTensors, tensor::TensorView};

/// A file as another program would write it.
fn file(parameters: &Parameters, dtype: Dtype, metadata: &[(&str, &str)]) -> Vec<u8> {
    let encode = |value: &f32| match dtype {
        Dtype::F16 => f16::from_f32(*value).to_le_bytes().to_vec(),
        Dtype::BF16 => bf16::from_f32(*value).to_le_bytes().to_vec(),
        Dtype::F64 => f64::from(*value).to_le_bytes().to_vec(),
        _ => value.to_le_bytes().to_vec(),
    };
    let bytes: Vec<Vec<u8>> =
        parameters.values().map(|tensor| tensor.values.iter().flat_map(encode).collect()).collect();
    let views = parameters
        .iter()
        .zip(&bytes)
        .map(|((name, tensor), bytes)| (name, TensorView::new(dtype, tensor.shape.clone(), bytes).unwrap()));
    let metadata =
        (!metadata.is_empty()).then(|| metadata.iter().map(|&(key, value)| (key.into(), value.into())).collect());
    safetensors::serialize(views, metadata).unwrap()
}

fn released() -> Parameters {
    seeded::weights(ChannelOrder::Bgr, 16).parameters().clone()
}

#[track_caller]
fn assert_refused(bytes: &[u8], cause: &str) {
    let message = Weights::from_safetensors(bytes).unwrap_err().to_string();
    assert!(message.contains(cause), "{message}");
}

#[test]
fn format_version_1_is_written_and_read() {
    for (order, name, bins) in
        [(ChannelOrder::Rgb, "rgb", 5), (ChannelOrder::Bgr, "bgr", 16), (ChannelOrder::Grey, "grey", 16)]
    {
        let (weights, bins) = (seeded::weights(order, bins), bins.to_string());
        let metadata = [("architecture", "san"), ("bins", &bins), ("channel_order", name), ("format_version", "1")];
        assert_eq!(Weights::from_safetensors(&file(weights.parameters(), Dtype::F32, &metadata)).unwrap(), weights);

        let written = weights.to_safetensors().unwrap();
        assert_eq!(Weights::from_safetensors(&written).unwrap(), weights);
        let header = SafeTensors::read_metadata(&written).unwrap().1;
        assert_eq!(header.metadata(), &Some(metadata.map(|(key, value)| (key.into(), value.into())).into()));
    }
}

#[test]
fn format_version_2_says_that_events_are_scaled() {
    let weights = Weights::new(San { takes_threshold: true, ..San::RELEASED }, released()).unwrap();
    let written = weights.to_safetensors().unwrap();
    let metadata = SafeTensors::read_metadata(&written).unwrap().1.metadata().clone().unwrap();
    assert_eq!((&*metadata["format_version"], &*metadata["event_scale"]), ("2", "threshold"));
    assert_eq!(Weights::from_safetensors(&written).unwrap(), weights);
}

#[test]
fn half_precision_is_rounded_and_never_infinite() {
    let mut parameters = released();
    let half = |parameters: &Parameters| Weights::new(San::RELEASED, parameters.clone()).unwrap().to_half_safetensors();
    let expected = Weights::from_safetensors(&file(&parameters, Dtype::F16, &[])).unwrap();
    assert_eq!(Weights::from_safetensors(&half(&parameters).unwrap()).unwrap(), expected);
    parameters.get_mut("dec.conv.bias").unwrap().values[1] = 7e4;
    assert!(half(&parameters).unwrap_err().to_string().contains("`dec.conv.bias` holds values that are too large"));
}

#[test]
fn without_our_metadata_the_layout_is_the_authors() {
    for metadata in [&[][..], &[("format", "pt")]] {
        assert_eq!(
            Weights::from_safetensors(&file(&released(), Dtype::F32, metadata)).unwrap().network(),
            San::RELEASED
        );
    }
    let grey = seeded::weights(ChannelOrder::Grey, 8);
    assert_eq!(Weights::from_safetensors(&file(grey.parameters(), Dtype::F32, &[])).unwrap(), grey);
}

#[test]
fn every_float_type_is_read() {
    let mut parameters = released();
    parameters.get_mut("dec.conv.bias").unwrap().values = vec![0.5, -1.25, 3.0];
    for dtype in [Dtype::F16, Dtype::BF16, Dtype::F64] {
        let weights = Weights::from_safetensors(&file(&parameters, dtype, &[])).unwrap();
        assert_eq!(weights.parameters()["dec.conv.bias"].values, [0.5, -1.25, 3.0]);
    }
    assert_refused(&file(&parameters, Dtype::I32, &[]), "has the type I32");
}

#[test]
fn a_checkpoint_gives_its_student_and_not_its_teacher() {
    let mut tensors = Parameters::new();
    for (name, tensor) in released() {
        tensors.insert(
            format!("teacher_model.{name}"),
            Parameter { values: vec![0.0; tensor.values.len()], ..tensor.clone() },
        );
        tensors.insert(format!("model.{name}"), tensor);
    }
    let expected = seeded::weights(ChannelOrder::Bgr, 16);
    assert_eq!(Weights::from_safetensors(&file(&tensors, Dtype::F32, &[])).unwrap(), expected);
    assert_eq!(Weights::from_authors(tensors).unwrap(), expected);
}

#[test]
fn other_networks_and_damaged_values_are_refused() {
    let refused = |change: fn(&mut Parameters), cause| {
        let mut parameters = released();
        change(&mut parameters);
        assert_refused(&file(&parameters, Dtype::F32, &[]), cause);
    };
    refused(|all| drop(all.remove("msff3.dcn.bias")), "`msff3.dcn.bias` is missing");
    refused(|all| all.get_mut("dec.conv.weight").unwrap().shape = vec![16, 3, 3, 3], "shape [16, 3, 3, 3]");
    refused(
        |all| all.get_mut("dec.conv.bias").unwrap().values[2] = f32::NAN,
        "`dec.conv.bias` holds values that are not finite",
    );
    refused(
        |all| drop(all.insert("dec.norm.weight".into(), all["dec.conv.bias"].clone())),
        "no tensor `dec.norm.weight`",
    );
}

#[test]
fn metadata_that_cannot_be_honoured_is_refused() {
    let parameters = released();
    for (entry, cause) in [
        (("format_version", "3"), "needs a newer evsharp"),
        (("event_scale", "volts"), "counts or threshold"),
        (("architecture", "estrnn"), "architecture = \"estrnn\""),
        (("channel_order", "gbr"), "grey, rgb or bgr"),
        (("channel_order", "grey"), "but the network needs"),
        (("bins", "8"), "but the network needs [16, 48, 7, 7]"),
        (("bins", "0"), "bins"),
        (("bins", "18446744073709551615"), "bins"),
    ] {
        assert_refused(&file(&parameters, Dtype::F16, &[entry]), cause);
    }
}

#[test]
fn a_damaged_file_is_named() {
    let (folder, whole) = (tempfile::tempdir().unwrap(), file(&released(), Dtype::F16, &[]));
    let path = folder.path().join("cut.safetensors");
    for length in [0, 5, 100, whole.len() - 1] {
        std::fs::write(&path, &whole[..length]).unwrap();
        let message = Weights::load(&path).unwrap_err().to_string();
        assert!(message.contains("cut.safetensors: not a safetensors file, or a damaged one"), "{message}");
    }
}

#[test]
fn equal_weights_make_equal_files() {
    let weights = seeded::weights(ChannelOrder::Grey, 1);
    let first = weights.to_safetensors().unwrap();
    assert!((0..4).all(|_| weights.to_safetensors().unwrap() == first));
}
