//! `events.csv`: one event to a row.

use std::path::Path;

use evsharp_core::Size;

use super::check_epoch_precision;
use crate::{
    ColumnOrder, Error, Result, TimeUnit,
    error::{InFile, Parsed},
    grid::Point,
    polarity::Polarities,
    text::{Decimal, Header, Row, Schema, Table},
};

const T: &[&str] = &["t", "time", "timestamp", "ts", "timestamps", "times", "stamp", "eventtime"];
const X: &[&str] = &["x", "col", "column", "xs", "xpos", "posx", "xcoord", "xcoordinate", "pixelx", "xaddr", "eventx"];
const Y: &[&str] = &["y", "row", "ys", "ypos", "posy", "ycoord", "ycoordinate", "pixely", "yaddr", "eventy"];
const P: &[&str] = &["p", "pol", "polarity", "ps", "polarities", "sign", "on", "onoff"];
const SCHEMA: Schema =
    Schema { names: &[T, X, Y, P], is_row: |line| line.numbers() >= 3 && 2 * line.numbers() > line.fields.len() };

const ASSUMED_ORDER: &str = " (with no header, the columns were read as t,x,y,p; --columns gives another order)";

/// An event as the table has it: the unit of its time and the grid of its place are not known yet.
// Aligned like `Event`, or the events could not take over the rows' memory.
#[repr(align(8))]
pub(super) struct EventRow {
    pub(super) t: Decimal,
    pub(super) point: Point,
    pub(super) brighter: bool,
}

pub(super) struct EventTable {
    /// Sorted by time.
    pub(super) rows: Vec<EventRow>,
    /// The unit that the header names.
    pub(super) unit: Option<TimeUnit>,
    /// From a `width height` line.
    pub(super) sensor: Option<Size>,
    /// What to add to a message about the values: their columns may have been misread.
    pub(super) order_hint: &'static str,
}

impl EventTable {
    pub(super) fn read(path: &Path, order: Option<ColumnOrder>, warnings: &mut Vec<String>) -> Result<Self> {
        let mut table = Table::open(path, &SCHEMA)?;
        let header = table.layout.header.as_ref();
        let (order, order_hint) = match (order, header) {
            (Some(order), _) => (order, ""),
            (None, Some(header)) => (named_order(header).map_err(|cause| cause + "; use --columns").in_file(path)?, ""),
            (None, None) => (ColumnOrder::default(), ASSUMED_ORDER),
        };
        let unit = header.and_then(|header| header.unit(order.t));

        let (mut rows, mut polarities) = (Vec::<EventRow>::new(), Polarities::default());
        let time_is_last = order.t > order.x.max(order.y).max(order.p);
        while let Some(row) = table.next_row()? {
            match parse(row, order, &mut polarities) {
                // A time that lost its last digits is still a number, but an earlier one.
                Ok(row) if time_is_last && table.ends_in_row() && rows.last().is_some_and(|last| row.t < last.t) => {
                    warnings.push(table.cut_short());
                }
                Ok(row) => rows.push(row),
                Err(_) if table.ends_in_row() && table.row().is_incomplete() => warnings.push(table.cut_short()),
                Err(cause) => return Err(table.error(cause + order_hint)),
            }
        }

        let late = steps_back(&rows, |row| row.t);
        if late > 0 {
            if !order_hint.is_empty() && another_column_is_time(&rows, late) {
                let cause = "the first column is not in order of time, but a later one is";
                return Err(Error::new(path, format!("{cause}{order_hint}")));
            }
            rows.sort_by_key(|row| row.t);
            warnings.push(format!("{}: the events were sorted; time stepped back at {late} rows", path.display()));
        }
        check_epoch_precision(rows.iter().map(|row| row.t)).in_file(path)?;
        Ok(Self { rows, unit, sensor: table.layout.size, order_hint })
    }
}

fn named_order(header: &Header) -> Parsed<ColumnOrder> {
    Ok(ColumnOrder { t: header.find(T)?, x: header.find(X)?, y: header.find(Y)?, p: header.find(P)? })
}

#[inline]
fn parse(row: &Row, order: ColumnOrder, polarities: &mut Polarities) -> Parsed<EventRow> {
    let [t, x, y, p] = row.select([order.t, order.x, order.y, order.p])?;
    let t = row.number(t, "the time")?;
    let point = Point { x: row.number(x, "x")?.to_f64() as f32, y: row.number(y, "y")?.to_f64() as f32 };
    let polarity = match p {
        _ if p.eq_ignore_ascii_case(b"true") => 1.0,
        _ if p.eq_ignore_ascii_case(b"false") => 0.0,
        _ => row.number(p, "the polarity")?.to_f64(),
    };
    Ok(EventRow { t, point, brighter: polarities.brighter(polarity)? })
}

fn steps_back<T: PartialOrd>(rows: &[EventRow], column: impl Fn(&EventRow) -> T) -> usize {
    rows.windows(2).filter(|pair| column(&pair[1]) < column(&pair[0])).count()
}

/// Whether the supposed times jump about while a supposed coordinate climbs.
fn another_column_is_time(rows: &[EventRow], late: usize) -> bool {
    let climbs = |column: fn(&EventRow) -> f32| 4 * steps_back(rows, column) < late;
    late > 1 && 20 * late > rows.len() && (climbs(|row| row.point.x) || climbs(|row| row.point.y))
}
