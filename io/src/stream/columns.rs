//! Events from arrays of any numeric type, as NumPy and HDF5 files hold them.

use super::EventRow;
use crate::{
    error::Parsed,
    grid::Point,
    polarity::Polarities,
    python::{Element, Number},
    text::Decimal,
};

/// What each of t, x, y and p is called, in lower case and without punctuation. Messages use the first three.
pub(crate) const NAMES: [&[&str]; 4] = [
    &["t", "time", "timestamp", "ts", "timestamps", "times", "stamp", "eventtime"],
    &["x", "col", "column", "xs", "xpos", "posx", "xcoord", "xcoordinate", "pixelx", "xaddr", "eventx"],
    &["y", "row", "ys", "ypos", "posy", "ycoord", "ycoordinate", "pixely", "yaddr", "eventy"],
    &["p", "pol", "polarity", "ps", "polarities", "sign", "on", "onoff"],
];

/// For [`Description::order_hint`](super::Description::order_hint), where nothing names the columns.
pub(crate) const ASSUMED_ORDER: &str =
    " (with no header, the columns were read as t,x,y,p; --columns gives another order)";

/// One field of some events.
#[derive(Clone, Copy)]
pub(crate) struct Column<'a> {
    /// From the first value on.
    pub(crate) bytes: &'a [u8],
    /// The bytes from one value to the next, which is at least the element's width.
    pub(crate) stride: usize,
    pub(crate) element: Element,
    pub(crate) big_endian: bool,
}

impl Column<'_> {
    fn len(&self) -> usize {
        self.bytes.len().checked_sub(self.element.width()).map_or(0, |rest| rest / self.stride + 1)
    }

    #[inline(always)]
    fn get(&self, index: usize) -> Number {
        self.element.read(&self.bytes[index * self.stride..], 0, self.big_endian)
    }
}

/// Appends the events that all of the columns t, x, y and p reach. `first` is the number of the first, for messages.
pub(crate) fn append_rows(
    columns @ [t, x, y, p]: [Column<'_>; 4],
    first: u64,
    polarities: &mut Polarities,
    rows: &mut Vec<EventRow>,
) -> Parsed<()> {
    for index in 0..columns.iter().map(Column::len).min().unwrap_or(0) {
        let fault = |cause: &str| format!("event {}: {cause}", first + index as u64);
        let point = Point { x: x.get(index).to_f64() as f32, y: y.get(index).to_f64() as f32 };
        let time = match t.get(index) {
            Number::Integer(whole) => whole.try_into().ok().map(Decimal::whole),
            Number::Float(value) => Decimal::nearest(value),
        };
        let t = time.filter(|_| (point.x + point.y).is_finite());
        let t = t.ok_or_else(|| fault("x, y or t is not a number, or too large"))?;
        let brighter = polarities.brighter(p.get(index).to_f64()).map_err(|cause| fault(&cause))?;
        rows.push(EventRow { t, point, brighter });
    }
    Ok(())
}
