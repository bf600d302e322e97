//! Instructions that neither ptxas nor a host twin can answer for.

use crate::bench::{Bench, bench};

/// What each lane of a warp has in `%r0` after `body`.
fn lanes(body: &str) -> Vec<u32> {
    bench(&format!("{body} st.global.b32 [%to], %r0;")).threads(32).output()[..32].to_vec()
}

#[track_caller]
fn check(body: &str, expected: impl Fn(u32) -> u32) {
    assert_eq!(lanes(body), (0..32).map(expected).collect::<Vec<_>>(), "{body}");
}

#[test]
fn shuffles_stay_within_their_segments() {
    // The last operands are those that CUDA's headers make for a width of 8.
    check("shfl.sync.idx.b32 %r0, %t, 11, 0x181f, -1;", |lane| lane / 8 * 8 + 3);
    check("shfl.sync.up.b32 %r0, %t, 3, 0x1800, -1;", |lane| if lane % 8 < 3 { lane } else { lane - 3 });
    check("shfl.sync.down.b32 %r0, %t, 3, 0x181f, -1;", |lane| if lane % 8 > 4 { lane } else { lane + 3 });
    check("shfl.sync.bfly.b32 %r0, %t, 9, 0x181f, -1;", |lane| if lane & 8 == 0 { lane } else { lane ^ 9 });
    check("shfl.sync.down.b32 %r1|%p0, %t, 2, 31, -1; selp.u32 %r0, 1, 0, %p0;", |lane| (lane < 30).into());
}

#[test]
fn votes_count_the_members_of_each_mask() {
    let halves = "setp.lt.u32 %p1, %t, 16; selp.b32 %r1, 0xffff, 0xffff0000, %p1; setp.lt.u32 %p2, %t, 20;";
    check(&format!("{halves} vote.sync.ballot.b32 %r0, !%p2, %r1;"), |lane| if lane < 16 { 0 } else { 0xfff00000 });
    for (vote, low, high) in [("all.pred %p0, ", 1, 0), ("any.pred %p0, !", 0, 1), ("uni.pred %p0, !", 1, 0)] {
        let body = format!("{halves} vote.sync.{vote}%p2, %r1; selp.u32 %r0, 1, 0, %p0;");
        check(&body, |lane| if lane < 16 { low } else { high });
    }
    for (reduction, expected) in [("and", 0), ("or", 1)] {
        let body = format!("bar.red.{reduction}.pred %p0, 0, %low; selp.u32 %r0, 1, 0, %p0; st.global.b32 [%to], %r0;");
        assert_eq!(bench(&body).output()[..64], [expected; 64]);
    }
}

#[test]
fn atomics_give_the_old_value_and_leave_the_new() {
    let cases: [(&str, i32, &str, i32); 12] = [
        ("add.u32", -1, "3", 2),
        ("min.s32", 5, "-2", -2),
        ("min.u32", 5, "-2", 5),
        ("max.s32", -5, "2", 2),
        ("or.b32", 5, "6", 7),
        ("and.b32", 5, "6", 4),
        ("xor.b32", 5, "6", 3),
        ("exch.b32", 5, "6", 6),
        ("cas.b32", 5, "5, 9", 9),
        ("inc.u32", 5, "5", 0),
        ("dec.u32", 0, "5", 5),
        ("add.f32", 0x3f800000, "0f40000000", 0x40400000),
    ];
    for (space, address) in [("global", "%to"), ("shared", "%slot")] {
        for (operation, old, operands, new) in cases {
            let atomic =
                format!("st.{space}.b32 [{address}], {old}; atom.{space}.{operation} %r0, [{address}], {operands};");
            check(&atomic, |_| old as u32);
            check(&format!("{atomic} ld.{space}.b32 %r0, [{address}];"), |_| new as u32);
        }
    }
    assert_eq!(bench("red.global.add.u32 [%out], %i;").blocks(3).output()[0], (0..192).sum::<u32>());
}

