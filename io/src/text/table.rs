//! A table's rows, one at a time and without allocation.

use std::{
    fmt::Display,
    fs::File,
    io::{self, BufReader, Read, Seek, SeekFrom},
    ops::Range,
    path::{Path, PathBuf},
};

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::{
    Decimal, Header, Schema,
    layout::{self, Layout, is_line_break},
    plain,
};
use crate::{
    error::{Described, Parsed, quoted},
    stream::window::{Opened, Window, file_at},
};

/// The first row must start within this many bytes, and no row may be much longer.
const HEAD: usize = 1 << 16;
/// A plain row is shorter than this.
const PLAIN_ROW: usize = 1 << 12;

/// With the length of its mark.
fn encoding_of(path: &Path) -> io::Result<(&'static Encoding, usize)> {
    let mut start = Vec::new();
    File::open(path)?.take(3).read_to_end(&mut start)?;
    Ok(Encoding::for_bom(&start).unwrap_or((UTF_8, 0)))
}

/// The text from `offset`, or from its start if it has to be transcoded.
fn open_text(path: &Path, offset: u64) -> io::Result<Opened> {
    Ok(match encoding_of(path)? {
        (encoding, mark) if encoding == UTF_8 => (Box::new(file_at(path, mark as u64 + offset)?), offset),
        _ => (Box::new(DecodeReaderBytesBuilder::new().strip_bom(true).build(File::open(path)?)), 0),
    })
}

/// Text that notes its end. `csv` only reads that far for a row that no line break ends.
struct Watched {
    text: Window,
    has_ended: bool,
    /// The bytes that were read for the present row.
    spent: usize,
}

impl Read for Watched {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.spent > 16 * HEAD {
            return Err(io::Error::other("a row is over a megabyte long, or a quotation mark is never closed"));
        }
        self.text.read(buffer).inspect(|&count| (self.has_ended, self.spent) = (count == 0, self.spent + count))
    }
}

impl Seek for Watched {
    fn seek(&mut self, place: SeekFrom) -> io::Result<u64> {
        self.has_ended = false;
        self.text.seek(place)
    }
}

/// An open table. Places in it are counted in bytes from the first row's start.
pub(crate) struct Table {
    pub(crate) layout: Layout,
    /// If so, it can only be read from its start.
    pub(crate) is_transcoded: bool,
    path: PathBuf,
    reader: csv::Reader<Watched>,
    row: Row,
    /// Where the latest row ends.
    row_end: u64,
}

/// The fields of one row.
pub(crate) struct Row {
    record: csv::ByteRecord,
    delimiter: u8,
    /// The number of columns in the header, or without one in the first row.
    width: usize,
}

impl Table {
    pub(crate) fn open(path: &Path, schema: &Schema) -> Parsed<Self> {
        let name = path.to_owned();
        let mut text = Window::new(move |offset| open_text(&name, offset)).described()?;
        let head = text.at(0, HEAD).described()?;
        let layout = Layout::scan(head, schema);
        let is_empty = head.len() < HEAD && (layout.header.is_some() || !layout.has_title);
        if layout.first_row.is_none() && !is_empty {
            return Err(format!("no header or row was found; it starts with {}", quoted(head)));
        }
        let (delimiter, fields) = layout.first_row.as_ref().map_or((b',', 0), |row| (row.delimiter, row.fields.len()));
        let width = layout.header.as_ref().map_or(fields, Header::width);
        let mut reader = layout::reader(Watched { text, has_ended: false, spent: 0 }, delimiter);
        // Or seeking would first read a row, to have a header.
        reader.set_byte_headers(csv::ByteRecord::new());
        let row = Row { record: csv::ByteRecord::new(), delimiter, width };
        let is_transcoded = encoding_of(path).described()?.0 != UTF_8;
        let mut table = Self { layout, is_transcoded, path: path.to_owned(), reader, row, row_end: 0 };
        table.seek(0).map(|()| table)
    }

    /// Makes the row at `position` the next.
    pub(crate) fn seek(&mut self, position: u64) -> Parsed<()> {
        let mut place = csv::Position::new();
        place.set_byte(position);
        (self.row_end, self.reader.get_mut().spent) = (position, 0);
        self.reader.seek_raw(SeekFrom::Start(self.layout.offset as u64 + position), place).described()
    }

    /// Where the next row starts.
    pub(crate) fn position(&self) -> u64 {
        self.row_end
    }

    /// The start of the first line at or after `position`, which is not 0, if there is one nearby.
    pub(crate) fn line_from(&mut self, position: u64) -> Option<u64> {
        let text = self.reader.get_mut().text.at(self.layout.offset as u64 + position - 1, PLAIN_ROW).ok()?;
        Some(position + memchr::memchr(b'\n', text)? as u64)
    }

