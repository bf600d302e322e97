//! Threads that touch the same memory with nothing to order them.

use crate::bench::{bench, twins, twins_on};

const FILL: &str = "st.shared.u32 [%slot], %t; bar.sync 0;";
const BARRIER: &str = "bar.sync 0;";
const WARP_BARRIER: &str = "bar.warp.sync -1;";
const ACCESSES: [&str; 3] = ["ld.u32 %r0, [%d0];", "st.u32 [%d0], 1;", "red.add.u32 [%d0], 1;"];
const SPACES: [&str; 2] = ["cvta.shared.u64 %d0, tile;", "mov.u64 %d0, %out;"];

/// Each pair of accesses, and whether it races.
fn pairs() -> impl Iterator<Item = (&'static str, &'static str, bool)> {
    ACCESSES.into_iter().flat_map(|one| ACCESSES.map(|other| (one, other, one != other || one.starts_with("st"))))
}

#[test]
fn threads_race_whichever_runs_first() {
    for space in SPACES {
        for (one, other, races) in pairs() {
            for (a, b) in [(0, 40), (40, 0), (3, 5), (5, 3)] {
                let choose = format!("setp.eq.u32 %p0, %t, {a}; setp.eq.u32 %p1, %t, {b};");
                let body = format!("{FILL} {space} {choose} @%p0 {one} ? @%p1 {other}");
                if !races {
                    bench(&body.replace('?', "")).output();
                } else if a / 32 == b / 32 {
                    twins("race", &body, "shfl.sync.bfly.b32 %r1, %t, 1, 31, -1;", WARP_BARRIER);
                } else {
                    twins("race", &body, WARP_BARRIER, BARRIER);
                }
            }
        }
    }
}

#[test]
fn blocks_race_in_global_memory_whatever_barriers_they_pass() {
    for (one, other, races) in pairs() {
        let choose = "setp.eq.u32 %p0, %i, 0; setp.eq.u32 %p1, %i, ?; mov.u64 %d0, %out;";
        let body = format!("{choose} @%p0 {one} {BARRIER} @%p1 {other}");
        if races {
            twins_on(|body| bench(body).blocks(2), "race", &body, "64", "0");
        } else {
            bench(&body.replace('?', "64")).blocks(2).output();
        }
    }
}

#[test]
fn a_later_load_does_not_hide_an_earlier_one() {
    let body = "setp.eq.u32 %p0, %t, 63; ld.shared.u32 %r0, [tile]; bar.warp.sync -1; ? @%p0 st.shared.u32 [tile], 1;";
    twins("race", &format!("{FILL} {body}"), "", BARRIER);
    let body = "ld.global.u32 %r0, [%out]; bar.sync 0; setp.eq.u32 %p0, %i, 64; @%p0 st.global.u32 [%out+?], 1;";
    twins_on(|body| bench(body).blocks(2), "race", body, "0", "4");
}

#[test]
fn a_long_run_of_loads_does_not_hide_the_first() {
    let body = "@%first ld.shared.u32 %r0, [tile+?]; mov.u32 %r1, 0;
        AGAIN: ld.shared.u32 %r0, [%slot]; add.u32 %r1, %r1, 1; setp.lt.u32 %p0, %r1, 20000; @%p0 bra AGAIN;
        st.shared.u32 [%slot], 1;";
    twins("race", &format!("{FILL} {body}"), "4", "0");
}

#[test]
fn lanes_of_one_store_race() {
    twins("race", "st.shared.u32 [?], 1;", "tile", "%slot");
    twins("race", "st.global.u32 [?], 1;", "%out", "%to");
}

#[test]
fn a_load_before_the_first_store_is_a_race() {
    let body = "@!%low st.shared.u32 [%slot], 1; ? @%low ld.shared.u32 %r0, [%slot+128];";
    twins("race", body, "", BARRIER);
}

#[test]
fn races_are_exact_to_the_byte() {
    for space in SPACES {
        let second = "setp.eq.u32 %p0, %t, 1;";
        twins("race", &format!("{space} {second} @%first st.u16 [%d0], 1; @%p0 st.u8 [%d0+?], 1;"), "1", "2");
        let body = format!("{FILL} {space} {second} @%first ld.u8 %r0, [%d0+?]; @%p0 st.u16 [%d0+2], 1;");
        twins("race", &body, "3", "1");
    }
}

#[test]
fn a_warp_barrier_orders_its_members_and_passes_order_on() {
    let lanes = "setp.lt.u32 %p0, %t, 2; sub.u32 %r1, %t, 1; setp.lt.u32 %p1, %r1, 2; setp.eq.u32 %p2, %t, 2;";
    let body = format!("{FILL} {lanes} @%first st.shared.u32 [tile], 1; ? @%p2 ld.shared.u32 %r0, [tile];");
    let (near, far) = ("@%p0 bar.warp.sync 3;", "@%p1 bar.warp.sync 6;");
    twins("race", &body, &format!("{far} {near}"), &format!("{near} {far}"));
}

#[test]
fn the_whole_warp_loads_a_matrix() {
    let row = "mad.lo.u32 %r0, %t, 16, tile;";
    let store = "st.shared.v4.u32 [%r0], {1, 2, 3, 4};";
    let load = "ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%r1, %r2, %r3, %r4}, [%r0];";
    twins("race", &format!("{row} {store} ? {load}"), "", WARP_BARRIER);
    twins("race", &format!("{row} {store} {BARRIER} {load} ? {store}"), "", WARP_BARRIER);
}
