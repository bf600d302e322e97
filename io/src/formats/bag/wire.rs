//! How ROS 1 writes values: little-endian, and each string or array after its length.

use crate::error::Parsed;

const SHORT: &str = "it ends before its last field";

/// The bytes that are still to be read.
pub(super) struct Wire<'a>(pub(super) &'a [u8]);

impl<'a> Wire<'a> {
    pub(super) fn bytes<const N: usize>(&mut self) -> Parsed<[u8; N]> {
        let (first, rest) = self.0.split_first_chunk().ok_or(SHORT)?;
        self.0 = rest;
        Ok(*first)
    }

    pub(super) fn u32(&mut self) -> Parsed<u32> {
        self.bytes().map(u32::from_le_bytes)
    }

    /// An array whose elements take `N` bytes.
    pub(super) fn array<const N: usize>(&mut self) -> Parsed<&'a [[u8; N]]> {
        let count = self.u32()? as usize;
        let elements = self.0.as_chunks().0.get(..count).ok_or(SHORT)?;
        self.0 = &self.0[count * N..];
        Ok(elements)
    }

    pub(super) fn string(&mut self) -> Parsed<&'a [u8]> {
        self.array::<1>().map(<[_]>::as_flattened)
    }

    /// Reads a `std_msgs/Header`, and gives its stamp.
    pub(super) fn header(&mut self) -> Parsed<i64> {
        let (_sequence, stamp, _frame) = (self.u32()?, self.bytes()?, self.string()?);
        Ok(microseconds(stamp))
    }
}

/// From seconds and nanoseconds. It rounds, since drivers that pass through floats land just beside a microsecond.
#[inline]
pub(super) fn microseconds(time: [u8; 8]) -> i64 {
    let time = u64::from_le_bytes(time);
    (u64::from(time as u32) * 1_000_000 + ((time >> 32) + 500) / 1000) as i64
}

/// The value of `name` among strings of the form `name=value`, as in the header of a record or a connection.
pub(super) fn field<'a>(fields: &'a [u8], name: &str) -> Parsed<Wire<'a>> {
    let mut fields = Wire(fields);
    while let Ok(field) = fields.string() {
        if let Some([b'=', value @ ..]) = field.strip_prefix(name.as_bytes()) {
            return Ok(Wire(value));
        }
    }
    Err(format!("it has no field \"{name}\""))
}
