//! A table's rows, one at a time and without allocation.

use std::{
    fmt::Display,
    fs::File,
    io::{BufReader, Chain, Cursor, Read},
    path::{Path, PathBuf},
};

use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};

use super::{
    Decimal, Header, Schema,
    layout::{self, Layout, is_line_break},
};
use crate::{
    Error, Result,
    error::{InFile, Parsed, quoted},
};

/// The first row must start within this many bytes.
const HEAD: usize = 1 << 16;

type Text = DecodeReaderBytes<File, Vec<u8>>;

fn open_text(path: &Path) -> std::io::Result<Text> {
    Ok(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(File::open(path)?))
}

/// Text that notes its end. `csv` only reads that far for a row that no line break ends.
struct Watched {
    text: Text,
    has_ended: bool,
}

impl Read for Watched {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        self.text.read(buffer).inspect(|&count| self.has_ended = count == 0)
    }
}

/// An open table.
pub(crate) struct Table {
    pub(crate) layout: Layout,
    path: PathBuf,
    reader: csv::Reader<Chain<Cursor<Vec<u8>>, Watched>>,
    row: Row,
    /// Where the latest row ends, counted from the first row's start.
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
    pub(crate) fn open(path: &Path, schema: &Schema) -> Result<Self> {
        let mut text = open_text(path).in_file(path)?;
        let mut head = Vec::new();
        text.by_ref().take(HEAD as u64).read_to_end(&mut head).in_file(path)?;
        let layout = Layout::scan(&head, schema);
        let is_empty = head.len() < HEAD && (layout.header.is_some() || !layout.has_title);
        if layout.first_row.is_none() && !is_empty {
            return Err(Error::new(path, format!("no header or row was found; it starts with {}", quoted(&head))));
        }
        let (delimiter, fields) = layout.first_row.as_ref().map_or((b',', 0), |row| (row.delimiter, row.fields.len()));
        let width = layout.header.as_ref().map_or(fields, Header::width);
        let reader = layout::reader(
            Cursor::new(head.split_off(layout.offset)).chain(Watched { text, has_ended: false }),
            delimiter,
        );
        let row = Row { record: csv::ByteRecord::new(), delimiter, width };
        Ok(Self { layout, path: path.to_owned(), reader, row, row_end: 0 })
    }

    /// The latest row.
    pub(crate) fn row(&self) -> &Row {
        &self.row
    }

    /// The next row, passing over comments, blank rows and repeats of the header.
    #[inline]
    pub(crate) fn next_row(&mut self) -> Result<Option<&Row>> {
        while self.reader.read_byte_record(&mut self.row.record).in_file(&self.path)? {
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
    fn line(&self) -> std::io::Result<u64> {
        let (mut breaks, mut previous) = (0, 0);
        for byte in BufReader::new(open_text(&self.path)?.take(self.layout.offset as u64 + self.row_end)).bytes() {
            let byte = byte?;
            breaks += u64::from(byte == b'\r' || byte == b'\n' && previous != b'\r');
            previous = byte;
        }
        Ok(breaks + u64::from(!is_line_break(previous)))
    }

    /// An error that names the latest row's line.
    pub(crate) fn error(&self, cause: impl Display) -> Error {
        match self.line() {
            Ok(line) => Error::at_line(&self.path, line, cause),
            Err(_) => Error::new(&self.path, cause),
        }
    }

    /// Whether the file ends in the latest row, with no line break: the mark of a crash, or of some editors.
    pub(crate) fn ends_in_row(&self) -> bool {
        self.reader.get_ref().get_ref().1.has_ended
    }

    /// The warning for a last row that is incomplete.
    pub(crate) fn cut_short(&self) -> String {
        self.error("the file is cut short in this row, which was left out").to_string()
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
