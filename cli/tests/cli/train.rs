//! `evsharp train`, with the real engine on tiny crops.

use std::{
    process::{Child, Command, Stdio},
    thread::sleep,
    time::Duration,
};

use crate::Desk;

/// Four steps of stage 1, and two cycles of two.
const SHORT_RUN: &str = "train --simulate --device cpu --scale-factor 4 --roi-size 4 --batch-size 2 --epoch-steps 2 \
    --first-stage-epoch 2 --second-stage-cycle 2 --second-stage-epoch 1";

impl Desk {
    /// Starts a command, and waits until `log` has `rows` below its header.
    fn start_until(&self, line: &str, log: &str, rows: usize) -> Child {
        let mut command = Command::new(env!("CARGO_BIN_EXE_evsharp"));
        command.args(line.split(' ')).current_dir(self.path("")).stdout(Stdio::null()).stderr(Stdio::null());
        let mut child = command.spawn().unwrap();
        let has_rows = || std::fs::read_to_string(self.path(log)).is_ok_and(|text| text.lines().count() > rows);
        while !has_rows() {
            assert!(child.try_wait().unwrap().is_none() || has_rows(), "{line} ended early");
            sleep(Duration::from_millis(2));
        }
        child
    }

    fn with_training_set(self) -> Self {
        self.write("set/train/step.npz", include_bytes!("../fixtures/dataset/test/step.npz"));
        self.with_dataset()
    }
}

#[test]
fn a_killed_run_resumes_to_the_same_bits_at_any_thread_count() {
    let desk = Desk::new();
    desk.run(&format!("{SHORT_RUN} -o whole --threads 1"));
    // With a checkpoint after every step, a kill soon after a row tends to fall in the middle of one.
    for (rows, delay, seconds, threads) in [(0, 0, 0, 2), (2, 10, 0, 3), (4, 0, 60, 1), (6, 30, 0, 2)] {
        let line = format!("{SHORT_RUN} -o broken --resume --checkpoint-seconds {seconds} --threads {threads}");
        let mut child = desk.start_until(&line, "broken/log.csv", rows);
        sleep(Duration::from_millis(delay));
        child.kill().unwrap();
        child.wait().unwrap();
    }
    desk.run("train --simulate --device cpu -o broken --resume");

    assert_eq!(desk.list("broken"), desk.list("whole"));
    for name in ["weights.safetensors", "stage1.safetensors", "checkpoint.safetensors", "log.csv"] {
        assert!(desk.read(&format!("broken/{name}")) == desk.read(&format!("whole/{name}")), "{name}");
    }
    assert!(desk.read("whole/weights.safetensors") != desk.read("whole/stage1.safetensors"));
    assert_eq!(String::from_utf8(desk.read("broken/log.csv")).unwrap().lines().count(), 1 + 8);
}

#[cfg(unix)]
#[test]
fn ctrl_c_saves_weights_that_can_be_used() {
    let desk = Desk::new().with_training_set();
    let mut child = desk.start_until("train set -o run --device cpu --batch-size 1", "run/log.csv", 1);
    assert!(Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap().success());
    assert_eq!(child.wait().unwrap().code(), Some(130));
    desk.run("eval set --weights run/weights.safetensors");

    desk.refuses("train set -o run", "pass --resume");
    desk.refuses("train set -o run --resume --batch-size 2", "batch_size 2, which was 1");
    desk.write("set/train/more.npz", desk.read("set/train/step.npz"));
    desk.refuses("train set -o run --resume", "other data: 2 files");
}

#[test]
fn flags_override_the_config() {
    let desk = Desk::new().with_training_set();
    let config = "root_path: set\ncheckpoint_root: run\nlr: 0.5\nfirst_stage_epoch: 1\nbatch_size: 1\nload_stage: 2\n";
    desk.write("mine.yaml", config);
    desk.run("train --config mine.yaml --lr 2e-3 --stage 1 --loss-weight 0,0,0,0 --supervised-weight 1");
    let log = String::from_utf8(desk.read("run/log.csv")).unwrap();
    let rows = Vec::from_iter(log.lines().map(|row| Vec::from_iter(row.split(','))));
    let field = |name| rows[1][rows[0].iter().position(|column| *column == name).unwrap()];
    assert_eq!((rows.len(), field("rate"), field("bc"), field("loss")), (2, "0.002", "0", field("supervised")));
    assert_eq!(desk.list("run/previews"), ["0000001.png"]);
}

#[test]
fn mistakes_are_named_and_leave_the_folder_usable() {
    let desk = Desk::new().with_training_set();
    desk.refuses("train set", "-o RUN");
    desk.refuses("train -o run", "name a DATASET");
    desk.refuses("train . -o run", "./train");
    desk.refuses("train set -o clip", "it is not empty");
    desk.refuses("train set -o run --minutes 0", "minutes is 0.0, but must be above 0");
    desk.refuses("train set -o run --lr nan", "finite");
    desk.refuses("train set -o run --loss-weight 1,2", "loss_weight cannot be");
    desk.refuses("train set -o run --roi-size 9", "only 8x8 event pixels");
    desk.refuses("train set -o run --stage 2", "needs --weights");
    desk.refuses("train set -o run --stage 1 --second-stage-cycle 3", "takes no --second-stage-cycle");
    desk.refuses("train set -o run --config none.yaml", "none.yaml");
    assert_eq!(desk.list("run"), [".lock"]);
}
