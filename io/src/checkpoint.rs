//! The tensors of a PyTorch or Lightning checkpoint.

use std::{
    collections::{HashMap, hash_map::Entry},
    path::Path,
};

use evsharp_core::{Parameter, Parameters};

use crate::{
    Result,
    error::{InFile, Parsed, quoted},
    python::{Archive, Element, Id, Pickle, Value},
};

/// Reads every floating-point tensor of a checkpoint's `state_dict`, or of a bare state dict, under its own name.
///
/// The pickle is read as data: nothing in the file is executed, and objects of unknown classes are passed over.
pub fn read_checkpoint(path: impl AsRef<Path>) -> Result<Parameters> {
    read(path.as_ref()).in_file(path.as_ref())
}

fn read(path: &Path) -> Parsed<Parameters> {
    const LONGEST_NAME: usize = 1024;
    let mut archive = Archive::open(path, "a checkpoint in the zip format of PyTorch 1.6 or later")?;
    let folder = archive.folder_of("data.pkl").ok_or("this is not a PyTorch checkpoint: it has no data.pkl")?;
    let bytes = member(&mut archive, &format!("{folder}data.pkl"))?;
    let pickle = Pickle::parse(&bytes)?;
    let mut storages = Storages::new(archive, folder)?;
    let mut parameters = Parameters::new();
    for (name, id) in pickle.entries(pickle.entry(pickle.root, "state_dict").unwrap_or(pickle.root)) {
        let in_tensor = |cause| format!("tensor {}: {cause}", quoted(name.as_bytes()));
        if name.len() > LONGEST_NAME {
            return Err(in_tensor(format!("the name is longer than {LONGEST_NAME} bytes")));
        }
        if let Some(view) = View::find(&pickle, id).map_err(in_tensor)? {
            parameters.insert(name.to_owned(), storages.gather(view).map_err(in_tensor)?);
        }
    }
    if parameters.is_empty() {
        return Err("it holds no floating-point tensors, in `state_dict` or at its top level".into());
    }
    Ok(parameters)
}

fn member(archive: &mut Archive, name: &str) -> Parsed<Vec<u8>> {
    let bytes = archive.read(name).and_then(|bytes| bytes.ok_or("it is missing".into()));
    bytes.map_err(|cause| format!("member {}: {cause}", quoted(name.as_bytes())))
}

/// A tensor as the pickle describes it: a strided window on a storage.
struct View<'a> {
    storage: &'a str,
    element: Element,
    offset: usize,
    shape: Vec<usize>,
    strides: Vec<usize>,
}

impl<'a> View<'a> {
    /// `None` for a value that is not a tensor, or not one of floats.
    fn find(pickle: &Pickle<'a>, id: Id) -> Parsed<Option<Self>> {
        let call = match pickle.call_into("torch", id) {
            Some(("_rebuild_parameter" | "_rebuild_parameter_with_state", &[tensor, ..])) => {
                pickle.call_into("torch", tensor)
            }
            // A tensor with attributes, or of a subclass.
            Some(("_rebuild_from_type_v2", &[function, _, arguments, _])) => {
                pickle.global_in("torch", function).zip(pickle.sequence(arguments))
            }
            call => call,
        };
        match call {
            Some(("_rebuild_tensor" | "_rebuild_tensor_v2", arguments)) => {
                Self::from_arguments(pickle, arguments).ok_or("its description is damaged".into())
            }
            Some((name, _)) if name.starts_with("_rebuild") => {
                Err(format!("only dense tensors of 16 to 64 bits can be read, not {}", quoted(name.as_bytes())))
            }
            _ => Ok(None),
        }
    }

    fn from_arguments(pickle: &Pickle<'a>, arguments: &[Id]) -> Option<Option<Self>> {
        let &[storage, offset, shape, strides, ..] = arguments else { return None };
        let Value::Persistent(reference) = *pickle.value(storage) else { return None };
        let &[_, class, key, ..] = pickle.sequence(reference)? else { return None };
        let element = match pickle.global_in("torch", class)? {
            "HalfStorage" => Element::F16,
            "BFloat16Storage" => Element::Bf16,
            "FloatStorage" => Element::F32,
            "DoubleStorage" => Element::F64,
            _ => return Some(None),
        };
        let (storage, offset) = (pickle.text(key)?, pickle.count(offset)?);
        let (shape, strides) = (pickle.axes(shape)?, pickle.axes(strides)?);
        (shape.len() == strides.len()).then_some(Some(Self { storage, element, offset, shape, strides }))
    }

    /// The place in the storage of the tensor's value number `index`, unless it overflows.
    fn place(&self, mut index: usize) -> Option<usize> {
        self.shape.iter().zip(&self.strides).rev().try_fold(self.offset, |place, (&length, &stride)| {
            let along = index % length;
            index /= length;
            place.checked_add(along.checked_mul(stride)?)
        })
    }
}

/// The raw numbers beside the pickle. Tensors may share a storage, so each is unpacked once.
struct Storages {
    archive: Archive,
    folder: String,
    big_endian: bool,
    unpacked: HashMap<String, Vec<u8>>,
    /// How many more values may be made. A stride of zero lets a few bytes claim any number of them.
    allowance: usize,
}

impl Storages {
    fn new(mut archive: Archive, folder: String) -> Parsed<Self> {
        let big_endian = archive.read(&format!("{folder}byteorder"))?.is_some_and(|order| order == b"big");
        let allowance = usize::try_from(archive.bytes).unwrap_or(usize::MAX).saturating_mul(4).max(1 << 22);
        Ok(Self { archive, folder, big_endian, unpacked: HashMap::new(), allowance })
    }

    fn gather(&mut self, view: View) -> Parsed<Parameter> {
        let count = view.shape.iter().try_fold(1_usize, |count, &axis| count.checked_mul(axis));
        let Some(count) = count.filter(|&count| count <= self.allowance) else {
            return Err(format!("its shape {:?} is far more than the file can hold", view.shape));
        };
        self.allowance -= count;
        let data = match self.unpacked.entry(format!("{}data/{}", self.folder, view.storage)) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let data = member(&mut self.archive, entry.key())?;
                entry.insert(data)
            }
        };
        let stored = data.len() / view.element.width();
        let value = |index| {
            let place = view.place(index).filter(|&place| place < stored)?;
            Some(view.element.read(data, place, self.big_endian).to_f64() as f32)
        };
        match (0..count).map(value).collect() {
            Some(values) => Ok(Parameter { shape: view.shape, values }),
            None => Err(format!("it reaches past the {stored} values of its storage")),
        }
    }
}
