//! Weights as safetensors, with metadata that describes the network.

use std::collections::HashMap;

use half::{bf16, f16};
use safetensors::{Dtype, SafeTensorError, SafeTensors, tensor::TensorView};

use super::{Weights, WeightsError, authors_network, is_layer, student};
use crate::{ChannelOrder, Parameter, Parameters, San};

type Result<T> = std::result::Result<T, WeightsError>;

/// Raised whenever an older evsharp would misread a new file. Every version stays readable.
const FORMAT_VERSION: u32 = 2;

const ARCHITECTURE: &str = "san";

const EVENT_SCALES: [(&str, bool); 2] = [("counts", false), ("threshold", true)];

const CHANNEL_ORDERS: [(&str, ChannelOrder); 3] =
    [("grey", ChannelOrder::Grey), ("rgb", ChannelOrder::Rgb), ("bgr", ChannelOrder::Bgr)];

impl From<SafeTensorError> for WeightsError {
    fn from(error: SafeTensorError) -> Self {
        Self::Format(error.to_string())
    }
}

pub fn decode(bytes: &[u8]) -> Result<Weights> {
    let (_, header) = SafeTensors::read_metadata(bytes)?;
    let metadata = Metadata(header.metadata().clone().unwrap_or_default());
    if let Some(version) = metadata.get("format_version", "a whole number", |text| text.parse().ok())?
        && version > FORMAT_VERSION
    {
        return Err(WeightsError::Version(version));
    }
    metadata.get("architecture", ARCHITECTURE, |text| (text == ARCHITECTURE).then_some(()))?;
    let channel_order = metadata.get("channel_order", "grey, rgb or bgr", |text| named(&CHANNEL_ORDERS, text))?;
    let takes_threshold = metadata.get("event_scale", "counts or threshold", |text| named(&EVENT_SCALES, text))?;
    let bins = metadata.get("bins", "a whole number", |text| text.parse().ok())?;

    let tensors = SafeTensors::deserialize(bytes)?;
    let layers = tensors.iter().filter(|(name, _)| is_layer(name));
    let parameters =
        student(layers.map(|(name, view)| Ok((name.to_owned(), widen(name, &view)?))).collect::<Result<Parameters>>()?);
    let implied = authors_network(&parameters);
    let network = San {
        channel_order: channel_order.unwrap_or(implied.channel_order),
        bins: bins.unwrap_or(implied.bins),
        takes_threshold: takes_threshold.unwrap_or(implied.takes_threshold),
    };
    Weights::checked(network, parameters)
}

/// `dtype` is F16 or F32.
pub fn encode(weights: &Weights, dtype: Dtype) -> Result<Vec<u8>> {
    let San { channel_order, bins, takes_threshold } = weights.network;
    let mut metadata = vec![
        // Plain counts need nothing that version 1 lacks, so older releases can read them.
        ("format_version", if takes_threshold { FORMAT_VERSION } else { 1 }.to_string()),
        ("architecture", ARCHITECTURE.to_owned()),
        ("channel_order", name_of(&CHANNEL_ORDERS, channel_order)),
        ("bins", bins.to_string()),
    ];
    metadata.extend(takes_threshold.then(|| ("event_scale", name_of(&EVENT_SCALES, true))));
    let view = |(name, Parameter { shape, values }): (&String, &Parameter)| {
        let bytes: Vec<u8> = match dtype {
            Dtype::F16 if values.iter().any(|&value| f16::from_f32(value).is_infinite()) => {
                return Err(WeightsError::TooLarge(name.clone()));
            }
            Dtype::F16 => values.iter().flat_map(|&value| f16::from_f32(value).to_le_bytes()).collect(),
            _ => values.iter().flat_map(|value| value.to_le_bytes()).collect(),
        };
        Ok((name.clone(), shape.clone(), bytes))
    };
    let tensors = weights.parameters.iter().map(view).collect::<Result<Vec<_>>>()?;
    let views = tensors.iter().map(|(name, shape, bytes)| Ok((name, TensorView::new(dtype, shape.clone(), bytes)?)));
    let metadata = metadata.into_iter().map(|(key, value)| (key.to_owned(), value)).collect();
    let mut file = safetensors::serialize(views.collect::<Result<Vec<_>>>()?, Some(metadata))?;
    sort_header(&mut file)?;
    Ok(file)
}

fn named<T: Copy>(names: &[(&str, T)], text: &str) -> Option<T> {
    names.iter().find(|(name, _)| *name == text).map(|(_, value)| *value)
}

fn name_of<T: PartialEq>(names: &[(&str, T)], value: T) -> String {
    names.iter().filter(|(_, known)| *known == value).map(|(name, _)| *name).collect()
}

/// The metadata comes out in a hash map's order, but equal weights should make equal files.
fn sort_header(file: &mut [u8]) -> Result<()> {
    let (length, _) = SafeTensors::read_metadata(file)?;
    let header = &mut file[size_of::<u64>()..][..length];
    let mut entries: serde_json::Value = serde_json::from_slice(header).map_err(SafeTensorError::JsonError)?;
    entries.sort_all_objects();
    Ok(serde_json::to_writer(header, &entries).map_err(SafeTensorError::JsonError)?)
}

struct Metadata(HashMap<String, String>);

impl Metadata {
    /// A key's value, if the key is there. It is an error if `parse` refuses it.
    fn get<T>(
        &self,
        key: &'static str,
        expected: &'static str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<T>> {
        let parsed =
            |value: &String| parse(value).ok_or_else(|| WeightsError::Metadata { key, value: value.clone(), expected });
        self.0.get(key).map(parsed).transpose()
    }
}

fn widen(name: &str, tensor: &TensorView<'_>) -> Result<Parameter> {
    fn each<const N: usize>(bytes: &[u8], convert: impl Fn([u8; N]) -> f32) -> Vec<f32> {
        bytes.as_chunks().0.iter().copied().map(convert).collect()
    }
    let values = match tensor.dtype() {
        Dtype::F16 => each(tensor.data(), |bytes| f16::from_le_bytes(bytes).to_f32()),
        Dtype::BF16 => each(tensor.data(), |bytes| bf16::from_le_bytes(bytes).to_f32()),
        Dtype::F32 => each(tensor.data(), f32::from_le_bytes),
        Dtype::F64 => each(tensor.data(), |bytes| f64::from_le_bytes(bytes) as f32),
        dtype => return Err(WeightsError::Type { name: name.to_owned(), dtype: dtype.to_string() }),
    };
    Ok(Parameter { shape: tensor.shape().to_vec(), values })
}
