//! Addresses that are out of bounds or misaligned, and memory that holds no value.

use evsharp_cuda::driver::Mode;

use crate::bench::{Bench, FIRST_LINE, bench, twins, twins_on};

const OUT: &str = "out of bounds";

#[test]
fn a_fault_says_where_it_happened() {
    let cause = bench("mov.u32 %r0, 0; st.global.u32 [%to+3700], %r0;").blocks(2).fails(OUT);
    let place = format!("kernel test at line {} `st.global.u32 [%to+3700], %r0;`", FIRST_LINE + 1);
    assert!(cause.ends_with(&format!("{place}, block [1, 0, 0], thread [35, 0, 0]")), "{cause}");
}

#[test]
fn global_accesses_are_held_to_the_declared_ranges() {
    twins(OUT, "ld.global.u8 %r0, [%in+?];", "4096", "4095");
    twins(OUT, "ld.global.u8 %r0, [%in+?];", "-1", "0");
    twins(OUT, "st.global.u32 [%to+?], 1;", "3844", "3840");
    twins(OUT, "red.global.add.u32 [%out+?], 1;", "4096", "4092");
    twins(OUT, "ld.u32 %r0, [?];", "0", "%in");
    let short = |body: &str| Bench { input: vec![0; 7], ..bench(body) };
    twins_on(short, OUT, "ld.global.v4.u32 {%r0, %r1, %r2, %r3}, [%in+?];", "16", "0");
}

#[test]
fn a_read_range_cannot_be_written() {
    twins(OUT, "st.global.u32 [?], 1;", "%from", "%to");
    twins(OUT, "red.global.add.u32 [?], 1;", "%from", "%to");
}

#[test]
fn the_read_only_cache_is_only_for_read_ranges() {
    twins("race", "ld.global.nc.u32 %r0, [?];", "%to", "%from");
}

#[test]
fn shared_local_and_param_accesses_are_bounded() {
    twins(OUT, "st.shared.u32 [%slot+?], 1;", "3844", "3840");
    twins(OUT, "st.shared.u32 [%slot+?], 1;", "-4", "0");
    twins(
        OUT,
        ".shared .b32 one[64]; .shared .b32 two[64]; mad.lo.u32 %r0, %t, 4, one; st.shared.u32 [%r0+?], 1;",
        "4",
        "0",
    );
    twins(OUT, "cvt.u64.u32 %d0, %slot; cvta.shared.u64 %d0, %d0; st.u32 [%d0+?], 1;", "3844", "3840");
    twins(OUT, ".local .align 4 .b8 stack[8]; st.local.u32 [stack+?], 1;", "8", "4");
    twins(OUT, "ld.param.u32 %r0, [pointers+?];", "16", "12");
    let dynamic = |body: &str| Bench { shared_bytes: 256, ..bench(body) };
    twins_on(dynamic, OUT, "mad.lo.u32 %r0, %t, 4, dynamic; st.shared.u32 [%r0+?], 1;", "4", "0");
}

#[test]
fn accesses_must_be_aligned_to_their_whole_width() {
    twins("misaligned", "ld.global.v4.u32 {%r0, %r1, %r2, %r3}, [%in+?];", "8", "16");
    twins("misaligned", "st.global.u16 [%to+?], 1;", "1", "2");
    twins("misaligned", "@%first st.shared.v2.u32 [tile+?], {1, 2};", "4", "8");
    twins("misaligned", ".local .align 4 .b8 stack[8]; st.local.u32 [stack+?], 1;", "2", "4");
    twins("misaligned", "ld.param.u64 %d0, [pointers+?];", "4", "8");
    twins("misaligned", "? ld.global.u64 %d0, [%from];", "", "@%first");
}

#[test]
fn a_write_range_holds_only_the_bytes_that_the_launch_stored() {
    let written = |body: &str| Bench { output_mode: Mode::Write, output_words: 64, ..bench(body) };
    let three_bytes = "st.global.u16 [%to], 1; st.global.u8 [%to+3], 1;";
    let load = format!("{three_bytes} ld.global.u8 %r0, [%to+?]; st.global.u8 [%to+2], 1;");
    twins_on(written, "uninitialised", &load, "2", "3");
    twins_on(written, "uninitialised", "? red.global.add.u32 [%to], 1;", "", "st.global.u32 [%to], 0;");
    assert!(written(three_bytes).fails("uninitialised").contains("byte 2 of a download"));
}

#[test]
fn shared_memory_starts_without_values_in_each_block() {
    let two_blocks = |body: &str| bench(body).blocks(2);
    let body = "setp.le.u32 %p0, %b, ?; @%p0 st.shared.u32 [%slot], 1; bar.sync 0; ld.shared.u32 %r0, [%slot];";
    twins_on(two_blocks, "uninitialised", body, "0", "1");
    twins("uninitialised", "st.shared.u16 [%slot], 1; bar.sync 0; ld.shared.? %r0, [%slot];", "u32", "u16");
    twins("uninitialised", "? red.shared.add.u32 [%slot], 1;", "", "st.shared.u32 [%slot], 0;");
}

#[test]
fn registers_and_local_memory_are_poisoned_for_each_block() {
    for body in [
        "@%p0 mov.b32 %r0, 0;",
        "@!%p0 bra SKIP; mov.b32 %r0, 0; SKIP:",
        ".local .b32 stack; @%p0 st.local.b32 [stack], 0; ld.local.b32 %r0, [stack];",
    ] {
        let output = bench(&format!("setp.eq.u32 %p0, %b, 0; {body} st.global.b32 [%to], %r0;")).blocks(2).output();
        assert!(output[0] == 0 && f32::from_bits(output[64]).is_nan(), "{body}");
    }
}
