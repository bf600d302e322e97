//! Where a kernel's variables lie in their spaces.

use std::ops::Range;

use crate::interpreter::ptx::{Space, Variable};

/// Unowned bytes before each shared variable, so that an overrun is seen. One row of banks, so no bank changes.
const GAP: usize = 128;

#[derive(Default)]
pub struct Layout {
    /// The space and the address of each variable.
    pub addresses: Vec<(Space, u64)>,
    pub param_bytes: usize,
    pub local_bytes: usize,
    /// The shared variables of fixed size.
    pub shared: Vec<Range<usize>>,
    /// What they count for against the limit.
    pub static_shared_bytes: usize,
    /// Where the shared memory that a launch asks for starts.
    pub dynamic_start: usize,
}

impl Layout {
    pub fn new(variables: &[Variable]) -> Self {
        let mut layout = Self { addresses: vec![(Space::Shared, 0); variables.len()], ..Self::default() };
        let mut shared_end = 0;
        for (index, &Variable { space, alignment, bytes }) in variables.iter().enumerate() {
            let Some(bytes) = bytes else { continue };
            let append = |end: &mut usize, gap: usize| {
                let start = (*end + gap).next_multiple_of(alignment);
                *end = start + bytes;
                start
            };
            let start = match space {
                Space::Param => append(&mut layout.param_bytes, 0),
                Space::Local => append(&mut layout.local_bytes, 0),
                Space::Shared | Space::Global => {
                    append(&mut layout.static_shared_bytes, 0);
                    let start = append(&mut shared_end, GAP);
                    layout.shared.push(start..shared_end);
                    start
                }
            };
            layout.addresses[index] = (space, start as u64);
        }

        // All external arrays are the same memory.
        let external = || variables.iter().enumerate().filter(|(_, variable)| variable.bytes.is_none());
        let alignment = external().map(|(_, variable)| variable.alignment).max().unwrap_or(1);
        layout.static_shared_bytes = layout.static_shared_bytes.next_multiple_of(alignment);
        layout.dynamic_start = (shared_end + GAP).next_multiple_of(alignment);
        external().for_each(|(index, _)| layout.addresses[index].1 = layout.dynamic_start as u64);
        layout
    }
}
