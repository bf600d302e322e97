//! The choice of device. The only driver that takes part is the stand-in, which runs kernels in the interpreter.

use crate::Desk;

/// The start of a line that runs on the stand-in.
const DRIVER: &str = "LD_LIBRARY_PATH=driver";

fn desk_with_driver() -> Desk {
    let (desk, tests) = (Desk::new(), std::env::current_exe().unwrap());
    std::fs::create_dir(desk.path("driver")).unwrap();
    std::os::unix::fs::symlink(tests.with_file_name("libevsharp_standin.so"), desk.path("driver/libcuda.so.1"))
        .unwrap();
    desk
}

#[test]
fn every_device_gives_the_same_frames() {
    let desk = desk_with_driver();
    for method in ["--threshold 0.3", "--method san --threshold 0.4"] {
        let run = |driver: &str, device: &str| {
            let line = format!("{driver} deblur clip -o out --overwrite --count 3 {method} {device}");
            let said = desk.run(line.trim());
            let frames = desk.list("out").into_iter().filter(|name| name.ends_with(".png"));
            let frames =
                frames.flat_map(|name| evsharp_io::Image::read(desk.path("out").join(name)).unwrap().to_floats());
            (said, Vec::from_iter(frames))
        };
        let (cpu, interpreter, gpu) =
            (run(DRIVER, "--device cpu --precision f32"), run("", "--device interpreter"), run(DRIVER, ""));
        assert!(
            !cpu.0.contains(" on ")
                && interpreter.0.contains(" on the interpreter")
                && gpu.0.contains(" on Stand-in 0")
        );
        assert!(gpu.1 == interpreter.1 && gpu.1.len() == cpu.1.len());
        assert!(gpu.1.iter().zip(&cpu.1).all(|(a, b)| (a - b).abs() < 1.5 / 255.0), "{method}");
    }
}

#[test]
fn auto_uses_the_cpu_where_a_gpu_will_not_do_and_cuda_says_why() {
    let desk = desk_with_driver();
    for (setting, cause, warns) in [
        ("GPUS=0", "GPU", false),
        ("VERSION=11080", "525", true),
        ("CAPABILITY=70", "compute capability 7.0", true),
        ("FAIL=cuInit EVSHARP_STANDIN_CODE=803", "kernel module", true),
        ("FAIL=1 EVSHARP_STANDIN_CODE=34", "stub", true),
        ("MEMORY=20000", "bytes of memory are not available", true),
        ("FAIL=cuDevicePrimaryCtxRetain", "cuDevicePrimaryCtxRetain", true),
        ("FAIL=cuModuleLoadDataEx", "cuModuleLoadDataEx", true),
    ] {
        let line = format!("{DRIVER} EVSHARP_STANDIN_{setting} deblur clip -o out --overwrite --threshold 0.3");
        let output = desk.output(&line);
        let (said, warning) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
        assert!(said.starts_with("EDI at threshold 0.300: wrote 2"), "{setting}: {warning}");
        assert_eq!(
            warning.contains("warning: using the CPU") && warning.contains(cause),
            warns,
            "{setting}: {warning}"
        );
        desk.refuses(&format!("{line} --device cuda"), cause);
        desk.refuses(&format!("{line} --precision f16"), cause);
    }
}

#[test]
fn verify_takes_the_cpu_only_where_there_is_no_gpu() {
    let desk = desk_with_driver();
    let line = |setting| format!("{DRIVER} EVSHARP_STANDIN_{setting} verify --op mix --cases 1");
    assert!(desk.run(&line("GPUS=0")).starts_with("On the CPU"));
    desk.refuses(&line("VERSION=11080"), "525");
    desk.refuses(&line("CAPABILITY=70"), "compute capability 7.0");
    desk.refuses(&line("FAIL=cuInit EVSHARP_STANDIN_CODE=804"), "kernel module");
}

#[test]
fn the_pipeline_passes_on_a_driver_that_works_out_of_order() {
    let table = desk_with_driver().run(&format!("{DRIVER} verify --op pipeline --precision f16"));
    assert!(
        table.starts_with("On Stand-in 0")
            && table.split_whitespace().collect::<Vec<_>>().join(" ").contains("pipeline f16 18"),
        "{table}"
    );
}

#[test]
fn a_missing_device_or_precision_is_refused_before_any_work() {
    let desk = desk_with_driver();
    desk.refuses("deblur nothing -o out --device cuda", "NVIDIA");
    desk.refuses("demo -o out --precision f16", "f16 needs a GPU");
    desk.refuses("eval nothing --device cpu --precision f16", "the CPU has no such products");
    desk.refuses(&format!("{DRIVER} deblur clip -o out --device cuda:1"), "no NVIDIA GPU 1");
    desk.refuses(
        &format!("{DRIVER} EVSHARP_STANDIN_CAPABILITY=75 deblur clip -o out --device cuda --precision bf16"),
        "bf16 needs",
    );
    assert!(!desk.path("out").exists());
}

#[test]
fn a_failure_at_work_is_an_error() {
    let (desk, failing) = (desk_with_driver(), format!("{DRIVER} EVSHARP_STANDIN_FAIL=cuMemcpyDtoHAsync_v2"));
    desk.refuses(&format!("{failing} deblur clip -o out --threshold 0.3"), "cuMemcpyDtoHAsync_v2");

    let output = desk.output(&format!("{failing} verify --op mix --precision f16 --seed 3"));
    let table = String::from_utf8_lossy(&output.stdout);
    assert_eq!(output.status.code(), Some(1));
    assert!(table.contains("FAILED") && table.contains("of [[1, 1, 1, 1]]") && table.contains("--seed 3"), "{table}");
}
