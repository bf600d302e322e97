//! Agreement with a real GPU, on single instructions. It needs one:
//!
//! ```sh
//! cargo test -p evsharp-verify --test interpreter -- --ignored hardware
//! ```

use evsharp_cuda::{Nvidia, driver::Device};
use evsharp_verify::interpreter::Interpreter;
use half::{bf16, f16};

use crate::{
    bench::{Bench, bench},
    twins,
};

const THREADS: usize = 64;
const OPERANDS: usize = 12;

/// What the operands in `%r4` to `%r15` are, from random bits that favour special values.
type Operands = fn(u64) -> u32;

const BITS: Operands = |bits| (bits ^ ((bits >> 32) * (bits >> 63))) as u32;
const FLOATS: Operands = |bits| (16.0 * unit(bits)).to_bits();
const F16_PAIRS: Operands = |bits| pair(bits, |x| f16::from_f32(x).to_bits());
const BF16_PAIRS: Operands = |bits| pair(bits, |x| bf16::from_f32(x).to_bits());
const F16_INTEGERS: Operands = |bits| pair(bits, |x| f16::from_f32((99.0 * x).round()).to_bits());
const BF16_INTEGERS: Operands = |bits| pair(bits, |x| bf16::from_f32((99.0 * x).round()).to_bits());

/// From -1 to 1.
fn unit(bits: u64) -> f32 {
    (bits.wrapping_mul(0x9e3779b97f4a7c15) as i64 >> 32) as f32 / 2f32.powi(31)
}

fn pair(bits: u64, round: fn(f32) -> u16) -> u32 {
    u32::from(round(unit(bits))) << 16 | u32::from(round(unit(!bits.rotate_left(17))))
}

/// How far apart two results may be.
#[derive(Clone, Copy)]
enum Within {
    /// Units in the last place.
    Units(u32),
    Distance(f32),
}

const EXACT: Within = Within::Units(0);

/// Statements that leave their results in `%r0` on.
struct Probe {
    body: String,
    results: usize,
    operands: Operands,
    within: Within,
}

