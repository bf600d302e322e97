//! Checked access to the tables of a FlatBuffer.

use crate::error::Parsed;

const OUTSIDE: &str = "one of its offsets leads outside it";

/// Fields are numbered from 0, in the order of the schema.
#[derive(Clone, Copy)]
pub(super) struct Table<'a> {
    buffer: &'a [u8],
    start: usize,
    /// Each field's distance from `start`, or 0 if it is absent.
    fields: &'a [[u8; 2]],
}

impl<'a> Table<'a> {
    /// The root of a buffer that starts with its size.
    pub(super) fn root(buffer: &'a [u8], identifier: &str) -> Parsed<Self> {
        if buffer.get(8..12) != Some(identifier.as_bytes()) {
            return Err(format!("it lacks the mark {identifier}"));
        }
        Self::at(buffer, follow(buffer, 4)?)
    }

    fn at(buffer: &'a [u8], start: usize) -> Parsed<Self> {
        let back = i32::from_le_bytes(array(buffer, start)?);
        let layout = start.checked_sub_signed(back as isize).ok_or(OUTSIDE)?;
        let length = u16::from_le_bytes(array(buffer, layout)?);
        let fields = buffer[layout..].get(4..length.into()).ok_or(OUTSIDE)?.as_chunks().0;
        Ok(Self { buffer, start, fields })
    }

    fn place(&self, field: usize) -> Option<usize> {
        let distance = u16::from_le_bytes(*self.fields.get(field)?);
        (distance != 0).then(|| self.start + usize::from(distance))
    }

    /// The bytes of a number. Writers leave out a zero.
    pub(super) fn scalar<const N: usize>(&self, field: usize) -> Parsed<[u8; N]> {
        self.place(field).map_or(Ok([0; N]), |place| array(self.buffer, place))
    }

    /// A string, or a vector of numbers or structs of `N` bytes.
    pub(super) fn vector<const N: usize>(&self, field: usize) -> Parsed<&'a [[u8; N]]> {
        self.elements(field).map(|(_, elements)| elements)
    }

    /// A vector of tables.
    pub(super) fn tables(&self, field: usize) -> Parsed<impl Iterator<Item = Parsed<Self>>> {
        let (first, offsets) = self.elements::<4>(field)?;
        Ok((0..offsets.len()).map(move |index| Self::at(self.buffer, follow(self.buffer, first + 4 * index)?)))
    }

    fn elements<const N: usize>(&self, field: usize) -> Parsed<(usize, &'a [[u8; N]])> {
        let Some(place) = self.place(field) else { return Ok((0, &[])) };
        let start = follow(self.buffer, place)?;
        let count = u32::from_le_bytes(array(self.buffer, start)?);
        Ok((start + 4, self.buffer[start + 4..].as_chunks().0.get(..count as usize).ok_or(OUTSIDE)?))
    }
}

fn array<const N: usize>(buffer: &[u8], place: usize) -> Parsed<[u8; N]> {
    Ok(*buffer.get(place..).and_then(<[u8]>::first_chunk).ok_or(OUTSIDE)?)
}

fn follow(buffer: &[u8], place: usize) -> Parsed<usize> {
    Ok(place.saturating_add(u32::from_le_bytes(array(buffer, place)?) as usize))
}
