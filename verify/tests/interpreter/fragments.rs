//! `mma` and `ldmatrix`, with every value placed where CuTe's traits say.

use half::{bf16, f16};

use crate::bench::{Bench, bench};

/// For each lane in turn, where its values belong.
fn positions(name: &str, operand: &str) -> Vec<usize> {
    let prefix = format!("{name} {operand} ");
    let line = include_str!("fixtures/fragments.txt").lines().find_map(|line| line.strip_prefix(&prefix)).unwrap();
    line.split(' ').map(|position| position.parse().unwrap()).collect()
}

fn registers(first: usize, count: usize) -> String {
    format!("{{{}}}", (first..first + count).map(|index| format!("%r{index}")).collect::<Vec<_>>().join(", "))
}

/// `a * b + c`, with a at `m + 16 k`, b at `n + 8 k`, and c and the result at `m + 16 n`.
fn multiply(depth: usize, format: &str, a: &[f32], b: &[f32], c: &[f32]) -> Vec<f32> {
    let [a_places, b_places, c_places] =
        ["a", "b", "c"].map(|operand| positions(&format!("m16n8k{depth}.{format}"), operand));
    let narrow = |value| if format == "f16" { f16::from_f32(value).to_bits() } else { bf16::from_f32(value).to_bits() };
    let pairs = |values: &[f32], places: &[usize]| -> Vec<u32> {
        places.chunks(2).map(|at| u32::from(narrow(values[at[1]])) << 16 | u32::from(narrow(values[at[0]]))).collect()
    };
    let fragments = [pairs(a, &a_places), pairs(b, &b_places), c_places.iter().map(|&at| c[at].to_bits()).collect()];
    let by_register = |words: &Vec<u32>| -> Vec<u32> {
        let count = words.len() / 32;
        (0..words.len()).map(|index| words[index % 32 * count + index / 32]).collect()
    };
    let input: Vec<u32> = fragments.iter().flat_map(by_register).collect();

    let loads: String = (0..input.len() / 32).map(|i| format!("ld.global.b32 %r{i}, [%from+{}];", 128 * i)).collect();
    let (a, b, c) = (registers(0, depth / 4), registers(depth / 4, depth / 8), registers(3 * depth / 8, 4));
    let body = format!(
        "{loads} mma.sync.aligned.m16n8k{depth}.row.col.f32.{format}.{format}.f32 {c}, {a}, {b}, {c};
        mad.wide.u32 %d0, %t, 16, %out; st.global.v4.b32 [%d0], {c};"
    );
    let mut result = vec![0.0; 128];
    let output = Bench { input, ..bench(&body) }.threads(32).output();
    c_places.iter().zip(output).for_each(|(&at, bits)| result[at] = f32::from_bits(bits));
    result
}

#[test]
fn mma_multiplies_small_integers_exactly() {
    let integers = |count: usize, seed: usize| -> Vec<f32> {
        (0..count).map(|index| ((index + seed).pow(3) % 251) as f32 - 125.0).collect()
    };
    for (depth, format) in [(8, "f16"), (8, "bf16"), (16, "f16"), (16, "bf16")] {
        let (a, b, c) = (integers(16 * depth, 1), integers(8 * depth, 50), integers(128, 99));
        let sum = |at: usize| c[at] + (0..depth).map(|k| a[at % 16 + 16 * k] * b[at / 16 + 8 * k]).sum::<f32>();
        assert_eq!(multiply(depth, format, &a, &b, &c), (0..128).map(sum).collect::<Vec<_>>(), "{format} by {depth}");
    }
}

#[test]
fn mma_rounds_towards_zero_and_keeps_special_values() {
    let uniform = |a: f32, b: f32, c: f32| multiply(8, "f16", &[a; 128], &[b; 64], &[c; 128])[77];
    let (big, least) = (2f32.powi(24), 2f32.powi(-24));
    assert_eq!(uniform(1.0, 0.4375, big), big + 2.0);
    assert_eq!(uniform(-1.0, 0.4375, -big), -big - 2.0);
    assert_eq!(uniform(least, least, 0.0), 8.0 * least * least);
    assert_eq!(uniform(f32::INFINITY, -1.0, 0.0), f32::NEG_INFINITY);
    assert!(uniform(f32::NAN, 0.0, 0.0).is_nan() && uniform(f32::INFINITY, 0.0, 0.0).is_nan());
}

#[test]
fn ldmatrix_deals_out_rows() {
    for (count, suffix) in [1, 2, 4].into_iter().flat_map(|count| [(count, ""), (count, ".trans")]) {
        let name = format!("x{count}{suffix}");
        // Each half holds its own position, and rows lie in reverse, so that only their addresses can order them.
        let halves: Vec<u16> = (0..32).rev().flat_map(|row| 8 * row..8 * row + 8).collect();
        let addresses = positions(&name, "rows").into_iter().map(|row| 16 * (31 - row as u32));
        let input = bytemuck::pod_collect_to_vec::<_, u32>(&halves).into_iter().chain(addresses).collect();
        let stores: String = (0..count).map(|i| format!("st.global.b32 [%d0+{}], %r{i};", 4 * i)).collect();
        let body = format!(
            "mad.lo.u32 %r8, %t, 16, tile; mad.wide.u32 %d0, %t, 16, %in; cp.async.cg.shared.global [%r8], [%d0], 16;
            cp.async.wait_all; bar.sync 0; ld.global.u32 %r8, [%from+512]; add.u32 %r8, %r8, tile;
            ldmatrix.sync.aligned.m8n8.{name}.shared.b16 {}, [%r8]; mad.wide.u32 %d0, %t, {}, %out; {stores}",
            registers(0, count),
            4 * count
        );
        let output = Bench { input, output_words: 32 * count, ..bench(&body) }.threads(32).output();
        let found: Vec<usize> = bytemuck::cast_slice::<_, u16>(&output).iter().map(|&half| half.into()).collect();
        assert_eq!(found, positions(&name, "halves"), "{name}");
    }
}
