//! `ldmatrix` and `mma`.
//!
//! A register of halves is an 8x8 tile: lane `4 * row + pair` holds the columns `2 * pair` and `2 * pair + 1`, the
//! first in its lower half. A's tiles go down and then across. B's tiles are transposed, and go along k. Two registers
//! of f32 make a tile in the same way, one with the even columns and one with the odd.

use multiversion::multiversion;

use super::{
    Members, Operation,
    form::{Decoded, Form},
    pairs::{Halves, widen},
    types::{Class, Type},
};
use crate::interpreter::{
    float::{Format, canonical},
    memory::{Action, Request, Words, fetch},
    ptx::Space,
    registers::{ALL, LANES, Register, Registers, each, lanes},
};

fn fragment(form: &mut Form, count: usize, written: bool) -> Decoded<Vec<Register>> {
    form.vector(count)?.iter().map(|part| if written { form.written(part, 32) } else { form.read(part, 32) }).collect()
}

pub fn load(form: &mut Form) -> Decoded {
    form.leading(&["sync", "aligned"])?;
    form.one_of(&["m8n8"]).and(form.one_of(&["b16"]))?;
    form.needs(75)?;
    let count = usize::from(form.one_of(&["x1", "x2", "x4"])?.as_bytes()[1] - b'0');
    let (transposes, space) = (form.flag("trans"), form.space(&[Space::Shared]).ok_or("a generic address")?);
    let (tiles, address) = (fragment(form, count, true)?, form.address(Some(space))?);
    // Lane `8 * tile + row` gives a row's address. sm_75 wants valid addresses from the other lanes too.
    let giving = ALL >> (LANES - 8 * count);
    let idle = if form.target <= 75 { !giving } else { 0 };
    Operation::effect(Members::Whole, move |threads, memory, _| {
        let addresses = address.resolve(&threads.registers);
        let request = Request { action: Action::MatrixLoad, addresses, lanes: giving, width: 16 };
        lanes(idle).try_for_each(|lane| memory.shared.check_bounds(&request, lane))?;
        let mut rows = [Words::default(); LANES];
        memory.access(Some(space), &request, &mut threads.local, &mut |lane, bytes| rows[lane] = fetch(bytes))?;
        for (&tile, rows) in tiles.iter().zip(rows.as_chunks::<8>().0) {
            let halves: [[u16; 8]; 8] = bytemuck::cast(*rows);
            let down = |lane: usize, row: usize| u32::from(halves[lane % 4 * 2 + row][lane / 4]);
            let values =
                if transposes { each(|lane| down(lane, 1) << 16 | down(lane, 0)) } else { bytemuck::cast(*rows) };
            threads.registers.set(tile, values, ALL);
        }
        Ok(())
    })
}

struct Product {
    format: Format,
    d: Vec<Register>,
    a: Vec<Register>,
    b: Vec<Register>,
    c: Vec<Register>,
}

pub fn multiply(form: &mut Form) -> Decoded {
    form.leading(&["sync", "aligned"])?;
    let steps = if form.one_of(&["m16n8k8", "m16n8k16"])? == "m16n8k8" { 1 } else { 2 };
    form.leading(&["row", "col"])?;
    let is_sum = |of: Type| of.class == Class::Float(Format::F32);
    form.typed(is_sum)?;
    let factors = form.typed(|of| of.format().is_some() && of.bits == 16)?;
    form.typed(|of| of == factors)?;
    form.typed(is_sum)?;
    let format = factors.format().unwrap_or(Format::F16);
    form.needs(if steps == 1 && format == Format::F16 { 75 } else { 80 })?;
    let product = Product {
        format,
        d: fragment(form, 4, true)?,
        a: fragment(form, 2 * steps, false)?,
        b: fragment(form, steps, false)?,
        c: fragment(form, 4, false)?,
    };
    Operation::effect(Members::Whole, move |threads, memory, _| {
        accumulate(&mut threads.registers, &product);
        memory.counters.iter_mut().for_each(|counters| counters.mma += 16 * 8 * 8 * steps as u64);
        Ok(())
    })
}

/// Sums in f64, where products are exact, and cuts the result to f32 towards zero, as tensor cores do.
#[multiversion(targets("x86_64+avx512f+avx512vl+avx512bw+avx512dq", "x86_64+avx2+fma"))]
fn accumulate(registers: &mut Registers, product: &Product) {
    let mut sums = [[[0.0; 2]; LANES]; 2];
    for (sums, c) in sums.iter_mut().zip(product.c.as_chunks::<2>().0) {
        let (even, odd) = (registers.get::<f32>(c[0]), registers.get::<f32>(c[1]));
        for lane in 0..LANES {
            sums[lane] = [even[lane].into(), odd[lane].into()];
        }
    }
    for (a, &b) in product.a.as_chunks::<2>().0.iter().zip(&product.b) {
        // Transposing pairs moves half as many values as transposing their halves.
        let mut transposed = [0; LANES];
        for (column, pairs) in registers.get::<u32>(b).as_chunks::<4>().0.iter().enumerate() {
            [transposed[column], transposed[8 + column], transposed[16 + column], transposed[24 + column]] = *pairs;
        }
        let b = widen(&transposed, product.format);
        for (sums, &a) in sums.iter_mut().zip(a) {
            add_product(bytemuck::cast_mut(sums), &widen(&registers.get(a), product.format), &b);
        }
    }
    let cut = |sum: f64| canonical(f64::from_bits(sum.to_bits() & u64::MAX << 29) as f32);
    for (sums, d) in sums.iter().zip(product.d.as_chunks::<2>().0) {
        let (mut even, mut odd) = ([0.0; LANES], [0.0; LANES]);
        for lane in 0..LANES {
            (even[lane], odd[lane]) = (cut(sums[lane][0]), cut(sums[lane][1]));
        }
        registers.set(d[0], even, ALL);
        registers.set(d[1], odd, ALL);
    }
}

/// Adds the product of two tiles, each split by the parity of k, to a third.
#[inline(always)]
fn add_product(sums: &mut [[f64; 8]; 8], a: &Halves, b: &Halves) {
    let a: &[[[f64; 4]; 8]; 2] = bytemuck::cast_ref(a);
    let b: &[[[f64; 8]; 4]; 2] = bytemuck::cast_ref(b);
    let dot = |a: [f64; 4], b: [f64; 4]| a[0] * b[0] + a[1] * b[1] + (a[2] * b[2] + a[3] * b[3]);
    // With the rows written out, only the columns are left to vectorise. Left as a loop, the rows get slow gathers.
    macro_rules! rows {
        ($($row:literal)*) => {
            for (a, b) in a.iter().zip(b) {
                for column in 0..8 {
                    let b = [b[0][column], b[1][column], b[2][column], b[3][column]];
                    $(sums[$row][column] += dot(a[$row], b);)*
                }
            }
        };
    }
    rows!(0 1 2 3 4 5 6 7);
}
