//! NumPy's `.npy` and `.npz`: records, a matrix with a column for each field, or an array for each.

use std::path::Path;

use npyz::{DType, Endianness, NpyHeader, Order, TypeStr};

use crate::{
    ColumnOrder, ReadOptions, TimeUnit,
    error::{Described, Parsed},
    limits,
    polarity::Polarities,
    python::{Archive, Element, split_npy},
    stream::{
        Batch, Bookmark, Description, Reader,
        columns::{ASSUMED_ORDER, Column, NAMES, append_rows},
        window::Window,
    },
    text::Header,
};

const MAGIC: &[u8] = b"\x93NUMPY";
/// More than any header that is read.
const HEADER_BYTES: usize = 8192;
/// A wider row is no event.
const ROW_BYTES: u64 = 1024;

pub(super) fn recognises(start: &[u8]) -> bool {
    start.starts_with(MAGIC) || is_zip(start)
}

pub(crate) fn is_zip(start: &[u8]) -> bool {
    start.starts_with(b"PK\x03\x04")
}

/// Where one of t, x, y and p lies in its `.npy`.
#[derive(Clone, Copy)]
struct Field {
    offset: u64,
    stride: usize,
    element: Element,
    big_endian: bool,
}

impl Field {
    fn new(kind: &TypeStr, offset: u64, stride: u64) -> Parsed<Self> {
        if stride > ROW_BYTES {
            return Err(format!("its rows take {stride} bytes, and the limit is {ROW_BYTES}"));
        }
        let big_endian = kind.endianness() == Endianness::Big;
        Ok(Self { offset, stride: stride as usize, element: Element::of(kind)?, big_endian })
    }
}

struct Arrays {
    description: Description,
    fields: [Field; 4],
    /// One for each field, or one for all if they lie side by side.
    windows: Vec<Window>,
    count: u64,
    /// Whether they lie in a zip file, and may have to be unpacked from their start.
    is_packed: bool,
}

pub(super) fn open(path: &Path, options: &ReadOptions) -> Parsed<Box<dyn Reader>> {
    let mut description = Description { format: "NumPy arrays".into(), ..Description::default() };
    if !is_zip(Window::of_file(path).described()?.at(0, MAGIC.len()).described()?) {
        return one_array(|| Window::of_file(path).described(), false, options, description);
    }
    let mut archive = Archive::open(path, "an .npz file")?;
    let members = archive.names();
    let keys = Vec::from_iter(members.iter().map(|name| name.trim_end_matches(".npy")));
    let indices = match find_fields(&keys) {
        Ok((indices, unit)) => (description.unit = unit, indices).1,
        Err(cause) => {
            let named = keys.iter().position(|key| key.eq_ignore_ascii_case("events"));
            let index = named.or((keys.len() == 1).then_some(0)).ok_or(cause)?;
            let reader = one_array(|| archive.window(path, &members[index]), true, options, description);
            return reader.map_err(|cause| format!("key {}: {cause}", keys[index]));
        }
    };
    let (mut fields, mut windows, mut counts) = (Vec::new(), Vec::new(), Vec::new());
    for index in indices {
        let in_key = |cause| format!("key {}: {cause}", keys[index]);
        let mut window = archive.window(path, &members[index]).map_err(in_key)?;
        let (field, count) = list(&mut window).map_err(in_key)?;
        fields.push(field);
        windows.push(window);
        counts.push(count);
    }
    if counts != [counts[0]; 4] {
        return Err(format!("t, x, y and p have different lengths: {counts:?}"));
    }
    let fields = std::array::from_fn(|index| fields[index]);
    Ok(Box::new(Arrays { description, fields, windows, count: counts[0], is_packed: true }))
}

/// The header, and where the data starts.
fn header(window: &mut Window) -> Parsed<(NpyHeader, u64)> {
    let start = window.at(0, HEADER_BYTES).described()?;
    let (header, data) = split_npy(start)?;
    if header.uses_pickled_array() {
        return Err("it holds pickled objects; save plain arrays, as in savez(file, t=t, x=x, y=y, p=p)".into());
    }
    Ok((header, (start.len() - data.len()) as u64))
}

/// Which of `names` are t, x, y and p, and the unit that the first names.
fn find_fields(names: &[&str]) -> Parsed<([usize; 4], Option<TimeUnit>)> {
    let header = Header::new(names);
    let [t, x, y, p] = NAMES.map(|wanted| {
        let listed = || names[..names.len().min(12)].join(", ");
        header.find(wanted).map_err(|_| format!("it needs one each of t, x, y and p, but has {}", listed()))
    });
    let indices = [t?, x?, y?, p?];
    Ok((indices, header.unit(indices[0])))
}

