//! Learned values, as checkpoints hold them.

use alloc::{collections::BTreeMap, string::String, vec::Vec};

/// One learned tensor in PyTorch's layout: `[out, in, k, k]`, `[out, in]` or `[out]`.
#[derive(Clone, Debug, PartialEq)]
pub struct Parameter {
    /// The length of each axis.
    pub shape: Vec<usize>,
    /// The values, last axis fastest.
    pub values: Vec<f32>,
}

/// A network's parameters by name, such as `dec.conv.weight`.
pub type Parameters = BTreeMap<String, Parameter>;
