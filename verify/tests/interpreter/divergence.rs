//! Lanes that part and meet again, and instructions that need them together.

use evsharp_verify::interpreter::Interpreter;

use crate::bench::{Bench, bench, twins, twins_on};

const DIVERGENT: &str = "divergent barrier";
const FILL: &str = "mad.lo.u32 %r8, %t, 16, tile; st.shared.v4.u32 [%r8], {0, 0, 0, 0}; bar.sync 0;";
const MATRIX: [&str; 2] = [
    "ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r0}, [%r8];",
    "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%r0, %r1, %r2, %r3}, {%t, %t}, {%t}, {%t, %t, %t, %t};",
];
const COLLECTIVES: [&str; 6] = [
    "bar.sync 0;",
    "bar.warp.sync -1;",
    "shfl.sync.idx.b32 %r0, %t, 1, 31, -1;",
    "vote.sync.any.pred %p0, %low, -1;",
    MATRIX[0],
    MATRIX[1],
];

#[test]
fn collectives_need_every_live_lane() {
    for collective in COLLECTIVES {
        twins(DIVERGENT, &format!("{FILL} ? {collective} bar.sync 0;"), "@!%first", "");
        twins(DIVERGENT, &format!("{FILL} @%first bra ?; HERE: {collective} PAST: bar.sync 0;"), "PAST", "HERE");
    }
}

#[test]
fn a_branch_may_be_placed_after_the_place_where_it_rejoins() {
    for collective in COLLECTIVES {
        let body = format!(
            "{FILL} mov.u32 %r9, 1; @%first bra COLD; BACK: {collective} st.global.u32 [%to], %r9; ret;
            COLD: mov.u32 %r9, 2; bra BACK;"
        );
        assert_eq!(bench(&body).output()[..3], [2, 1, 1]);
    }
}

#[test]
fn lanes_that_leave_a_loop_early_wait_for_the_rest() {
    for collective in COLLECTIVES {
        let body = format!(
            "{FILL} mov.u32 %r9, 0; AGAIN: setp.lt.u32 %p1, %r9, %t; @%p1 bra BODY;
            {collective} st.global.u32 [%to], %r9; ret; BODY: add.u32 %r9, %r9, 1; bra AGAIN;"
        );
        assert_eq!(bench(&body).output()[..64], (0..64).collect::<Vec<_>>());
    }
}

#[test]
fn warps_must_wait_at_the_same_barrier() {
    twins(DIVERGENT, "@%low bra ?; ONE: bar.sync 0; ret; TWO: bar.sync 0;", "TWO", "ONE");
}

#[test]
fn threads_that_exit_are_not_waited_for() {
    let body = "setp.ge.u32 %p0, %t, 20; @%p0 bra END; bar.red.popc.u32 %r0, 0, %low; st.global.u32 [%to], %r0; END:";
    assert_eq!(bench(body).output()[18..21], [20, 20, 0]);
}

#[test]
fn matrix_instructions_need_all_32_lanes() {
    for instruction in MATRIX {
        twins(DIVERGENT, &format!("{FILL} ? {instruction}"), "@%first ret;", "@%low ret;");
        bench(&format!("{FILL} {instruction}")).threads(48).fails(DIVERGENT);
    }
}

#[test]
fn a_shuffle_reads_only_its_members() {
    twins(DIVERGENT, "@%first ret; shfl.sync.idx.b32 %r0, %t, ?, 31, -1;", "0", "1");
    twins(DIVERGENT, "setp.lt.u32 %p0, %t, 16; @%p0 shfl.sync.bfly.b32 %r0, %t, ?, 31, 0xffff;", "16", "8");
    twins(DIVERGENT, "@%first vote.sync.any.pred %p0, %low, ?;", "0", "1");
}

#[test]
fn each_lane_loops_its_own_number_of_times() {
    let body = "mov.u32 %r0, 0; mov.u32 %r1, 0;
        AGAIN: mul.lo.u32 %r2, %r1, 2; add.u32 %r0, %r0, %r2; add.u32 %r1, %r1, 1; setp.le.u32 %p0, %r1, %t;
        @%p0 bra AGAIN; st.global.u32 [%to], %r0;";
    assert_eq!(bench(body).output()[..64], (0..64).map(|t| t * (t + 1)).collect::<Vec<_>>());
}

#[test]
fn an_endless_loop_runs_out_of_budget() {
    let thrifty = |body: &str| Bench { interpreter: Interpreter::ampere().budget(1000), ..bench(body) }.blocks(9);
    for inside in ["", "bar.sync 0;"] {
        let body =
            format!("mov.u32 %r0, 0; AGAIN: {inside} add.u32 %r0, %r0, 2; setp.ne.u32 %p0, %r0, ?; @%p0 bra AGAIN;");
        twins_on(thrifty, "limit", &body, "101", "100");
    }
}

#[test]
fn a_trap_is_reported() {
    twins("trap", "setp.eq.u32 %p0, %t, ?; @%p0 trap;", "63", "64");
}