fn probes() -> Vec<Probe> {
    let mut probes = Vec::new();
    let mut add = |body: String, results, operands, within| probes.push(Probe { body, results, operands, within });

    for (mode, clamps) in [("idx", ["31", "0x1c1f"]), ("bfly", ["31", "0x181f"]), ("down", ["31", "0x181f"])]
        .into_iter()
        .chain([("up", ["0", "0x1800"])])
    {
        for clamp in clamps {
            add(
                format!("shfl.sync.{mode}.b32 %r0|%p0, %r4, %r5, {clamp}, -1; selp.u32 %r1, 1, 0, %p0;"),
                2,
                BITS,
                EXACT,
            );
        }
    }
    for vote in ["all", "any", "uni"] {
        let body = format!("setp.lt.u32 %p1, %t, 40; vote.sync.{vote}.pred %p0, %p1, -1; selp.u32 %r0, 1, 0, %p0;");
        add(body, 1, BITS, EXACT);
    }
    for body in [
        "setp.lt.s32 %p1, %r4, 0; vote.sync.ballot.b32 %r0, %p1, -1;",
        "prmt.b32 %r0, %r4, %r5, %r6;",
        "lop3.b32 %r0, %r4, %r5, %r6, 0x1a;",
        "min.NaN.f32 %r0, %r4, %r5;",
        "max.NaN.f32 %r0, %r4, %r5;",
        "cvt.sat.f32.f32 %r0, %r4;",
        "cvt.rzi.u32.f32 %r0, %r4;",
        "rcp.rn.f32 %r0, %r4;",
        "sqrt.rn.f32 %r0, %r4;",
        "div.rn.f32 %r0, %r4, %r5;",
        "add.rz.f32 %r0, %r4, %r5;",
        "fma.rn.f32 %r0, %r4, %r5, %r6;",
        "fma.rm.f32 %r0, %r4, %r5, %r6;",
    ] {
        add(body.into(), 1, BITS, EXACT);
    }
    for (half, pairs, integers) in [("f16", F16_PAIRS, F16_INTEGERS), ("bf16", BF16_PAIRS, BF16_INTEGERS)] {
        for operation in ["cvt.rn", "cvt.rn.relu"] {
            add(format!("{operation}.{half}x2.f32 %r0, %r4, %r5;"), 1, BITS, EXACT);
        }
        for operation in ["min", "max", "min.NaN", "max.NaN"] {
            add(format!("{operation}.{half}x2 %r0, %r4, %r5;"), 1, BITS, EXACT);
        }
        for operation in ["fma.rn", "fma.rn.relu"] {
            add(format!("{operation}.{half}x2 %r0, %r4, %r5, %r6;"), 1, BITS, EXACT);
            add(format!("{operation}.{half}x2 %r0, %r7, %r8, %r9;"), 1, pairs, EXACT);
        }
        for (shape, operands) in [("k8", "{%r4, %r5}, {%r6}"), ("k16", "{%r4, %r5, %r6, %r7}, {%r8, %r9}")] {
            let mma = |start| {
                let sums = "{%r0, %r1, %r2, %r3}";
                let start = String::from_iter((0..4).map(|index| format!("mov.b32 %r{index}, {start}; ")));
                format!(
                    "{start}mma.sync.aligned.m16n8{shape}.row.col.f32.{half}.{half}.f32 {sums}, {operands}, {sums};"
                )
            };
            add(mma("0f40400000"), 4, integers, EXACT);
            // Each of 17 terms of at most 1 may lose a last place, and so may a sum of under 8.
            add(mma("0f3EAAAAAB"), 4, pairs, Within::Distance(25.0 * f32::EPSILON));
        }
    }
    // The limits are the PTX manual's.
    add("ex2.approx.ftz.f32 %r0, %r4;".into(), 1, FLOATS, Within::Units(2));
    add("rcp.approx.ftz.f32 %r0, %r4;".into(), 1, FLOATS, Within::Units(1));
    add("ex2.approx.ftz.f32 %r0, %r5;".into(), 1, BITS, Within::Units(2));
    add("rcp.approx.ftz.f32 %r0, %r5;".into(), 1, BITS, Within::Units(1));

    let row = "mad.lo.u32 %r16, %t, 12, %slot;";
    for transposed in ["", ".trans"] {
        let load = format!("ldmatrix.sync.aligned.m8n8.x4{transposed}.shared.b16 {{%r0, %r1, %r2, %r3}}, [%r16];");
        add(format!("{row} st.shared.v4.b32 [%r16], {{%r4, %r5, %r6, %r7}}; bar.sync 0; {load}"), 4, BITS, EXACT);
    }
    let copy = "and.b32 %r17, %t, 15; cp.async.cg.shared.global [%r16], [%d0], 16, %r17; cp.async.commit_group;";
    add(
        format!("{row} {copy} cp.async.wait_group 0; ld.shared.v4.b32 {{%r0, %r1, %r2, %r3}}, [%r16];"),
        4,
        BITS,
        EXACT,
    );
    for (space, address) in [("global", "%d1"), ("shared", "%slot")] {
        for operation in ["add.u32", "min.s32", "max.u32", "or.b32", "exch.b32", "inc.u32", "dec.u32", "add.f32"] {
            let atomic = format!("atom.{space}.{operation} %r1, [{address}], %r5;");
            add(format!("st.{space}.b32 [{address}], %r4; {atomic} ld.{space}.b32 %r0, [{address}];"), 1, BITS, EXACT);
        }
    }
    probes
}

impl Probe {
    fn run(&self, device: &dyn Device) -> Vec<u32> {
        let loads = (0..OPERANDS).map(|index| format!("ld.global.b32 %r{}, [%d0+{}];", 4 + index, 4 * index));
        let stores = (0..self.results).map(|index| format!("st.global.b32 [%d1+{}], %r{index};", 4 * index));
        let body = format!(
            "mad.wide.u32 %d0, %t, {}, %in; mad.wide.u32 %d1, %t, {}, %out; {} {} {}",
            4 * OPERANDS,
            4 * self.results,
            String::from_iter(loads),
            self.body,
            String::from_iter(stores),
        );
        let seed = u64::from(crc32fast::hash(self.body.as_bytes())) << 16;
        let input =
            (0..(THREADS * OPERANDS) as u64).map(|index| (self.operands)(twins::operand(seed + index))).collect();
        Bench { input, output_words: THREADS * self.results, ..bench(&body) }.run_on(device).expect(&self.body)
    }

    fn agrees(&self, found: u32, real: u32) -> bool {
        match self.within {
            Within::Units(units) => found.abs_diff(real) <= units,
            Within::Distance(most) => (f32::from_bits(found) - f32::from_bits(real)).abs() <= most,
        }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn single_instructions_give_the_interpreters_results() {
    let (device, mut wrong) = (Nvidia::new(0).unwrap(), Vec::new());
    for probe in probes() {
        let pairs = probe.run(&Interpreter::ampere()).into_iter().zip(probe.run(&device));
        let differing = pairs.filter(|&(found, real)| !probe.agrees(found, real));
        wrong.extend(differing.map(|(found, real)| format!("{} gave {found:x}, and on the GPU {real:x}", probe.body)));
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
#[ignore = "needs a GPU"]
fn kernels_give_the_same_bits_as_their_host_twins() {
    twins::check_bits(&Nvidia::new(0).unwrap());
}