    /// Reads the [plain rows](plain::read) that start within `starts`. It gives the place after those that were taken,
    /// and whether the row there needs [`Table::seek`] and [`Table::next_row`], as the table's end does too.
    #[inline]
    pub(crate) fn plain_rows<const N: usize>(
        &mut self,
        starts: Range<u64>,
        columns: [usize; N],
        take: impl FnMut([Decimal; N]) -> bool,
    ) -> Parsed<(u64, bool)> {
        let (offset, length) = (self.layout.offset as u64 + starts.start, (starts.end - starts.start) as usize);
        let block = self.reader.get_mut().text.at(offset, length + PLAIN_ROW).described()?;
        let last_break = block.get(length - 1..).and_then(|rest| memchr::memchr(b'\n', rest));
        let block = last_break.map_or(block, |beyond| &block[..length + beyond]);
        // `csv` stops between the two bytes of a line break.
        let text = block.strip_prefix(b"\n").unwrap_or(block);
        let taken = block.len() - text.len() + plain::read(text, self.row.delimiter, self.row.width, columns, take);
        Ok((starts.start + taken as u64, taken < length))
    }

    /// The latest row.
    pub(crate) fn row(&self) -> &Row {
        &self.row
    }

    /// The next row, passing over comments, blank rows and repeats of the header.
    #[inline]
    pub(crate) fn next_row(&mut self) -> Parsed<Option<&Row>> {
        while self.reader.read_byte_record(&mut self.row.record).map_err(|cause| self.error(cause))? {
            self.reader.get_mut().spent = 0;
            self.row_end = self.reader.position().byte();
            let bytes = self.row.record.as_slice();
            if self.ends_in_row() && bytes.last().is_some_and(|&byte| is_line_break(byte)) {
                return Err(self.error("a quotation mark on or before this line is never closed"));
            }
            let is_plain = bytes.first().is_some_and(u8::is_ascii_digit);
            if is_plain || !self.is_filler() {
                return Ok(Some(&self.row));
            }
        }
        Ok(None)
    }

    fn is_filler(&self) -> bool {
        let bytes = self.row.record.as_slice().trim_ascii();
        bytes.is_empty()
            || layout::without_comment_mark(bytes).len() < bytes.len()
            || self.row.fields().eq(self.layout.header_fields.iter().map(Vec::as_slice))
    }

    /// The latest row's line number.
    ///
    /// This reads the file again. Only messages need it, and `csv` miscounts after blank lines and CRLF.
    fn line(&self) -> io::Result<u64> {
        let (mut breaks, mut previous) = (0, 0);
        for byte in BufReader::new(open_text(&self.path, 0)?.0.take(self.layout.offset as u64 + self.row_end)).bytes() {
            let byte = byte?;
            breaks += u64::from(byte == b'\r' || byte == b'\n' && previous != b'\r');
            previous = byte;
        }
        Ok(breaks + u64::from(!is_line_break(previous)))
    }

    /// An error that names the latest row's line.
    pub(crate) fn error(&self, cause: impl Display) -> String {
        self.line().map_or_else(|_| cause.to_string(), |line| format!("line {line}: {cause}"))
    }

    /// Whether the file ends in the latest row, with no line break: the mark of a crash, or of some editors.
    pub(crate) fn ends_in_row(&self) -> bool {
        self.reader.get_ref().has_ended
    }

    /// The warning for a last row that is incomplete.
    pub(crate) fn cut_short(&self) -> String {
        self.error("the file is cut short in this row, which was left out")
    }
}

impl Row {
    #[inline]
    fn fields(&self) -> impl Iterator<Item = &[u8]> {
        layout::fields(&self.record, self.delimiter)
    }

    /// The fields in `columns`. Those past the row's end are empty.
    #[inline]
    pub(crate) fn select<const N: usize>(&self, columns: [usize; N]) -> Parsed<[&[u8]; N]> {
        // A field too many shifts the others, as when decimal commas meet a comma for a delimiter.
        if self.record.len() > self.width && self.fields().skip(self.width).any(|field| !field.is_empty()) {
            return Err(format!("the row has {} fields, but the table has {}", self.fields().count(), self.width));
        }
        let field = |column| match self.delimiter {
            b' ' => self.fields().nth(column),
            _ => self.record.get(column).map(<[u8]>::trim_ascii),
        };
        Ok(columns.map(|column| field(column).unwrap_or_default()))
    }

    /// A field's value. `what` names it in the message.
    #[inline]
    pub(crate) fn number(&self, field: &[u8], what: &str) -> Parsed<Decimal> {
        Decimal::parse(field, self.delimiter != b',').ok_or_else(|| match field {
            [] => format!("{what} is missing"),
            _ => format!("{what} is {}, which is not a plain number of up to 19 digits", quoted(field)),
        })
    }

    /// Whether the row could be the start of a longer one: it lacks fields, or stops before a number is complete.
    pub(crate) fn is_incomplete(&self) -> bool {
        let stops_early = |last: &[u8]| Decimal::parse(last, true).is_none();
        self.fields().count() < self.width || self.fields().last().is_none_or(stops_early)
    }
}
