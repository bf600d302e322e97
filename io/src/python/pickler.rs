//! A dictionary of arrays, as `numpy.save` pickles it. Opcodes carry the names that `pickletools` gives them.
//!
//! The pickle crates write plain data only, and an array is a call to NumPy.

use crate::error::Parsed;

/// A one-dimensional array.
pub(crate) struct Column<'a> {
    pub(crate) name: &'a str,
    /// The bytes in each of its signed integers.
    pub(crate) width: u8,
    /// The integers, little-endian.
    pub(crate) bytes: &'a [u8],
}

/// An `.npy` file that holds one object: the dictionary of `columns`.
pub(crate) fn dictionary_npy(columns: &[Column]) -> Parsed<Vec<u8>> {
    if let Some(column) = columns.iter().find(|column| i32::try_from(column.bytes.len()).is_err()) {
        return Err(format!("array {} is over 2 GiB, which is too large to pickle", column.name));
    }
    // Padded so that the data starts at byte 128.
    let header = format!("{:117}\n", "{'descr': '|O', 'fortran_order': False, 'shape': (), }");
    let mut pickler = Pickler([b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes()].concat());
    pickler.raw(b"\x80\x03"); // PROTO 3
    pickler.array(None, "O8", |pickler| {
        pickler.raw(b"]}"); // EMPTY_LIST, EMPTY_DICT
        for Column { name, width, bytes } in columns {
            pickler.text(name).array(Some(bytes.len() / usize::from(*width)), &format!("i{width}"), |pickler| {
                pickler.counted(b'B', bytes); // BINBYTES
            });
            pickler.raw(b"s"); // SETITEM
        }
        pickler.raw(b"a"); // APPEND
    });
    pickler.raw(b"."); // STOP
    Ok(pickler.0)
}

struct Pickler(Vec<u8>);

impl Pickler {
    fn raw(&mut self, bytes: &[u8]) -> &mut Self {
        self.0.extend_from_slice(bytes);
        self
    }

    fn counted(&mut self, opcode: u8, bytes: &[u8]) -> &mut Self {
        self.raw(&[opcode]).raw(&(bytes.len() as u32).to_le_bytes()).raw(bytes)
    }

    fn text(&mut self, text: &str) -> &mut Self {
        self.counted(b'X', text.as_bytes()) // BINUNICODE
    }

    fn integer(&mut self, value: i32) -> &mut Self {
        self.raw(b"J").raw(&value.to_le_bytes()) // BININT
    }

    /// `_reconstruct(ndarray, (0,), b"b")`, given the state `(1, shape, dtype, False, data)`.
    fn array(&mut self, length: Option<usize>, kind: &str, data: impl FnOnce(&mut Self)) {
        // NumPy 2 still loads this name from NumPy 1, but not the other way round.
        self.raw(b"cnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\n"); // GLOBAL, GLOBAL
        self.integer(0).raw(b"\x85").counted(b'B', b"b").raw(b"\x87R"); // TUPLE1, BINBYTES, TUPLE3, REDUCE
        self.raw(b"(").integer(1); // MARK
        match length {
            Some(length) => self.integer(length as i32).raw(b"\x85"), // TUPLE1
            None => self.raw(b")"),                                   // EMPTY_TUPLE
        };
        self.dtype(kind).raw(b"\x89"); // NEWFALSE
        data(self);
        self.raw(b"tb"); // TUPLE, BUILD
    }

    /// `dtype(kind, False, True)`, given the state `(3, byte order, None, None, None, -1, -1, flags)`.
    fn dtype(&mut self, kind: &str) -> &mut Self {
        let (order, flags) = match kind {
            "O8" => ("|", 63),
            "i1" => ("|", 0),
            _ => ("<", 0),
        };
        self.raw(b"cnumpy\ndtype\n").text(kind).raw(b"\x89\x88\x87R"); // GLOBAL, NEWFALSE, NEWTRUE, TUPLE3, REDUCE
        self.raw(b"(").integer(3).text(order).raw(b"NNN"); // MARK, NONE
        self.integer(-1).integer(-1).integer(flags).raw(b"tb") // TUPLE, BUILD
    }
}
