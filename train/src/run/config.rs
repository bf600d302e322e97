//! The authors' flat YAML config files.

use std::{
    fs::File,
    io::read_to_string,
    path::{Path, PathBuf},
};

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde_json::Value;
use yaml_rust2::{Yaml, YamlLoader};

use super::{Overrides, Settings};
use crate::{Error, Result, error::InFile};

/// Keys that only concern the authors' own code, or that follow from others.
const UNUSED_KEYS: [&str; 13] = [
    "dataset",
    "ev_in_channel",
    "has_gt",
    "initializor",
    "load_cycle",
    "load_dir",
    "load_stage",
    "model_name",
    "num_workers",
    "out_channel",
    "predict_ts",
    "save_path",
    "train",
];

/// What a config file says.
#[derive(Debug, Default, PartialEq)]
pub struct ConfigFile {
    /// `root_path`.
    pub dataset: Option<PathBuf>,
    /// `checkpoint_root`.
    pub run: Option<PathBuf>,
    /// The rest.
    pub overrides: Overrides,
}

impl ConfigFile {
    /// Reads and checks a file. An unknown key is an error, since it is likely a misspelt one.
    pub fn read(path: &Path) -> Result<Self> {
        let file = DecodeReaderBytesBuilder::new().strip_bom(true).build(File::open(path).in_file(path)?);
        let mut documents = YamlLoader::load_from_str(&read_to_string(file).in_file(path)?).in_file(path)?;
        documents.retain(|document| !document.is_null() && !document.is_badvalue());
        let [Yaml::Hash(entries)] = &documents[..] else {
            return Err(Error::file(path, "a config must be one list of `key: value` lines"));
        };
        let mut config = Self::default();
        for (key, value) in entries {
            let key = key.as_str().ok_or("each key must be a name").in_file(path)?;
            let folder = || value.as_str().map(PathBuf::from).ok_or(format!("{key} must be a path")).in_file(path);
            match (key, value) {
                ("lr_scheduler", Yaml::Null) => config.set(key, "constant".into()),
                ("root_path" | "checkpoint_root", Yaml::Null) => {}
                ("root_path", _) => config.dataset = Some(folder()?),
                ("checkpoint_root", _) => config.run = Some(folder()?),
                ("roi_size", Yaml::Integer(side)) => config.set(key, [*side; 2].into()),
                _ if UNUSED_KEYS.contains(&key) => {}
                _ => config.set(key, to_json(value).ok_or(format!("{key} must be a value or a list")).in_file(path)?),
            }
        }
        Settings::default().with(&config.overrides).in_file(path)?;
        Ok(config)
    }

    fn set(&mut self, key: &str, value: Value) {
        self.overrides.insert(key.to_owned(), value);
    }
}

fn to_json(value: &Yaml) -> Option<Value> {
    Some(match value {
        Yaml::Null => Value::Null,
        Yaml::Boolean(value) => (*value).into(),
        Yaml::Integer(value) => (*value).into(),
        // Python writes 1e-3 in quotes once it has read it as text, and a count may be written as 4.0.
        Yaml::Real(text) | Yaml::String(text) => match (text.parse::<u64>(), text.parse::<f64>()) {
            (Ok(whole), _) => whole.into(),
            (_, Ok(number)) if f64::from(number as u32) == number => (number as u32).into(),
            (_, Ok(number)) if number.is_finite() => number.into(),
            _ => text.to_lowercase().into(),
        },
        Yaml::Array(values) => values.iter().map(to_json).collect::<Option<_>>()?,
        _ => return None,
    })
}
