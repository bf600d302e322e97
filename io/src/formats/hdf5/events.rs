//! Events from the rows of one dataset or four.

use evsharp_core::Event;
use hdf5_reader::Datatype;

use super::{
    container::Container,
    field::{Field, widen},
    rows::Rows,
    search::Form,
};
use crate::{
    ColumnOrder, TimeUnit, clock,
    error::Parsed,
    polarity::Polarities,
    python::Element,
    stream::{
        Batch,
        columns::{Column, NAMES, append_rows},
    },
    text::Decimal,
};

pub(super) struct Events {
    /// The unit of the times, where it is certain.
    pub(super) unit: Option<TimeUnit>,
    /// What to add to each time, in that unit.
    pub(super) time_offset: i64,
    /// One for each of `fields`, or one for all.
    datasets: Vec<Rows>,
    /// Those of t, x, y and p.
    fields: [Field; 4],
    widened: [Vec<i64>; 4],
}

impl Events {
    /// `order` is that of a matrix's columns.
    pub(super) fn open(container: &Container, form: &Form, order: ColumnOrder) -> Parsed<Self> {
        let (datasets, places): (&[_], [(&Datatype, usize); 4]) = match form {
            Form::Separate(four) => (&four[..], four.each_ref().map(|dataset| (dataset.dtype(), 0))),
            Form::Records(dataset, four) => (
                std::slice::from_ref(&**dataset),
                four.each_ref().map(|field| (&field.datatype, field.byte_offset as usize)),
            ),
            Form::Matrix(dataset) => {
                let (columns, width) = ([order.t, order.x, order.y, order.p], dataset.shape()[1]);
                if columns.iter().any(|&column| column as u64 >= width) {
                    return Err(format!("--columns names more than the {width} columns that the events have"));
                }
                let step = dataset.raw_element_size().map_err(|cause| cause.to_string())?;
                (std::slice::from_ref(&**dataset), columns.map(|column| (dataset.dtype(), column * step)))
            }
        };
        let datasets = datasets.iter().map(|dataset| Rows::open(container, dataset)).collect::<Parsed<Vec<_>>>()?;
        let [t, x, y, p] = std::array::from_fn(|index| {
            let field = Field::new(places[index].0, places[index].1, datasets[index % datasets.len()].width);
            field.map_err(|cause| format!("the events' {}: {cause}", NAMES[index][0]))
        });
        Ok(Self { unit: None, time_offset: 0, datasets, fields: [t?, x?, y?, p?], widened: Default::default() })
    }

    /// How many the longest dataset claims.
    pub(super) fn count(&self) -> u64 {
        self.datasets.iter().map(|rows| rows.count).max().unwrap_or(0)
    }

    /// Whether reading a batch unpacks little besides it.
    pub(super) fn has_short_chunks(&self) -> bool {
        self.datasets.iter().all(|rows| rows.band <= Batch::EVENTS as u64)
    }

    pub(super) fn has_whole_times(&self) -> bool {
        self.fields[0].is_integer()
    }

    /// Appends a batch of events from `first`, or as many as the file has, and gives their number.
    ///
    /// `darker` is the polarity that meant darker so far, if any did, since a file must keep to 0 or to -1.
    pub(super) fn read(&mut self, first: u64, darker: &mut Option<f64>, batch: &mut Batch) -> Parsed<usize> {
        let mut parts = Vec::new();
        for rows in &mut self.datasets {
            parts.push((rows.width, rows.read(first, Batch::EVENTS)?));
        }
        let count = parts.iter().map(|(width, bytes)| bytes.len() / width).min().unwrap_or(0);
        let mut columns: [Column; 4] = std::array::from_fn(|index| {
            let (width, bytes) = parts[index % parts.len()];
            self.fields[index].column(&bytes[..count * width], width)
        });
        let mut polarities = Polarities::default();
        match *darker {
            Some(value) => _ = polarities.brighter(value)?,
            None => *darker = floats(columns[3]).find(|&polarity| polarity != 1.0),
        }

        if let Some(unit) = self.unit.filter(|_| self.fields.iter().all(|field| field.is_integer())) {
            columns.into_iter().zip(&mut self.widened).for_each(|(column, values)| widen(column, values));
            let [t, x, y, p] = &self.widened;
            batch.events.reserve(count);
            for (index, (((&t, &x), &y), &p)) in t.iter().zip(x).zip(y).zip(p).enumerate() {
                let fault = |cause: &str| format!("event {}: {cause}", first + index as u64);
                let t = microseconds(t, self.time_offset, unit).ok_or_else(|| fault("the time is too large"))?;
                let brighter = polarities.brighter(p as f64).map_err(|cause| fault(&cause))?;
                // What does not fit is outside every sensor, and stays so.
                let [x, y] = [x, y].map(|coordinate| coordinate.try_into().unwrap_or(u16::MAX));
                batch.events.push(Event { t, x, y, brighter });
            }
            return Ok(count);
        }
        let shifted: Vec<f64>;
        if self.time_offset != 0 {
            // Microseconds since 1970 are exact as floats.
            shifted = floats(columns[0]).map(|t| t + self.time_offset as f64).collect();
            let (bytes, big_endian) = (bytemuck::cast_slice(&shifted), cfg!(target_endian = "big"));
            columns[0] = Column { bytes, stride: size_of::<f64>(), element: Element::F64, big_endian };
        }
        append_rows(columns, first, &mut polarities, &mut batch.rows)?;
        Ok(count)
    }
}

fn floats(column: Column<'_>) -> impl Iterator<Item = f64> {
    column.bytes.chunks(column.stride).map(move |row| column.element.read(row, 0, column.big_endian).to_f64())
}

#[inline]
fn microseconds(t: i64, offset: i64, unit: TimeUnit) -> Option<i64> {
    let t = t.checked_add(offset).filter(|t| (-clock::LIMIT..=clock::LIMIT).contains(t))?;
    if unit == TimeUnit::Microseconds { Some(t) } else { Decimal::whole(t).to_microseconds(unit) }
}
