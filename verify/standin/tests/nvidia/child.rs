//! The loader reads its path only at start, so each test runs itself again in a process of its own.

use std::{
    env,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::Command,
    thread,
};

use evsharp_core::Result;
use evsharp_cuda::{
    Nvidia,
    driver::{Device, Driver},
};

const MARK: &str = "EVSHARP_STANDIN_CHILD";

pub fn is_child() -> bool {
    env::var_os(MARK).is_some()
}

/// Runs the current test in a child that finds these libraries, and gives its standard error. evsharp opens `driver`,
/// while cudarc, which some tests call, opens `unversioned`.
pub fn spawn_with(driver: &Path, unversioned: &Path, settings: &[(&str, &str)]) -> String {
    let folder = tempfile::tempdir().unwrap();
    symlink(driver, folder.path().join("libcuda.so.1")).unwrap();
    symlink(unversioned, folder.path().join("libcuda.so")).unwrap();
    let output = Command::new(env::current_exe().unwrap())
        .args([thread::current().name().unwrap(), "--exact", "--nocapture"])
        .envs(settings.iter().map(|(name, value)| (format!("EVSHARP_STANDIN_{name}"), value)))
        .env(MARK, "")
        .env("LD_LIBRARY_PATH", folder.path())
        .output()
        .unwrap();
    let [report, log] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(output.status.success() && report.contains("1 passed"), "with {settings:?}:\n{log}");
    log
}

/// The same with the stand-in.
pub fn spawn(settings: &[(&str, &str)]) -> String {
    spawn_with(&standin(), &standin(), settings)
}

pub fn standin() -> PathBuf {
    let library = env::current_exe().unwrap().with_file_name("libevsharp_standin.so");
    // The search would otherwise go on to a real driver.
    assert!(library.exists(), "{} has not been built", library.display());
    library
}

/// Runs `test` on the stand-in.
pub fn on_standin(settings: &[(&str, &str)], test: impl FnOnce()) {
    if is_child() { test() } else { drop(spawn(settings)) }
}

/// Runs `test` with a driver, which outlives its device.
pub fn with_driver(test: impl FnOnce(&mut dyn Driver) -> Result<()>) {
    on_standin(&[], || {
        let mut driver = Nvidia::new(0).unwrap().open().unwrap();
        test(&mut *driver).unwrap();
    });
}
