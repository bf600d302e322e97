//! NumPy arrays of any real type, byte order and layout, from `.npy` files and from pickles.

use std::borrow::Cow;

use half::{bf16, f16};
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, TypeStr};

use super::{Id, Pickle, Value};
use crate::{clock, error::Parsed};

/// A stored number, without loss.
#[derive(Clone, Copy)]
pub(crate) enum Number {
    Integer(i128),
    Float(f64),
}

impl Number {
    #[inline]
    pub(crate) fn to_f64(self) -> f64 {
        match self {
            // The narrow conversion is one instruction, and the wide one a library call.
            Self::Integer(value) => i64::try_from(value).map_or_else(|_| value as f64, |narrow| narrow as f64),
            Self::Float(value) => value,
        }
    }

    /// The number cut towards zero, unless it is NaN or too large for a time.
    pub(crate) fn truncate(self) -> Option<i64> {
        let whole = match self {
            Self::Integer(value) => value.try_into().ok()?,
            Self::Float(value) if value.is_nan() => return None,
            Self::Float(value) => value as i64,
        };
        (-clock::LIMIT..=clock::LIMIT).contains(&whole).then_some(whole)
    }
}

/// How one number is stored. Integers carry their width in bytes.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Element {
    Unsigned(usize),
    Signed(usize),
    F16,
    Bf16,
    F32,
    F64,
}

impl Element {
    pub(crate) fn of(kind: &TypeStr) -> Parsed<Self> {
        match (kind.type_char(), kind.size_field() as usize) {
            (TypeChar::Bool | TypeChar::Uint, width @ 1..=8) => Ok(Self::Unsigned(width)),
            (TypeChar::Int, width @ 1..=8) => Ok(Self::Signed(width)),
            (TypeChar::Float, 2) => Ok(Self::F16),
            (TypeChar::Float, 4) => Ok(Self::F32),
            (TypeChar::Float, 8) => Ok(Self::F64),
            _ => Err(format!("its type is {kind}, but must be boolean, integer or float of up to 64 bits")),
        }
    }

    pub(crate) fn width(self) -> usize {
        match self {
            Self::Unsigned(width) | Self::Signed(width) => width,
            Self::F16 | Self::Bf16 => 2,
            Self::F32 => 4,
            Self::F64 => 8,
        }
    }

    /// The number at `index`, which must lie within `data`.
    #[inline(always)]
    pub(crate) fn read(self, data: &[u8], index: usize, big_endian: bool) -> Number {
        let (bytes, unused) = (&data[index * self.width()..], 64 - 8 * self.width());
        let word = bytes.first_chunk().copied();
        let word = word.unwrap_or_else(|| std::array::from_fn(|at| bytes.get(at).copied().unwrap_or(0)));
        let bits = if big_endian { u64::from_be_bytes(word) } else { u64::from_le_bytes(word) << unused } >> unused;
        match self {
            Self::Unsigned(_) => Number::Integer(bits.into()),
            Self::Signed(_) => Number::Integer(((bits << unused) as i64 >> unused).into()),
            Self::F16 => Number::Float(f16::from_bits(bits as u16).into()),
            Self::Bf16 => Number::Float(bf16::from_bits(bits as u16).into()),
            Self::F32 => Number::Float(f32::from_bits(bits as u32).into()),
            Self::F64 => Number::Float(f64::from_bits(bits)),
        }
    }
}

/// An array whose data is known to fill its shape.
pub(crate) struct Array<'a> {
    pub(crate) shape: Vec<usize>,
    element: Element,
    big_endian: bool,
    order: Order,
    data: Cow<'a, [u8]>,
}

impl<'a> Array<'a> {
    fn new(shape: Vec<usize>, kind: &TypeStr, order: Order, data: Cow<'a, [u8]>) -> Parsed<Self> {
        let element = Element::of(kind)?;
        if shape.iter().try_fold(element.width(), |bytes, &axis| bytes.checked_mul(axis)) != Some(data.len()) {
            return Err(format!("{} bytes do not make an array of shape {shape:?} and type {kind}", data.len()));
        }
        Ok(Self { shape, element, big_endian: kind.endianness() == Endianness::Big, order, data })
    }

    /// Reads the bytes of an `.npy` file.
    pub(crate) fn from_npy(bytes: &'a [u8]) -> Parsed<Self> {
        let (header, data) = split_npy(bytes)?;
        let DType::Plain(kind) = header.dtype() else { return Err("it holds records, not plain numbers".into()) };
        Self::new(header.shape().iter().map(|&axis| axis as usize).collect(), &kind, header.order(), data.into())
    }

    /// Reads an array inside a pickle.
    pub(crate) fn from_pickle(pickle: &Pickle<'a>, id: Id) -> Parsed<Self> {
        let parts = || {
            let &[shape, dtype, fortran, data] = array_state(pickle, id)? else { return None };
            let ("dtype", &[code, ..]) = pickle.call_into("numpy", dtype)? else { return None };
            let byte_order = pickle.text(*pickle.state(dtype)?.get(1)?)?;
            let kind: TypeStr = format!("{byte_order}{}", pickle.text(code)?).parse().ok()?;
            let order = if pickle.count(fortran)? == 0 { Order::C } else { Order::Fortran };
            Some((pickle.axes(shape)?, kind, order, pickled_bytes(pickle, data)?))
        };
        let (shape, kind, order, data) = parts().ok_or("it is not a NumPy array of numbers")?;
        Self::new(shape, &kind, order, data)
    }

