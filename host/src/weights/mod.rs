//! A trained network: its parameters, checked against its architecture.

mod format;

use std::{fmt, path::Path, sync::Arc};

use safetensors::Dtype;

use crate::{ChannelOrder, Error, Parameters, Result, San};

/// Why weights are not usable.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum WeightsError {
    #[error("{0}")]
    Io(std::io::Error),
    #[error("not a safetensors file, or a damaged one ({0})")]
    Format(String),
    #[error("the weights are in format version {0}, which needs a newer evsharp")]
    Version(u32),
    #[error("the metadata has {key} = {value:?}, but it must be {expected}")]
    Metadata { key: &'static str, value: String, expected: &'static str },
    #[error("the tensor `{name}` has the type {dtype}, but must be F16, BF16, F32 or F64")]
    Type { name: String, dtype: String },
    #[error("the tensor `{0}` holds values that are not finite")]
    NotFinite(String),
    #[error("the tensor `{0}` holds values that are too large for f16")]
    TooLarge(String),
    #[error("these are not SAN's weights: it has no tensor `{0}`")]
    Unexpected(String),
    #[error("these are not SAN's weights: {0}")]
    Mismatch(evsharp_core::Error),
}

/// The weights of a Scale-Aware Network. Clones share their values.
#[derive(Clone, PartialEq)]
pub struct Weights {
    network: San,
    parameters: Arc<Parameters>,
}

impl Weights {
    /// The general model that comes with evsharp, for any camera. `docs/model.md` is its card.
    #[cfg(feature = "bundled")]
    pub fn bundled() -> Self {
        format::decode(include_bytes!("../../weights/general.safetensors")).expect("the bundled weights are tested")
    }

    /// Reads a safetensors file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let weights = std::fs::read(path).map_err(WeightsError::Io).and_then(|bytes| format::decode(&bytes));
        weights.map_err(|cause| Error::WeightsFile { path: path.to_owned(), cause })
    }

    /// Reads the bytes of a safetensors file. Without our metadata, it is taken to be in the authors' layout.
    pub fn from_safetensors(bytes: &[u8]) -> Result<Self> {
        Ok(format::decode(bytes)?)
    }

    /// The bytes of a safetensors file, in f32 and with metadata.
    pub fn to_safetensors(&self) -> Result<Vec<u8>> {
        Ok(format::encode(self, Dtype::F32)?)
    }

    /// The same in f16, at half the size.
    pub fn to_half_safetensors(&self) -> Result<Vec<u8>> {
        Ok(format::encode(self, Dtype::F16)?)
    }

    /// Takes tensors in the GEM authors' layout: BGR if they are for colour, and under `model.` if they come from a
    /// checkpoint, whose other tensors are passed over.
    pub fn from_authors(tensors: Parameters) -> Result<Self> {
        let parameters = student(tensors);
        Self::new(authors_network(&parameters), parameters)
    }

    /// Takes the parameters of `network`. All must be there, finite and of the right shape.
    pub fn new(network: San, parameters: Parameters) -> Result<Self> {
        Ok(Self::checked(network, parameters)?)
    }

    /// The architecture.
    pub fn network(&self) -> San {
        self.network
    }

    /// The tensors, under the authors' names.
    pub fn parameters(&self) -> &Parameters {
        &self.parameters
    }

    fn checked(network: San, mut parameters: Parameters) -> std::result::Result<Self, WeightsError> {
        let shapes = network.parameter_shapes().map_err(WeightsError::Mismatch)?;
        for (name, shape) in &shapes {
            let parameter = evsharp_core::Parameter::find(&parameters, name, shape).map_err(WeightsError::Mismatch)?;
            if !crate::Samples::F32(parameter).is_finite() {
                return Err(WeightsError::NotFinite(name.clone()));
            }
        }
        // A further layer means another network, which would run and give a wrong image. Buffers are harmless.
        if let Some(name) = parameters.keys().find(|name| is_layer(name) && !shapes.contains_key(*name)) {
            return Err(WeightsError::Unexpected(name.clone()));
        }
        parameters.retain(|name, _| is_layer(name));
        Ok(Self { network, parameters: Arc::new(parameters) })
    }
}

impl fmt::Debug for Weights {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Weights").field("network", &self.network).finish_non_exhaustive()
    }
}

fn is_layer(name: &str) -> bool {
    name.ends_with(".weight") || name.ends_with(".bias")
}

/// A checkpoint keeps the trained network under `model.`, beside its teacher.
fn student(tensors: Parameters) -> Parameters {
    const PREFIX: &str = "model.";
    if !tensors.keys().any(|name| name.starts_with(PREFIX)) {
        return tensors;
    }
    tensors.into_iter().filter_map(|(name, tensor)| Some((name.strip_prefix(PREFIX)?.to_owned(), tensor))).collect()
}

/// The authors' files do not describe their network, but its first layers show the channels and the bins.
fn authors_network(parameters: &Parameters) -> San {
    let inputs = |name: &str| parameters.get(name)?.shape.get(1).copied();
    let grey = inputs("im_enc.conv1.weight") == Some(1);
    let bins = inputs("ev_enc.conv1.weight").map(|channels| channels / evsharp_core::ops::Eger::CHANNELS_PER_BIN);
    San {
        channel_order: if grey { ChannelOrder::Grey } else { San::RELEASED.channel_order },
        bins: bins.unwrap_or(San::RELEASED.bins).max(1),
        ..San::RELEASED
    }
}