#[test]
fn narrow_loads_extend_and_narrow_stores_truncate() {
    let stored = "st.shared.v2.u8 [%slot], {0x1234, 0x81}; st.shared.u16 [%slot+2], 0x19876;";
    check(&format!("{stored} ld.shared.u32 %r0, [%slot];"), |_| 0x98768134);
    check(&format!("{stored} ld.shared.s8 %r0, [%slot+1];"), |_| 0xffffff81);
    check(&format!("{stored} ld.shared.v2.u16 {{%r1, %r0}}, [%slot];"), |_| 0x9876);
    check(&format!("{stored} ld.shared.s32 %d0, [%slot]; mov.b64 {{_, %r0}}, %d0;"), |_| u32::MAX);
    check("ld.global.v2.u64 {%d0, %d1}, [%in]; mov.b64 {%r1, %r0}, %d1;", |_| 103);
}

#[test]
fn each_lane_of_a_generic_access_finds_its_own_space() {
    let body = ".local .b32 stack; st.local.u32 [stack], 7; st.shared.u32 [%slot], %t;
        cvt.u64.u32 %d0, %slot; cvta.shared.u64 %d0, %d0; setp.gt.u32 %p0, %t, 20;
        @%first cvta.local.u64 %d0, stack; @%p0 mov.u64 %d0, %from; ld.u32 %r0, [%d0];";
    check(body, |lane| [7, lane, 100 + lane][usize::from(lane > 0) + usize::from(lane > 20)]);
}

#[test]
fn relu_and_nan_forms_treat_each_half_alone() {
    check("cvt.rn.relu.f16x2.f32 %r0, -1.0, 2.0;", |_| 0x0000_4000);
    check("cvt.rn.relu.bf16x2.f32 %r0, 0fFFC00000, 0f80000000;", |_| 0x7fff_0000);
    check("mov.b32 %r1, 0x7e003c00; mov.b32 %r2, 0x4000c000; min.f16x2 %r0, %r1, %r2;", |_| 0x4000_c000);
    check("mov.b32 %r1, 0x7e003c00; mov.b32 %r2, 0x4000c000; max.NaN.f16x2 %r0, %r1, %r2;", |_| 0x7fff_3c00);
}

#[test]
fn bytes_and_bits_are_picked_by_their_selectors() {
    check("prmt.b32 %r0, 0x33228100, 0x77665544, 0x79c2;", |_| 0x77ff_0022);
    check("lop3.b32 %r0, 0xf0, 0xcc, 0xaa, 0x1a;", |_| 0x1a);
    check("setp.lt.and.u32 %p0|%p1, %t, 9, !%first; selp.u32 %r0, 1, 0, %p0; @%p1 mov.u32 %r0, 2;", |lane| {
        u32::from(lane > 0) + u32::from(lane >= 9)
    });
}

#[test]
fn inner_scopes_hide_registers_and_labels() {
    let scope = "{ .reg .b32 %t; mov.u32 %t, 5; bra OVER; mov.u32 %t, 0; OVER: add.u32 %r0, %r0, %t; }";
    check(&format!("mov.u32 %r0, 0; {scope} /* ; */ .pragma \"nounroll\"; {scope} add.u32 %r0, %r0, %t;"), |lane| {
        lane + 10
    });
}

#[test]
fn threads_are_numbered_along_x_first() {
    let digits = ["%ctaid.z", "%ctaid.y", "%ctaid.x", "%tid.z", "%tid.y", "%tid.x"];
    let step = |digit: &str| format!("mad.lo.u32 %r0, %r0, {}, {digit};", digit.replace('%', "%n"));
    let index: String = digits.into_iter().map(step).collect();
    let body = format!("mov.u32 %r0, 0; {index} mad.wide.u32 %d0, %r0, 4, %out; st.global.u32 [%d0], %laneid;");
    let output = Bench { grid: [2, 3, 2], block: [5, 3, 4], output_words: 720, ..bench(&body) }.output();
    assert_eq!(output, (0..720).map(|index| index % 60 % 32).collect::<Vec<_>>());
}
