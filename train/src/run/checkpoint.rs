//! All that a run needs to go on, as one safetensors file.
//!
//! Tensors are f32 and named `GROUP/PARAMETER`. The metadata's one key holds a [`Record`] as JSON.

use std::{borrow::Cow, collections::BTreeMap};

use evsharp::{ChannelOrder, Parameter, Parameters, San, Weights};
use safetensors::{Dtype, SafeTensors, View};
use serde::{Deserialize, Serialize};

use super::{Plan, Settings};
use crate::learner::Progress;

/// Raised whenever an older evsharp would misread a new file. Every version stays readable.
pub(super) const FORMAT_VERSION: u64 = 1;
const METADATA_KEY: &str = "evsharp_run";
const GROUPS: [&str; 5] = ["student", "first_moment", "second_moment", "teacher", "best"];

type Parsed<T> = Result<T, Box<dyn std::error::Error>>;

pub(super) struct Checkpoint {
    pub record: Record,
    pub progress: Progress,
    /// Empty in stage 1.
    pub teacher: Parameters,
    /// The student at the end of the phase's lowest-loss epoch, or empty.
    pub best: Parameters,
}

/// The part that is not tensors.
#[derive(Serialize, Deserialize)]
pub(super) struct Record {
    pub format_version: u64,
    pub settings: Settings,
    pub plan: Plan,
    #[serde(with = "NetworkRecord")]
    pub network: San,
    /// The fingerprint of the data.
    pub data: String,
    /// The checksum of the weights that the run was given.
    pub first_weights: Option<u32>,
    pub tally: Tally,
}

/// How far the run is.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Tally {
    pub steps: u64,
    pub skipped: u64,
    pub skipped_in_a_row: u64,
    /// The sum of this epoch's weighted losses, and their number.
    pub epoch_loss: (f32, u64),
    pub best_loss: Option<f32>,
    /// The step that ended that epoch. Older checkpoints lack it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub best_step: Option<u64>,
    /// The lengths of the CSV log and the TensorBoard events. Whatever lies beyond is from steps that were lost.
    pub log_bytes: [u64; 2],
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "San")]
struct NetworkRecord {
    #[serde(with = "ChannelOrderRecord")]
    channel_order: ChannelOrder,
    bins: usize,
    #[serde(default)]
    takes_threshold: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "ChannelOrder", rename_all = "lowercase")]
enum ChannelOrderRecord {
    Grey,
    Rgb,
    Bgr,
}

impl Checkpoint {
    pub fn encode(&self) -> Parsed<Vec<u8>> {
        let [first, second] = &self.progress.moments;
        let groups = GROUPS.into_iter().zip([&self.progress.parameters, first, second, &self.teacher, &self.best]);
        let tensors: Vec<_> = groups
            .flat_map(|(group, tensors)| tensors.iter().map(move |(name, t)| (format!("{group}/{name}"), Tensor(t))))
            .collect();
        if let Some((name, _)) = tensors.iter().find(|(_, tensor)| !evsharp::Samples::F32(&tensor.0.values).is_finite())
        {
            return Err(format!("it was left as it was, since {name} is no longer finite").into());
        }
        let mut record = serde_json::to_value(&self.record)?;
        record["adam_steps"] = self.progress.steps.into();
        Ok(safetensors::serialize(tensors, Some([(METADATA_KEY.to_owned(), record.to_string())].into()))?)
    }

    pub fn decode(bytes: &[u8]) -> Parsed<Self> {
        let damaged = |cause: &dyn std::fmt::Display| format!("this is not a checkpoint, or it is damaged ({cause})");
        let (_, header) = SafeTensors::read_metadata(bytes).map_err(|cause| damaged(&cause))?;
        let text = header.metadata().as_ref().and_then(|metadata| metadata.get(METADATA_KEY));
        let record: serde_json::Value = serde_json::from_str(text.ok_or_else(|| damaged(&"it describes no run"))?)?;
        if let Some(version) = record["format_version"].as_u64().filter(|&version| version > FORMAT_VERSION) {
            return Err(format!("it is in format version {version}, which needs a newer evsharp").into());
        }
        let steps = record["adam_steps"].as_u64().ok_or_else(|| damaged(&"adam_steps is missing"))?;
        let record: Record = serde_json::from_value(record).map_err(|cause| damaged(&cause))?;

        let mut groups = BTreeMap::<&str, Parameters>::new();
        let tensors = SafeTensors::deserialize(bytes)?;
        for (name, view) in tensors.iter() {
            let (group, parameter) = (name.split_once('/').filter(|_| view.dtype() == Dtype::F32))
                .ok_or_else(|| damaged(&format_args!("{name} is not one of its tensors")))?;
            let values = view.data().as_chunks().0.iter().copied().map(f32::from_le_bytes).collect();
            groups.entry(group).or_default().insert(parameter.into(), Parameter { shape: view.shape().into(), values });
        }
        let [parameters, first, second, teacher, best] = GROUPS.map(|group| groups.remove(group).unwrap_or_default());
        Ok(Self { record, progress: Progress { parameters, moments: [first, second], steps }, teacher, best })
    }

    /// The student as it stands.
    pub fn weights(&self) -> evsharp::Result<Weights> {
        Weights::new(self.record.network, self.progress.parameters.clone())
    }
}

/// Tells one set of weights from another, whatever file it came in.
pub(super) fn checksum(weights: &Weights) -> u32 {
    weights.parameters().values().fold(0, |sum, parameter| crc32c::crc32c_append(sum, &Tensor(parameter).data()))
}

struct Tensor<'a>(&'a Parameter);

impl View for Tensor<'_> {
    fn dtype(&self) -> Dtype {
        Dtype::F32
    }

    fn shape(&self) -> &[usize] {
        &self.0.shape
    }

    fn data(&self) -> Cow<'_, [u8]> {
        self.0.values.iter().flat_map(|value| value.to_le_bytes()).collect()
    }

    fn data_len(&self) -> usize {
        size_of_val(&self.0.values[..])
    }
}
