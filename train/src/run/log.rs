//! The CSV log and the TensorBoard events. Both only grow, and a resumed run first cuts them back to its checkpoint.

use std::{
    fs::{self, File},
    io::{Seek, SeekFrom, Write},
    path::{Path, PathBuf},
};

use evsharp::Size;

use super::{Report, tensorboard};
use crate::{Result, error::InFile};

const COUNTS: [&str; 5] = ["step", "stage", "cycle", "epoch", "skipped"];
const MEASURES: [&str; 10] = ["rate", "loss", "bc", "sc", "tg", "sg", "supervised", "rb", "sm", "gradient_norm"];

pub(super) struct Log {
    table: Growing,
    events: Growing,
}

impl Log {
    /// `lengths` come from [`Log::settle`], or are zero.
    pub fn open(folder: &Path, lengths: [u64; 2]) -> Result<Self> {
        let header = row(COUNTS.iter().chain(&MEASURES));
        Ok(Self {
            table: Growing::open(folder.join("log.csv"), lengths[0], &header)?,
            events: Growing::open(folder.join("events.out.tfevents.evsharp"), lengths[1], &tensorboard::header())?,
        })
    }

    /// The table has no times in it, so that equal runs have equal tables.
    pub fn step(&mut self, report: &Report) -> Result<()> {
        let Report { step, stage, cycle, epoch, skipped, rate, loss, losses, gradient_norm, .. } = *report;
        let counts = [step, stage, cycle, epoch, skipped.into()].map(|count| count.to_string());
        let [bc, sc, tg, sg, supervised, rb, sm] = losses.to_array();
        let measures = [rate, loss, bc, sc, tg, sg, supervised, rb, sm, gradient_norm];
        self.table.append(&row(counts.into_iter().chain(measures.map(|measure| measure.to_string()))))?;
        // A loss that is not computed is zero, and would only be a flat chart.
        let charted = MEASURES.into_iter().zip(measures).filter(|(_, value)| value.is_normal());
        self.events.append(&tensorboard::scalars(step, charted))
    }

    pub fn epoch(&mut self, step: u64, mean_loss: f32) -> Result<()> {
        self.events.append(&tensorboard::scalars(step, [("epoch_loss", mean_loss)]))
    }

    pub fn preview(&mut self, step: u64, size: Size, png: &Path) -> Result<()> {
        self.events.append(&tensorboard::image(step, "preview", size, fs::read(png).in_file(png)?))
    }

    /// Puts both files on the disk, and gives their lengths.
    pub fn settle(&mut self) -> Result<[u64; 2]> {
        Ok([self.table.settle()?, self.events.settle()?])
    }
}

fn row(fields: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Vec<u8> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(fields).ok().and_then(|()| writer.into_inner().ok()).expect("writing to memory cannot fail")
}

struct Growing {
    path: PathBuf,
    file: File,
}

impl Growing {
    fn open(path: PathBuf, length: u64, header: &[u8]) -> Result<Self> {
        let mut file = File::options().write(true).create(true).truncate(false).open(&path).in_file(&path)?;
        // The user may have deleted it, and padding it with zeros would help nobody.
        let length = length.min(file.metadata().in_file(&path)?.len());
        file.set_len(length).and_then(|()| file.seek(SeekFrom::End(0))).in_file(&path)?;
        let mut growing = Self { path, file };
        if length == 0 {
            growing.append(header)?;
        }
        Ok(growing)
    }

    fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.file.write_all(bytes).in_file(&self.path)
    }

    fn settle(&mut self) -> Result<u64> {
        self.file.sync_data().and_then(|()| self.file.stream_position()).in_file(&self.path)
    }
}
