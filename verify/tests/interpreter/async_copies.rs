//! `cp.async`: what it copies, and when that may be used.

use evsharp_cuda::driver::Mode;

use crate::bench::{Bench, bench, twins, twins_on};

const ASYNC: &str = "async copy";
const COPY: &str = "cp.async.ca.shared.global [%slot], [%from], 4;";
const COMMIT: &str = "cp.async.commit_group;";
const WAIT: &str = "cp.async.wait_all;";

#[test]
fn a_copy_lands_at_the_wait_that_covers_it() {
    let second = "cp.async.ca.shared.global [%slot+256], [%from], 4;";
    let groups = format!("{COPY} {COMMIT} {second} {COMMIT}");
    twins(ASYNC, &format!("{groups} cp.async.wait_group ?; ld.shared.u32 %r0, [%slot]; {WAIT}"), "2", "1");
    twins(ASYNC, &format!("{groups} cp.async.wait_group 1; ld.shared.u32 %r0, [%slot+?]; {WAIT}"), "256", "0");
    twins(ASYNC, &format!("{COPY} ? cp.async.wait_group 0; ld.shared.u32 %r0, [%slot]; {WAIT}"), "", COMMIT);
    twins(ASYNC, &format!("{COPY} ? bar.sync 0; st.shared.u32 [%slot], 1; {WAIT}"), "", WAIT);
    twins(ASYNC, &format!("{COPY} ? {COPY} {WAIT}"), "", WAIT);
}

#[test]
fn each_lane_counts_its_own_groups_even_empty_ones() {
    let body = format!("{COPY} {COMMIT} @%first {COMMIT} cp.async.wait_group 1; ? ld.shared.u32 %r0, [%slot]; {WAIT}");
    twins(ASYNC, &body, "", "@%first");
}

#[test]
fn other_threads_need_a_barrier_after_the_wait() {
    for load in ["@%low ld.shared.u32 %r0, [%slot+128];", "@!%low ld.shared.u32 %r0, [%slot+-128];"] {
        twins(ASYNC, &format!("{COPY} ? {load}"), &format!("bar.sync 0; {WAIT}"), &format!("{WAIT} bar.sync 0;"));
    }
}

#[test]
fn a_copy_cannot_start_while_others_may_still_load() {
    for slot in [0, 252] {
        let body = format!("{COPY} {WAIT} bar.sync 0; ld.shared.u32 %r0, [tile+{slot}]; ? {COPY} {WAIT}");
        twins(ASYNC, &body, "bar.warp.sync -1;", "bar.sync 0;");
    }
}

#[test]
fn a_thread_cannot_exit_with_copies_pending() {
    twins(ASYNC, &format!("{COPY} {COMMIT} ?"), "", WAIT);
}

#[test]
fn a_short_source_is_filled_with_zeros() {
    let body = "mad.lo.u32 %r0, %t, 16, tile; st.shared.v4.u32 [%r0], {-1, -1, -1, -1};
        cp.async.cg.shared.global [%r0], [%in], 16, %t; cp.async.wait_all;
        ld.shared.v4.u32 {%r1, %r2, %r3, %r4}, [%r0];
        mad.wide.u32 %d0, %t, 16, %out; st.global.v4.u32 [%d0], {%r1, %r2, %r3, %r4};";
    let source: [u8; 16] = std::array::from_fn(|byte| byte as u8 + 1);
    let output = Bench { input: bytemuck::pod_collect_to_vec(&source), ..bench(body) }.threads(17).output();
    for (size, copy) in bytemuck::cast_slice::<_, u8>(&output).chunks(16).take(17).enumerate() {
        assert_eq!(copy, [&source[..size], &[0; 16][size..]].concat());
    }
    bench(body).threads(18).fails(ASYNC);
}

#[test]
fn only_the_bytes_of_the_source_size_are_checked() {
    let copy = |source: &str| format!("@%first cp.async.cg.shared.global [tile], [{source}], 16, ?; {WAIT}");
    twins("out of bounds", &copy("0"), "16", "0");
    twins("misaligned", &copy("%in+4"), "4", "0");
    twins_on(|body| Bench { input: vec![0; 3], ..bench(body) }, "out of bounds", &copy("%in"), "13", "12");
    let written = |body: &str| Bench { output_mode: Mode::Write, output_words: 4, ..bench(body) }.threads(1);
    let body = format!("st.global.u64 [%out], 0; {} st.global.u64 [%out+8], 0;", copy("%out"));
    twins_on(written, "uninitialised", &body, "9", "8");
}