    pub(crate) fn len(&self) -> usize {
        self.data.len() / self.element.width()
    }

    /// Whether the type is a float of 32 bits or fewer.
    pub(crate) fn is_narrow_float(&self) -> bool {
        matches!(self.element, Element::F16 | Element::F32)
    }

    /// The distance in stored numbers between neighbours along `axis`. The array must not be empty.
    pub(crate) fn stride(&self, axis: usize) -> usize {
        match self.order {
            Order::C => self.shape[axis + 1..].iter().product(),
            Order::Fortran => self.shape[..axis].iter().product(),
        }
    }

    /// Its numbers in storage order, if they are unsigned bytes.
    pub(crate) fn bytes(&self) -> Option<&[u8]> {
        matches!(self.element, Element::Unsigned(1)).then_some(&self.data)
    }

    /// The number at `index` in storage order.
    #[inline(always)]
    pub(crate) fn get(&self, index: usize) -> Number {
        self.element.read(&self.data, index, self.big_endian)
    }

    /// Checks that the array is a list: a scalar, a vector, or one row or column of a matrix.
    pub(crate) fn into_list(self) -> Parsed<Self> {
        match self.shape.iter().filter(|&&axis| axis > 1).count() {
            0 | 1 => Ok(self),
            _ => Err(format!("its shape is {:?}, but it must be a list", self.shape)),
        }
    }
}

/// The shape that the start of an `.npy` file states.
pub(crate) fn npy_shape(start: &[u8]) -> Parsed<Vec<usize>> {
    Ok(split_npy(start)?.0.shape().iter().map(|&axis| axis as usize).collect())
}

/// The dictionary that `numpy.save` wraps in an array of one object.
pub(crate) fn pickled_dictionary(npy: &[u8]) -> Parsed<(Pickle<'_>, Id)> {
    const EXPECTED: &str = "it is not a pickled dictionary";
    let (_, data) = split_npy(npy).ok().filter(|(header, _)| header.uses_pickled_array()).ok_or(EXPECTED)?;
    let pickle = Pickle::parse(data)?;
    match array_state(&pickle, pickle.root).and_then(|state| pickle.sequence(*state.last()?)) {
        Some(&[dictionary]) => Ok((pickle, dictionary)),
        _ => Err(EXPECTED.into()),
    }
}

/// An array's shape, type, order and data. NumPy 1 and 2 differ only in the module that holds `_reconstruct`.
fn array_state<'p>(pickle: &'p Pickle, id: Id) -> Option<&'p [Id]> {
    let ("_reconstruct", _) = pickle.call_into("numpy", id)? else { return None };
    pickle.state(id)?.get(1..)
}

fn pickled_bytes<'a>(pickle: &Pickle<'a>, id: Id) -> Option<Cow<'a, [u8]>> {
    if let Value::Bytes(bytes) = *pickle.value(id) {
        return Some(bytes.into());
    }
    // Protocol 2, which NumPy used before 1.17, has no bytes: it calls `bytes()` or encodes text as Latin-1.
    if let Some(("bytes", [])) = pickle.call_into("__builtin__", id) {
        return Some(Cow::default());
    }
    let ("encode", &[text, _]) = pickle.call_into("_codecs", id)? else { return None };
    pickle.text(text)?.chars().map(|letter| u8::try_from(letter).ok()).collect::<Option<Vec<_>>>().map(Cow::Owned)
}

/// The header of an `.npy` file, and the bytes after it.
pub(crate) fn split_npy(mut bytes: &[u8]) -> Parsed<(NpyHeader, &[u8])> {
    if !header_is_modest(bytes) {
        return Err("it is not a NumPy array of plain numbers, or its header is damaged".into());
    }
    let header = NpyHeader::from_reader(&mut bytes).map_err(|_| "its NumPy header is damaged")?;
    Ok((header, bytes))
}

/// `npyz` allocates whatever length a header claims, backtracks over nested brackets, and multiplies the axes
/// without checking for overflow.
fn header_is_modest(npy: &[u8]) -> bool {
    let (length, rest) = match npy.strip_prefix(b"\x93NUMPY") {
        Some(&[1, _, a, b, ref rest @ ..]) => (u32::from_le_bytes([a, b, 0, 0]), rest),
        Some(&[_, _, a, b, c, d, ref rest @ ..]) => (u32::from_le_bytes([a, b, c, d]), rest),
        _ => return false,
    };
    let Some(text) = rest.get(..length as usize).filter(|text| text.len() <= 4096) else { return false };
    let (mut depth, mut deepest, mut in_text, mut digits, mut hexadecimal) = (0_u32, 0, false, 0, false);
    for &byte in text {
        match byte {
            b'\'' => in_text = !in_text,
            // These would make the parser see other texts than this loop does.
            b'"' | b'\\' => return false,
            _ if in_text => {}
            b'(' | b'[' | b'{' => depth += 1,
            b')' | b']' | b'}' => depth = depth.saturating_sub(1),
            b'0'..=b'9' => digits += 1,
            b'x' | b'X' => hexadecimal = true,
            _ => {}
        }
        deepest = deepest.max(depth);
    }
    // Records are a list of tuples in a dictionary.
    let is_shallow = deepest <= 3;
    // Fewer than 20 decimal digits cannot multiply to 2^64.
    is_shallow && digits < 20 && !hexadecimal
}
