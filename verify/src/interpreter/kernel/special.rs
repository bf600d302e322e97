//! The special registers that tell a thread where it is.

use crate::interpreter::registers::{ALL, LANES};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Special {
    Thread(usize),
    BlockSize(usize),
    Block(usize),
    GridSize(usize),
    Lane,
    LanesBelow,
    DynamicSharedBytes,
}

/// A block in a launch.
#[derive(Clone, Copy)]
pub struct Position {
    pub block: [u32; 3],
    pub block_size: [u32; 3],
    pub grid_size: [u32; 3],
    pub dynamic_shared_bytes: u32,
}

impl Position {
    /// The coordinates of the block's thread with some number.
    pub fn thread(&self, number: usize) -> [u32; 3] {
        let (number, [width, height, _]) = (number as u32, self.block_size);
        [number % width, number / width % height, number / width / height]
    }
}

impl Special {
    pub fn named(name: &str) -> Option<Self> {
        let (name, axis) = name.split_once('.').unwrap_or((name, "none"));
        Some(match (name, ["x", "y", "z", "none"].iter().position(|known| *known == axis)?) {
            ("%tid", axis @ ..3) => Self::Thread(axis),
            ("%ntid", axis @ ..3) => Self::BlockSize(axis),
            ("%ctaid", axis @ ..3) => Self::Block(axis),
            ("%nctaid", axis @ ..3) => Self::GridSize(axis),
            ("%laneid", 3) => Self::Lane,
            ("%lanemask_lt", 3) => Self::LanesBelow,
            ("%dynamic_smem_size", 3) => Self::DynamicSharedBytes,
            _ => return None,
        })
    }

    pub fn value(self, position: &Position, thread: usize) -> u32 {
        match self {
            Self::Thread(axis) => position.thread(thread)[axis],
            Self::BlockSize(axis) => position.block_size[axis],
            Self::Block(axis) => position.block[axis],
            Self::GridSize(axis) => position.grid_size[axis],
            Self::Lane => (thread % LANES) as u32,
            Self::LanesBelow => !(ALL << (thread % LANES)),
            Self::DynamicSharedBytes => position.dynamic_shared_bytes,
        }
    }
}
