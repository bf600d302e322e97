//! Metavision's table of external triggers.

use hdf5_reader::Datatype;

use super::{container::Container, field::Field, rows::Rows};
use crate::{
    error::Parsed,
    stream::{Batch, Trigger},
};

const PATH: &str = "/EXT_TRIGGER/events";

pub(super) struct Triggers {
    pub(super) rows: Rows,
    /// The time, the channel and the level.
    fields: [Field; 3],
}

impl Triggers {
    pub(super) fn open(container: &Container) -> Parsed<Option<Self>> {
        let Some(dataset) = container.unless_cut(container.dataset(PATH))?.flatten() else { return Ok(None) };
        let rows = Rows::open(container, &dataset)?;
        let Datatype::Compound { fields, .. } = dataset.dtype() else { return Err(format!("{PATH} is not a table")) };
        let [t, channel, level] = ["t", "id", "p"].map(|name| {
            let field = fields.iter().find(|field| field.name == name).ok_or("it is missing".into());
            let field = field.and_then(|field| Field::new(&field.datatype, field.byte_offset as usize, rows.width));
            field.map_err(|cause| format!("the field {name} of {PATH}: {cause}"))
        });
        Ok(Some(Self { fields: [t?, channel?, level?], rows }))
    }

    /// Appends a batch of triggers from `first`, or as many as the file has, and gives their number.
    pub(super) fn read(&mut self, first: u64, batch: &mut Batch) -> Parsed<usize> {
        let width = self.rows.width;
        for (row, number) in self.rows.read(first, Batch::EVENTS)?.chunks(width).zip(first..) {
            let [Some(t), Some(channel @ 0..=255), Some(level)] = self.fields.map(|field| field.of_row(row).truncate())
            else {
                return Err(format!("trigger {number}: its time or channel is too large"));
            };
            batch.triggers.push(Trigger { t, channel: channel as u8, rising: level > 0 });
        }
        Ok(batch.triggers.len())
    }
}
