//! A table of text, with one event to a row.

use std::{ops::Range, path::Path};

use crate::{
    ColumnOrder, ReadOptions,
    error::Parsed,
    grid::Point,
    polarity::Polarities,
    stream::{
        Batch, Bookmark, Description, EventRow, Reader,
        columns::{ASSUMED_ORDER, NAMES},
    },
    text::{Header, Row, Schema, Table},
};

const SCHEMA: Schema = Schema {
    names: &NAMES,
    least_names: 2,
    is_row: |line| line.numbers() >= 3 && 2 * line.numbers() > line.fields.len(),
};

/// After a row that is not plain, this many are read with care before speed is tried again.
const CAREFUL_ROWS: usize = 2048;
/// A batch has the rows that start within one stretch of so many bytes. The next can then be found without parsing.
const STRETCH: u64 = 1 << 19;

fn end_of_stretch(position: u64) -> u64 {
    (position / STRETCH + 1) * STRETCH
}

struct EventTable {
    description: Description,
    table: Table,
    order: ColumnOrder,
}

pub(super) fn open(path: &Path, options: &ReadOptions) -> Parsed<Box<dyn Reader>> {
    let table = Table::open(path, &SCHEMA)?;
    let header = table.layout.header.as_ref();
    let (order, order_hint) = match (options.columns, header) {
        (Some(order), _) => (order, ""),
        (None, Some(header)) => (named_order(header).map_err(|cause| cause + "; use --columns")?, ""),
        (None, None) => (ColumnOrder::default(), ASSUMED_ORDER),
    };
    let (sensor, unit) = (table.layout.size, header.and_then(|header| header.unit(order.t)));
    let description = Description { format: "text".into(), sensor, order_hint, unit, warnings: Vec::new() };
    Ok(Box::new(EventTable { description, table, order }))
}

fn named_order(header: &Header) -> Parsed<ColumnOrder> {
    let [t, x, y, p] = NAMES.map(|names| header.find(names));
    Ok(ColumnOrder { t: t?, x: x?, y: y?, p: p? })
}

impl Reader for EventTable {
    fn description(&self) -> &Description {
        &self.description
    }

    fn is_divisible(&self) -> bool {
        !self.table.is_transcoded
    }

    fn guess(&mut self, place: Bookmark) -> Option<Bookmark> {
        let end = end_of_stretch(place.position);
        Some(Bookmark { position: self.is_divisible().then(|| self.table.line_from(end))??, ..place })
    }

    fn read(&mut self, place: Bookmark, batch: &mut Batch) -> Parsed<Option<Bookmark>> {
        let (ColumnOrder { t, x, y, p }, mut position) = (self.order, place.position);
        let (end, mut polarities) = (end_of_stretch(position), Polarities::at(place));
        while position < end {
            let rows = &mut batch.rows;
            let (reached, is_stuck) = self.table.plain_rows(position..end, [t, x, y, p], |[t, x, y, p]| {
                let point = Point { x: x.to_f32(), y: y.to_f32() };
                let brighter = p.to_whole().and_then(|p| polarities.whole(p));
                brighter.map(|brighter| rows.push(EventRow { t, point, brighter })).is_some()
            })?;
            position = reached;
            if is_stuck {
                let Some(reached) = self.read_with_care(position..end, &mut polarities, batch)? else {
                    return Ok(None);
                };
                position = reached;
            }
        }
        Ok(Some(polarities.bookmark(position)))
    }
}

impl EventTable {
    /// Reads some rows of any kind, and gives the place after them unless the table has ended.
    fn read_with_care(
        &mut self,
        starts: Range<u64>,
        polarities: &mut Polarities,
        batch: &mut Batch,
    ) -> Parsed<Option<u64>> {
        let (Self { table, order, description }, Batch { rows, warnings, .. }) = (self, batch);
        let time_is_last = order.t > order.x.max(order.y).max(order.p);
        table.seek(starts.start)?;
        for _ in 0..CAREFUL_ROWS {
            let Some(row) = table.next_row()? else { return Ok(None) };
            match parse(row, *order, polarities) {
                // A time that lost its last digits is still a number, but an earlier one.
                Ok(row) if time_is_last && table.ends_in_row() && rows.last().is_some_and(|last| row.t < last.t) => {
                    warnings.push(table.cut_short());
                }
                Ok(row) => rows.push(row),
                Err(_) if table.ends_in_row() && table.row().is_incomplete() => warnings.push(table.cut_short()),
                Err(cause) => return Err(table.error(cause + description.order_hint)),
            }
            if table.position() >= starts.end {
                break;
            }
        }
        Ok(Some(table.position()))
    }
}

#[inline]
fn parse(row: &Row, order: ColumnOrder, polarities: &mut Polarities) -> Parsed<EventRow> {
    let [t, x, y, p] = row.select([order.t, order.x, order.y, order.p])?;
    let t = row.number(t, "the time")?;
    let point = Point { x: row.number(x, "x")?.to_f32(), y: row.number(y, "y")?.to_f32() };
    let polarity = match p {
        _ if p.eq_ignore_ascii_case(b"true") => 1.0,
        _ if p.eq_ignore_ascii_case(b"false") => 0.0,
        _ => row.number(p, "the polarity")?.to_f64(),
    };
    Ok(EventRow { t, point, brighter: polarities.brighter(polarity)? })
}
