//! Learned values, as checkpoints hold them.

use alloc::{collections::BTreeMap, string::String, vec::Vec};

use crate::{Error, Result};

/// One learned tensor in PyTorch's layout: `[out, in, k, k]`, `[out, in]` or `[out]`.
#[derive(Clone, Debug, PartialEq)]
pub struct Parameter {
    /// The length of each axis.
    pub shape: Vec<usize>,
    /// The values, last axis fastest.
    pub values: Vec<f32>,
}

impl Parameter {
    /// The values of the parameter `name`, which must have `shape`.
    pub fn find<'a>(parameters: &'a Parameters, name: &str, shape: &[usize]) -> Result<&'a [f32]> {
        let Self { shape: found, values } = parameters.get(name).ok_or_else(|| Error::MissingParameter(name.into()))?;
        if found == shape && values.len() == shape.iter().product() {
            return Ok(values);
        }
        let found = if found == shape { alloc::vec![values.len()] } else { found.clone() };
        Err(Error::ParameterShape { name: name.into(), found, expected: shape.to_vec() })
    }
}

/// A network's parameters by name, such as `dec.conv.weight`.
pub type Parameters = BTreeMap<String, Parameter>;
