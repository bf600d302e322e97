//! The numbers within a row, and their names.

use hdf5_reader::{ByteOrder, Datatype};

use crate::{
    error::Parsed,
    python::{Element, Number},
    stream::columns::Column,
};

/// Where each row keeps one number, and how.
#[derive(Clone, Copy)]
pub(super) struct Field {
    offset: usize,
    element: Element,
    big_endian: bool,
}

impl Field {
    /// The number at `offset` in rows of `width` bytes.
    pub(super) fn new(kind: &Datatype, offset: usize, width: usize) -> Parsed<Self> {
        let (element, order) = match *kind {
            // Such are h5py's booleans.
            Datatype::Enum { ref base, .. } => return Self::new(base, offset, width),
            Datatype::FixedPoint { size: size @ 1..=8, signed: true, byte_order } => {
                (Element::Signed(size.into()), byte_order)
            }
            // Bit fields are PyTables' booleans.
            Datatype::FixedPoint { size: size @ 1..=8, byte_order, .. }
            | Datatype::Bitfield { size: size @ 1..=8, byte_order } => (Element::Unsigned(size.into()), byte_order),
            Datatype::FloatingPoint { size: 2, byte_order } => (Element::F16, byte_order),
            Datatype::FloatingPoint { size: 4, byte_order } => (Element::F32, byte_order),
            Datatype::FloatingPoint { size: 8, byte_order } => (Element::F64, byte_order),
            _ => return Err("its type must be boolean, integer or float of up to 64 bits".into()),
        };
        if offset.saturating_add(element.width()) > width {
            return Err(format!("it lies outside its rows of {width} bytes"));
        }
        Ok(Self { offset, element, big_endian: order == ByteOrder::BigEndian })
    }

    pub(super) fn is_integer(self) -> bool {
        matches!(self.element, Element::Signed(_) | Element::Unsigned(_))
    }

    pub(super) fn width(self) -> usize {
        self.element.width()
    }

    pub(super) fn of_row(self, row: &[u8]) -> Number {
        self.element.read(&row[self.offset..], 0, self.big_endian)
    }

    pub(super) fn column(self, rows: &[u8], stride: usize) -> Column<'_> {
        let bytes = rows.get(self.offset..).unwrap_or_default();
        Column { bytes, stride, element: self.element, big_endian: self.big_endian }
    }
}

/// Replaces `values` with those of a column. One that does not fit becomes `i64::MAX`.
pub(super) fn widen(column: Column<'_>, values: &mut Vec<i64>) {
    fn each<const N: usize>(column: Column<'_>, values: &mut Vec<i64>, convert: impl Fn([u8; N]) -> i64) {
        if column.stride == N {
            values.extend(column.bytes.as_chunks().0.iter().map(|&bytes| convert(bytes)));
        } else {
            values.extend(column.bytes.chunks(column.stride).filter_map(|row| Some(convert(*row.first_chunk()?))));
        }
    }
    values.clear();
    // The usual types have loops of their own, which are many times as fast as the general one.
    match (column.element, column.big_endian) {
        (Element::Unsigned(1), _) => each(column, values, |bytes| u8::from_le_bytes(bytes).into()),
        (Element::Signed(1), _) => each(column, values, |bytes| i8::from_le_bytes(bytes).into()),
        (Element::Unsigned(2), false) => each(column, values, |bytes| u16::from_le_bytes(bytes).into()),
        (Element::Signed(2), false) => each(column, values, |bytes| i16::from_le_bytes(bytes).into()),
        (Element::Unsigned(4), false) => each(column, values, |bytes| u32::from_le_bytes(bytes).into()),
        (Element::Signed(4), false) => each(column, values, |bytes| i32::from_le_bytes(bytes).into()),
        (Element::Unsigned(8), false) => {
            each(column, values, |bytes| u64::from_le_bytes(bytes).try_into().unwrap_or(i64::MAX));
        }
        (Element::Signed(8), false) => each(column, values, i64::from_le_bytes),
        (element, big_endian) => values.extend(
            column
                .bytes
                .chunks(column.stride)
                .map(|row| element.read(row, 0, big_endian).truncate().unwrap_or(i64::MAX)),
        ),
    }
}
