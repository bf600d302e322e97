//! A warp's registers: each is a row of 32 lanes, so that an instruction is one short loop.

use std::num::NonZero;

/// A set of lanes, with lane 0 in the lowest bit.
pub type Mask = u32;

pub const LANES: usize = 32;
pub const ALL: Mask = Mask::MAX;

/// What registers and local memory hold until they are written: NaN in every float format, and an odd address.
pub const POISON: u64 = 0xfff5_fff5_fff5_fff5;

/// The members of a set, lowest first.
#[inline(always)]
pub fn lanes(mut mask: Mask) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = NonZero::new(mask)?.trailing_zeros();
        mask &= mask - 1;
        Some(lane as usize)
    })
}

/// The lowest member of a set.
pub fn first(mask: Mask) -> usize {
    mask.trailing_zeros() as usize % LANES
}

/// The lanes of `mask` that pass a test.
#[inline(always)]
pub fn those(mask: Mask, test: impl Fn(usize) -> bool) -> Mask {
    (0..LANES).fold(0, |found, lane| found | Mask::from(test(lane)) << lane) & mask
}

/// A value for each lane. Unlike `array::from_fn`, this is always inlined, and so vectorised.
#[inline(always)]
pub fn each<T: Copy + Default>(value: impl Fn(usize) -> T) -> [T; LANES] {
    let mut values = [T::default(); LANES];
    let mut lane = 0;
    while lane < LANES {
        values[lane] = value(lane);
        lane += 1;
    }
    values
}

/// A place in [`Registers`]. One of 8 or 16 bits takes a 32-bit row, whose upper bits mean nothing.
#[derive(Clone, Copy, Debug)]
pub struct Register {
    pub row: u32,
    pub bits: u32,
}

/// A number for each of the three files: predicates, narrow rows and wide rows.
pub type PerFile<T> = [T; 3];

/// The file that holds registers of a size.
pub fn file(bits: u32) -> usize {
    usize::from(bits > 1) + usize::from(bits > 32)
}

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Row<T>([T; LANES]);

impl<T: Copy> Row<T> {
    #[inline(always)]
    fn set(&mut self, values: [T; LANES], mask: Mask) {
        if mask == ALL { self.0 = values } else { self.set_some(&values, mask) }
    }

    #[inline(never)]
    fn set_some(&mut self, values: &[T; LANES], mask: Mask) {
        lanes(mask).for_each(|lane| self.0[lane] = values[lane]);
    }
}

#[derive(Clone)]
pub struct Registers {
    predicates: Vec<Mask>,
    narrow: Vec<Row<u32>>,
    wide: Vec<Row<u64>>,
}

impl Registers {
    pub fn new([predicates, narrow, wide]: PerFile<u32>) -> Self {
        Self {
            predicates: vec![0; predicates as usize],
            narrow: vec![Row([0; LANES]); narrow as usize],
            wide: vec![Row([0; LANES]); wide as usize],
        }
    }

    /// Poisons the first rows of each file.
    pub fn poison(&mut self, [predicates, narrow, wide]: PerFile<u32>) {
        self.predicates[..predicates as usize].fill(0x5555_5555);
        self.narrow[..narrow as usize].fill(Row([POISON as u32; LANES]));
        self.wide[..wide as usize].fill(Row([POISON; LANES]));
    }

    #[inline(always)]
    pub fn predicate(&self, register: Register) -> Mask {
        self.predicates[register.row as usize]
    }

    #[inline(always)]
    pub fn set_predicate(&mut self, register: Register, values: Mask, mask: Mask) {
        let predicate = &mut self.predicates[register.row as usize];
        *predicate = *predicate & !mask | values & mask;
    }

    #[inline(always)]
    pub fn get<T: Lane>(&self, register: Register) -> [T; LANES] {
        T::get(self, register)
    }

    #[inline(always)]
    pub fn set<T: Lane>(&mut self, register: Register, values: [T; LANES], mask: Mask) {
        T::set(self, register, values, mask);
    }

    /// A register of any size, extended with zeros.
    #[inline(always)]
    pub fn bits(&self, register: Register) -> [u64; LANES] {
        match register.bits {
            1 => each(|lane| u64::from(self.predicate(register) >> lane & 1)),
            64 => self.get(register),
            bits => {
                let (row, kept) = (&self.narrow[register.row as usize].0, u32::MAX >> (32 - bits));
                each(|lane| u64::from(row[lane] & kept))
            }
        }
    }

    /// Whether every lane of a register has all 32 bits set.
    pub fn is_full(&self, register: Register) -> bool {
        self.narrow[register.row as usize].0.iter().fold(ALL, |all, bits| all & bits) == ALL
    }

    /// Sets a register of any size to the low bits of `values`.
    pub fn set_bits(&mut self, register: Register, values: &[u64; LANES], mask: Mask) {
        match register.bits {
            1 => self.set_predicate(register, those(ALL, |lane| values[lane] & 1 == 1), mask),
            64 => self.set(register, *values, mask),
            _ => self.set(register, each(|lane| values[lane] as u32), mask),
        }
    }
}

/// A type as which a register can be read and written.
pub trait Lane: Copy + Default + 'static {
    const SIZE: u32;
    fn get(registers: &Registers, register: Register) -> [Self; LANES];
    fn set(registers: &mut Registers, register: Register, values: [Self; LANES], mask: Mask);
}

macro_rules! lane {
    ($($type:ty: $file:ident, $from:expr, $into:expr;)*) => {$(
        impl Lane for $type {
            const SIZE: u32 = 8 * size_of::<$type>() as u32;

            #[inline(always)]
            fn get(registers: &Registers, register: Register) -> [Self; LANES] {
                let row = &registers.$file[register.row as usize].0;
                each(|lane| $from(row[lane]))
            }

            #[inline(always)]
            fn set(registers: &mut Registers, register: Register, values: [Self; LANES], mask: Mask) {
                registers.$file[register.row as usize].set(each(|lane| $into(values[lane])), mask);
            }
        }
    )*};
}

lane! {
    u16: narrow, |bits| bits as u16, u32::from;
    i16: narrow, |bits| bits as i16, |value| value as u32;
    u32: narrow, u32::from, u32::from;
    i32: narrow, u32::cast_signed, i32::cast_unsigned;
    f32: narrow, f32::from_bits, f32::to_bits;
    u64: wide, u64::from, u64::from;
    i64: wide, u64::cast_signed, i64::cast_unsigned;
    f64: wide, f64::from_bits, f64::to_bits;
}
