//! A pickle as inert data. A call is recorded with its arguments and never made.
//!
//! Values refer to each other by index. Shared, cyclic or deeply nested ones therefore cost no more than
//! their bytes in the file, and nothing that builds, reads or drops them recurses.

/// A value's place in its [`Pickle`].
pub(crate) type Id = usize;

/// One Python value. Text and bytes borrow from the file.
#[derive(Debug)]
pub(crate) enum Value<'a> {
    /// An integer or a boolean.
    Integer(i64),
    /// A `str` in UTF-8.
    Text(&'a [u8]),
    /// `bytes`, or a `str` of Python 2.
    Bytes(&'a [u8]),
    /// A tuple, list or set.
    Sequence(Vec<Id>),
    /// A class or function, by name only.
    Global { module: &'a [u8], name: &'a [u8] },
    /// A dictionary, or the result of a call, which may be a dictionary too.
    Object(Object),
    /// A reference to something outside the pickle, as PyTorch uses for storages.
    Persistent(Id),
    /// `None`, a float or a huge integer: no reader needs their values.
    Opaque,
}

/// What the pickle says about an object.
#[derive(Debug, Default)]
pub(crate) struct Object {
    /// The callable and its arguments.
    pub(super) call: Option<(Id, Id)>,
    /// What `__setstate__` would get.
    pub(super) state: Option<Id>,
    /// Keys and values in turn.
    pub(super) items: Vec<Id>,
}

/// A parsed pickle.
pub(crate) struct Pickle<'a> {
    pub(super) values: Vec<Value<'a>>,
    pub(crate) root: Id,
}

impl<'a> Pickle<'a> {
    pub(crate) fn value(&self, id: Id) -> &Value<'a> {
        &self.values[id]
    }

    fn object(&self, id: Id) -> Option<&Object> {
        if let Value::Object(object) = self.value(id) { Some(object) } else { None }
    }

    pub(crate) fn text(&self, id: Id) -> Option<&'a str> {
        if let Value::Text(text) | Value::Bytes(text) = self.value(id) { str::from_utf8(text).ok() } else { None }
    }

    pub(crate) fn sequence(&self, id: Id) -> Option<&[Id]> {
        if let Value::Sequence(members) = self.value(id) { Some(members) } else { None }
    }

    /// An integer that is not negative.
    pub(crate) fn count(&self, id: Id) -> Option<usize> {
        if let Value::Integer(value) = *self.value(id) { value.try_into().ok() } else { None }
    }

    /// A shape or its strides.
    pub(crate) fn axes(&self, id: Id) -> Option<Vec<usize>> {
        const MOST_AXES: usize = 64;
        self.sequence(id).filter(|axes| axes.len() <= MOST_AXES)?.iter().map(|&axis| self.count(axis)).collect()
    }

    /// The name of a class or function in `package` or one of its modules.
    pub(crate) fn global_in(&self, package: &str, id: Id) -> Option<&'a str> {
        let Value::Global { module, name } = self.value(id) else { return None };
        let top = module.split(|&byte| byte == b'.').next()?;
        str::from_utf8(name).ok().filter(|_| top == package.as_bytes())
    }

    /// The name and arguments of the call into `package` that would make the object.
    pub(crate) fn call_into(&self, package: &str, id: Id) -> Option<(&'a str, &[Id])> {
        let (callable, arguments) = self.object(id)?.call?;
        Some((self.global_in(package, callable)?, self.sequence(arguments)?))
    }

    /// An object's state, where that is a tuple.
    pub(crate) fn state(&self, id: Id) -> Option<&[Id]> {
        self.sequence(self.object(id)?.state?)
    }

    /// The entries of a dictionary whose keys are text. Any other value has none.
    pub(crate) fn entries(&self, id: Id) -> impl Iterator<Item = (&'a str, Id)> {
        let items = self.object(id).map_or(&[][..], |object| &object.items);
        items.chunks_exact(2).filter_map(|pair| Some((self.text(pair[0])?, pair[1])))
    }

    pub(crate) fn entry(&self, id: Id, key: &str) -> Option<Id> {
        self.entries(id).filter(|entry| entry.0 == key).last().map(|entry| entry.1)
    }
}
