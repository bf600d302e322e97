//! The chips whose addresses are known, and what an address means.

use evsharp_core::Size;

use crate::{
    error::{Parsed, quoted},
    limits,
};

const DVS128: Size = Size::new(128, 128);
/// What a DAVIS address has room for.
const LARGEST: Size = Size::new(1024, 512);

/// Parts of the names of jAER's classes.
const CHIPS: [(&str, Size); 7] = [
    ("dvs128", DVS128),
    ("tmpdiff128", DVS128),
    ("davis240", Size::new(240, 180)),
    ("dvs240", Size::new(240, 180)),
    ("sbret", Size::new(240, 180)),
    ("davis346", Size::new(346, 260)),
    ("davis640", Size::new(640, 480)),
];

#[derive(Clone, Copy)]
pub(super) struct Chip {
    pub(super) size: Size,
}

/// Places count from the top left of the upright picture. Those that the chip does not have stay outside it.
pub(super) enum Address {
    Event {
        x: u16,
        y: u16,
        brighter: bool,
    },
    Trigger {
        rising: bool,
    },
    Read(Read),
    /// Such as a part of an IMU sample.
    Other,
}

/// A pixel's voltage, which light lowers between its reset read and its signal read.
#[derive(Clone, Copy)]
pub(super) struct Read {
    pub(super) x: u16,
    pub(super) y: u16,
    pub(super) is_reset: bool,
    pub(super) level: u16,
}

impl Chip {
    /// From the header's name for it, or else from the size that the user gave.
    pub(super) fn new(name: Option<&str>, given: Option<Size>) -> Parsed<Self> {
        let lower = name.unwrap_or_default().to_lowercase();
        let known = CHIPS.iter().find(|(part, _)| lower.contains(part)).map(|&(_, size)| size);
        let size = known.or(given).ok_or_else(|| {
            let cause = name.map_or("its header names no chip".into(), |name| {
                format!("its chip {} is unknown", quoted(name.as_bytes()))
            });
            format!("{cause}; if it is a DVS128 or a DAVIS, give its size with --sensor")
        })?;
        if size.width > LARGEST.width || size.height > LARGEST.height {
            return Err(format!("AEDAT 2.0 has addresses for {LARGEST} pixels at most, and --sensor is {size}"));
        }
        Ok(Self { size: limits::sensor(size.width as u64, size.height as u64)? })
    }

    /// Rows count from the bottom. The columns of events count from the right, but those of reads from the left.
    #[inline]
    pub(super) fn decode(self, address: u32) -> Address {
        let field = |shift: u32, bits: u32| (address >> shift & ((1 << bits) - 1)) as u16;
        let mirrored = |x: u16| (self.size.width as u16 - 1).wrapping_sub(x);
        let upright = |y: u16| (self.size.height as u16 - 1).wrapping_sub(y);
        if self.size == DVS128 {
            return match address & 0x8000_8000 {
                0 => Address::Event { x: mirrored(field(1, 7)), y: upright(field(8, 7)), brighter: field(0, 1) == 0 },
                _ => Address::Trigger { rising: true },
            };
        }
        let (x, y) = (field(12, 10), upright(field(22, 9)));
        match (field(31, 1), field(10, 2)) {
            (0, kind @ (0 | 2)) => Address::Event { x: mirrored(x), y, brighter: kind == 2 },
            // 2 is a falling edge, 3 a rising one and 4 a pulse. Older files have 0 for all.
            (0, _) => Address::Trigger { rising: field(0, 3) != 2 },
            (_, kind @ (0 | 1)) => Address::Read(Read { x, y, is_reset: kind == 0, level: field(0, 10) }),
            _ => Address::Other,
        }
    }
}
