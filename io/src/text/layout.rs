//! What the first lines of a table say: titles, comments, a size, a header, and the delimiter.

use evsharp_core::Size;

use super::{Decimal, Header};

/// In order of preference, where several split a line equally well.
const DELIMITERS: [u8; 5] = *b"\t;,| ";

/// What tells one kind of table's header and rows from a title.
pub(crate) struct Schema {
    /// For each column that the table may have, the names that it goes by.
    pub(crate) names: &'static [&'static [&'static str]],
    /// How many of those a header has at least.
    pub(crate) least_names: usize,
    /// Whether a line can only be a row.
    pub(crate) is_row: fn(&Line) -> bool,
}

/// One of the first lines, split.
pub(crate) struct Line {
    pub(crate) fields: Vec<Vec<u8>>,
    pub(super) delimiter: u8,
}

impl Line {
    /// Splits at the delimiter that scores highest.
    fn best<Score: Ord>(text: &[u8], score: impl Fn(&Line) -> Score) -> Self {
        // Building a reader takes far longer than a line does.
        let present =
            DELIMITERS.into_iter().filter(|delimiter| *delimiter == DELIMITERS[0] || text.contains(delimiter));
        let splits = present.rev().map(|delimiter| {
            let mut record = csv::ByteRecord::new();
            let read = reader(text, delimiter).read_byte_record(&mut record);
            let fields = fields(&record, delimiter).filter(|_| read.is_ok()).map(<[u8]>::to_vec).collect();
            Line { fields, delimiter }
        });
        splits.max_by_key(score).expect("there are delimiters")
    }

    /// Each field's value, if it is a number.
    pub(crate) fn values(&self) -> impl Iterator<Item = Option<Decimal>> {
        self.fields.iter().map(|field| Decimal::parse(field, self.delimiter != b','))
    }

    /// How many fields are numbers.
    pub(crate) fn numbers(&self) -> usize {
        self.values().flatten().count()
    }
}

/// Everything before the first row.
#[derive(Default)]
pub(crate) struct Layout {
    /// From a `width height` line.
    pub(crate) size: Option<Size>,
    pub(crate) header: Option<Header>,
    pub(crate) first_row: Option<Line>,
    /// Where the first row starts, or the end of the text if there is none.
    pub(super) offset: usize,
    /// The header's own fields, since files that were joined repeat them.
    pub(super) header_fields: Vec<Vec<u8>>,
    /// Whether any line was passed over as a title.
    pub(super) has_title: bool,
}

impl Layout {
    pub(super) fn scan(text: &[u8], schema: &Schema) -> Self {
        let known = |header: &Header| schema.names.iter().filter(|names| header.has(names)).count();
        let mut layout = Self::default();
        let mut plain_header_delimiter = None;
        for whole_line in text.split_inclusive(|&byte| is_line_break(byte)) {
            let bare = without_comment_mark(whole_line.trim_ascii());
            let is_comment = bare.len() < whole_line.trim_ascii().len();
            if bare.iter().any(u8::is_ascii_alphanumeric) {
                // What follows a header that is no comment is a row, even a faulty one.
                let rows_are_due = plain_header_delimiter.is_some();
                let is_like_header =
                    |line: &Line| Some(line.delimiter) == plain_header_delimiter && line.fields.len() > 2;
                let row = Line::best(whole_line, |line| (is_like_header(line), line.numbers()));
                if !is_comment && ((schema.is_row)(&row) || rows_are_due && row.numbers() > 0) {
                    layout.first_row = Some(row);
                    break;
                }
                let names = Line::best(&attach_units(bare), |line| known(&Header::new(&line.fields)));
                let header = Header::new(&names.fields);
                // Prose may hold a name or two by chance. A header with only a few is kept, to say what it lacks.
                let is_prose = (is_comment || names.delimiter == b' ') && header.width() > known(&header) + 1;
                let least = if is_prose { 4 } else { schema.least_names }.max(layout.header.as_ref().map_or(0, known));
                if known(&header) >= least && !(is_comment && rows_are_due) {
                    plain_header_delimiter = (!is_comment).then_some(names.delimiter);
                    (layout.header, layout.header_fields) = (Some(header), names.fields);
                } else if let Some(size) = size(bare) {
                    layout.size = Some(size);
                } else if rows_are_due && !is_comment {
                    layout.first_row = Some(row);
                    break;
                } else {
                    layout.has_title |= !is_comment;
                }
            }
            layout.offset += whole_line.len();
        }
        layout
    }
}

pub(super) fn reader<R: std::io::Read>(text: R, delimiter: u8) -> csv::Reader<R> {
    csv::ReaderBuilder::new().has_headers(false).flexible(true).delimiter(delimiter).from_reader(text)
}

/// A record's fields without their padding. A run of spaces is one delimiter.
#[inline]
pub(super) fn fields(record: &csv::ByteRecord, delimiter: u8) -> impl Iterator<Item = &[u8]> {
    record.iter().map(<[u8]>::trim_ascii).filter(move |field| delimiter != b' ' || !field.is_empty())
}

pub(super) fn is_line_break(byte: u8) -> bool {
    byte == b'\n' || byte == b'\r'
}

#[inline]
pub(super) fn without_comment_mark(line: &[u8]) -> &[u8] {
    const SPREADSHEET_ERRORS: [&[u8]; 6] = [b"#DIV/0!", b"#N/A", b"#NAME?", b"#NUM!", b"#REF!", b"#VALUE!"];
    match line {
        [b'#', ..] if SPREADSHEET_ERRORS.iter().any(|error| line.starts_with(error)) => line,
        [b'#' | b'%', rest @ ..] | [b'/', b'/', rest @ ..] => rest.trim_ascii_start(),
        _ => line,
    }
}

/// Keeps `t [s]` one field where spaces are the delimiter.
fn attach_units(line: &[u8]) -> Vec<u8> {
    let is_gap = |index: usize| line[index] == b' ' && matches!(line.get(index + 1), Some(b'(' | b'['));
    (0..line.len()).filter(|&index| !is_gap(index)).map(|index| line[index]).collect()
}

/// `346 260`, with any delimiter or an `x`.
fn size(line: &[u8]) -> Option<Size> {
    let parts = line.split(|byte| DELIMITERS.contains(byte) || b"x\"".contains(byte)).filter(|part| !part.is_empty());
    match parts.map(|part| str::from_utf8(part).ok()?.parse().ok()).collect::<Option<Vec<_>>>()?[..] {
        [width, height] => Some(Size::new(width, height)),
        _ => None,
    }
}
