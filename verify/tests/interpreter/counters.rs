//! The model of what a launch costs.

use evsharp_verify::interpreter::{Counters, Interpreter};

use crate::bench::{Bench, FIRST_LINE, bench};

fn count(body: &str) -> Counters {
    let bench = Bench { interpreter: Interpreter::ampere().counting(), ..bench(body) }.threads(32);
    bench.output();
    bench.interpreter.take_counters().remove(0)
}

/// The wavefronts and the conflicts of an access at `[%r0]`, with lanes `stride` bytes apart.
fn shared(access: &str, stride: u32) -> (u64, u64) {
    let fill = |row| format!("st.shared.v4.u32 [%r0+{}], {{0, 0, 0, 0}};", 512 * row);
    let fill = format!("mad.lo.u32 %r0, %t, 16, tile; {} bar.sync 0;", (0..8).map(fill).collect::<String>());
    let counters = count(&format!("{fill} mad.lo.u32 %r0, %t, {stride}, tile; {access}"));
    (counters.shared_wavefronts - 32, counters.bank_conflicts)
}

#[test]
fn words_conflict_in_a_bank_unless_they_are_the_same_word() {
    let load = "ld.shared.u32 %r1, [%r0];";
    assert_eq!([0, 4, 8, 12, 128].map(|stride| shared(load, stride)), [(1, 0), (1, 0), (2, 1), (1, 0), (32, 31)]);
    assert_eq!(shared("st.shared.u8 [%r0], 1;", 1), (1, 0));
    assert_eq!([0, 4].map(|stride| shared("red.shared.add.u32 [%r0], 1;", stride)), [(32, 31), (1, 0)]);
}

#[test]
fn wide_accesses_go_by_half_and_quarter_warps() {
    assert_eq!([8, 16].map(|stride| shared("ld.shared.u64 %d0, [%r0];", stride)), [(2, 0), (4, 2)]);
    for access in [
        "ld.shared.v4.u32 {%r1, %r2, %r3, %r4}, [%r0];",
        "ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%r1, %r2, %r3, %r4}, [%r0];",
        "cp.async.cg.shared.global [%r0], [%in], 16; cp.async.wait_all;",
    ] {
        assert_eq!([16, 64, 80].map(|stride| shared(access, stride)), [(4, 0), (16, 12), (4, 0)], "{access}");
    }
    assert_eq!(shared("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r1}, [%r0];", 128), (8, 7));
}

#[test]
fn conflicts_are_kept_by_line() {
    let counters = count("st.shared.u32 [%slot], 0; mad.lo.u32 %r0, %t, 16, tile; st.shared.u32 [%r0+128], 0;");
    assert_eq!(counters.conflicts_by_line, [(FIRST_LINE + 2, 3)].into());
}

#[test]
fn global_requests_count_their_sectors_and_lines() {
    let global = |body: &str| {
        let counters = count(body);
        [counters.global_requests, counters.global_sectors, counters.global_lines, counters.global_bytes]
    };
    assert_eq!(global("ld.global.u32 %r0, [%from]; st.u32 [%to+4], %r0;"), [2, 4 + 5, 1 + 2, 256]);
    assert_eq!(global("ld.global.u64 %d0, [%in];"), [1, 1, 1, 256]);
    assert_eq!(global("mad.wide.u32 %d0, %t, 64, %in; ld.global.u8 %r0, [%d0];"), [1, 32, 16, 32]);
    assert_eq!(global("cp.async.ca.shared.global [%slot], [%from], 4, 0; cp.async.wait_all;"), [0; 4]);
}

#[test]
fn instructions_count_once_for_each_path() {
    let extra = |body: &str| count(body).instructions - count("").instructions;
    assert_eq!(extra("@%first bra ODD; mov.u32 %r0, 1; bra END; ODD: mov.u32 %r0, 2; END: bar.sync 0;"), 5);
    assert_eq!(extra("@%first bra COLD; BACK: mov.u32 %r0, 1; mov.u32 %r1, 1; bra END; COLD: bra BACK; END:"), 5);
    let mma =
        "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%r0, %r1, %r2, %r3}, {0, 0, 0, 0}, {0, 0}, {0, 0, 0, 0};";
    assert_eq!(count(&mma.repeat(3)).mma, 3 * 16 * 8 * 16);
}

#[test]
fn launches_are_counted_only_when_asked_and_taken_once() {
    let bench = bench("");
    bench.output();
    let counting = bench.interpreter.clone().counting();
    bench.output();
    bench.blocks(3).output();
    let [one, three] = &counting.take_counters()[..] else { panic!("two launches were counted") };
    assert_eq!((&*one.kernel, 3 * one.instructions), ("test", three.instructions));
    assert_eq!(counting.take_counters(), []);
}
