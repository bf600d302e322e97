//! What is refused before anything runs.

use evsharp_cuda::driver::{Device, Launch};
use evsharp_verify::interpreter::Interpreter;

use crate::bench::{Bench, FIRST_LINE, bench, cause, module, twins};

const UNKNOWN: &str = "unknown instruction";

#[test]
fn nothing_unknown_is_ignored_even_where_it_never_runs() {
    for (statement, bad, good) in [
        ("? %r0, %t, 1;", "sad.u32", "add.u32"),
        ("add?.s32 %r0, %t, 1;", ".cc", ""),
        ("add.rn?.f32 %r0, %t, %t;", ".rz", ""),
        ("ld?.global.u32 %r0, [%in];", ".acquire.gpu", ""),
        ("atom?.global.add.u32 %r0, [%out], 1;", ".cta", ".gpu"),
        ("prmt.b32? %r0, %t, %t, 1;", ".f4e", ""),
        ("mov.u32 %r0, ?;", "%clock", "%laneid"),
        ("mov.u32 %r0, ?;", "%tid.w", "%tid.z"),
        ("mov.u32 ?, 0;", "%r32", "%r31"),
        ("mov.u32 ?, 0;", "%tid.x", "%r0"),
        ("add.u32 %r0, %t, ?;", "%in", "%b"),
        ("add.u32 %r0, %t?;", "", ", 1"),
        ("bar.sync 0?;", ", 32", ""),
        ("bra ?; HERE:", "THERE", "HERE"),
        ("ld.?.u32 %r0, [tile];", "global", "shared"),
        (".? .b32 word;", "const", "shared"),
    ] {
        twins(UNKNOWN, &format!("ret; {statement}"), bad, good);
    }
    Bench { ptx: module(80, ".explicitcluster", ""), ..bench("") }.fails(UNKNOWN);
    Bench { ptx: format!("{} .func helper() {{ ret; }}", module(80, "", "")).leak(), ..bench("") }.fails(UNKNOWN);
}

#[test]
fn a_refusal_quotes_its_line() {
    let cause = bench("ret; add.cc.u32 %r0, %t, 1;").fails(UNKNOWN);
    assert!(cause.ends_with(&format!("`.cc`, in the kernel test at line {} `add.cc.u32 %r0, %t, 1;`", FIRST_LINE + 1)));
}

#[test]
fn text_that_is_cut_short_is_an_error() {
    let ptx = module(80, ".maxntid 64", "{ .reg .b32 x; @!%low ld.global.v2.u32 {x, _}, [%in+8]; } // é");
    let ptx: &'static str = ptx.replace("é", "é\n").leak();
    Bench { ptx, ..bench("") }.output();
    for (end, _) in ptx.char_indices() {
        assert!(Bench { ptx: &ptx[..end], ..bench("") }.run().is_err());
    }
}

#[test]
fn a_module_needs_a_gpu_as_new_as_its_target() {
    let on_turing = |target| Bench { interpreter: Interpreter::turing(), ptx: module(target, "", ""), ..bench("") };
    on_turing(75).output();
    on_turing(80).fails("limit");
    Bench { kernel: "other", ..bench("") }.fails("the module has no kernel other");
}

#[test]
fn sm_75_wants_valid_addresses_from_lanes_that_ldmatrix_ignores() {
    let body = "mad.lo.u32 %r0, %t, 16, tile; st.shared.v4.u32 [%r0], {0, 0, 0, 0}; bar.sync 0;
        setp.eq.u32 %p0, %t, 8; @%p0 mov.u32 %r0, 0; ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r1}, [%r0];";
    bench(body).output();
    Bench { ptx: module(75, "", body), ..bench("") }.fails("out of bounds");
}

#[test]
fn launches_are_held_to_the_limits() {
    let record = |directives: &str, body: &str, change: &dyn Fn(&mut Launch)| {
        let (ptx, kernel, arguments) = (module(75, directives, body), "test".into(), vec![0; 16]);
        let mut launch =
            Launch { ptx, kernel, grid: [1; 3], block: [8, 8, 1], shared_bytes: 0, arguments, accesses: vec![] };
        change(&mut launch);
        Interpreter::turing().open()?.record(&[launch])
    };
    let check = |directives: &str, set: &dyn Fn(&mut Launch, u32), good: u32, bad: u32| {
        record(directives, "", &|launch| set(launch, good)).unwrap();
        cause(record(directives, "", &|launch| set(launch, bad)), "limit");
    };
    check("", &|launch, size| launch.grid[0] = size, 1, 0);
    check("", &|launch, size| launch.grid[0] = size, (1 << 31) - 1, 1 << 31);
    check("", &|launch, size| launch.grid[1] = size, 65_535, 65_536);
    check("", &|launch, size| launch.block[0] = size, 128, 129);
    check("", &|launch, size| launch.block = [1, 1, size], 64, 65);
    check("", &|launch, size| launch.shared_bytes = size as usize, 60 << 10, (60 << 10) + 1);
    check("", &|launch, size| launch.arguments = vec![0; size as usize], 16, 12);
    check("", &|launch, size| launch.arguments = vec![0; size as usize], 16, 24);
    check(".maxntid 64, 1, 1 .minnctapersm 2", &|launch, size| launch.block[1] = size, 8, 9);
    check(".reqntid 8, 8", &|launch, size| launch.block = [size, 64 / size, 1], 8, 16);
    record("", ".shared .b8 more[45056];", &|_| ()).unwrap();
    cause(record("", ".shared .b8 more[45057];", &|_| ()), "limit");
}