/// An array that is one field, and its length.
fn list(window: &mut Window) -> Parsed<(Field, u64)> {
    let (header, start) = header(window)?;
    match header.dtype() {
        DType::Plain(kind) if header.shape().iter().filter(|&&axis| axis > 1).count() <= 1 => {
            Ok((Field::new(&kind, start, kind.size_field())?, header.shape().iter().product()))
        }
        _ => Err(format!("its shape is {:?}, but it must be a list of numbers", header.shape())),
    }
}

fn one_array(
    mut open: impl FnMut() -> Parsed<Window>,
    is_packed: bool,
    options: &ReadOptions,
    mut description: Description,
) -> Parsed<Box<dyn Reader>> {
    let mut windows = vec![open()?];
    let (header, start) = header(&mut windows[0])?;
    let ([t, x, y, p], count) = match (header.dtype(), header.shape()) {
        (DType::Record(members), &[count]) => {
            let indices;
            (indices, description.unit) = match options.columns {
                Some(ColumnOrder { t, x, y, p }) if t.max(x).max(y).max(p) < members.len() => ([t, x, y, p], None),
                _ => find_fields(&Vec::from_iter(members.iter().map(|member| &*member.name)))?,
            };
            let offset = |index: usize| {
                let sizes = members[..index].iter().map(|member| member.dtype.num_bytes().unwrap_or(usize::MAX));
                start.saturating_add(sizes.fold(0, usize::saturating_add) as u64)
            };
            let field = |index: usize| match &members[index].dtype {
                DType::Plain(kind) => Field::new(kind, offset(index), offset(members.len()) - start),
                _ => Err(format!("its field {} is not a number", members[index].name)),
            };
            (indices.map(field), count)
        }
        (DType::Plain(kind), &[rows, columns]) => {
            let is_transposed = rows == 4 && columns > 4 && (columns > 8 || options.columns.is_none());
            let (count, width) = if is_transposed { (columns, rows) } else { (rows, columns) };
            let ColumnOrder { t, x, y, p } = options.columns.unwrap_or_default();
            description.order_hint = if options.columns.is_none() { ASSUMED_ORDER } else { "" };
            let size = Element::of(&kind)?.width() as u64;
            if t.max(x).max(y).max(p) as u64 >= width || width > ROW_BYTES || count > limits::EVENTS {
                return Err(format!("its shape is {:?}, but each event needs a row of t, x, y and p", header.shape()));
            }
            let (step, stride) =
                if is_transposed == (header.order() == Order::Fortran) { (1, width) } else { (count, 1) };
            if stride == 1 {
                windows.extend([open()?, open()?, open()?]);
            }
            ([t, x, y, p].map(|column| Field::new(&kind, start + column as u64 * step * size, stride * size)), count)
        }
        (_, shape) => return Err(format!("its shape is {shape:?}, but events are N x 4 numbers, or N records")),
    };
    Ok(Box::new(Arrays { description, fields: [t?, x?, y?, p?], windows, count, is_packed }))
}

impl Reader for Arrays {
    fn description(&self) -> &Description {
        &self.description
    }

    fn is_divisible(&self) -> bool {
        !self.is_packed
    }

    fn guess(&mut self, place: Bookmark) -> Option<Bookmark> {
        let position = place.position + Batch::EVENTS as u64;
        (position < self.count).then_some(Bookmark { position, ..place })
    }

    fn read(&mut self, place: Bookmark, batch: &mut Batch) -> Parsed<Option<Bookmark>> {
        let (first, fields) = (place.position, self.fields);
        let wanted = (self.count - first).min(Batch::EVENTS as u64) as usize;
        let is_shared = self.windows.len() == 1;
        let lowest = fields.iter().map(|field| field.offset).min().unwrap_or(0);
        let origin = |field: &Field| if is_shared { lowest } else { field.offset };
        let mut views = Vec::new();
        for (window, field) in self.windows.iter_mut().zip(&fields) {
            let view = window.at(origin(field) + first * field.stride as u64, wanted * field.stride);
            views.push(view.map_err(|cause| format!("the data is damaged after event {first} ({cause})"))?);
        }
        let columns = std::array::from_fn(|index| {
            let field @ Field { offset, stride, element, big_endian } = fields[index];
            let bytes = views[index % views.len()].get((offset - origin(&field)) as usize..).unwrap_or_default();
            Column { bytes, stride, element, big_endian }
        });
        let mut polarities = Polarities::at(place);
        append_rows(columns, first, &mut polarities, &mut batch.rows)?;
        let position = first + batch.rows.len() as u64;
        if batch.rows.len() < wanted {
            batch.warnings.push(format!("the file is cut short after {position} of its {} events", self.count));
            return Ok(None);
        }
        Ok((position < self.count).then_some(polarities.bookmark(position)))
    }
}
