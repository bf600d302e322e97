//! Work that has been queued and that nothing has waited for yet.

use std::{collections::BTreeMap, ops::Range};

use evsharp_cuda::driver::Launch;

/// A piece of work's place in the order of queueing.
pub type Step = usize;

pub enum Work {
    /// It only joins other steps.
    Nothing,
    Kernel(Launch),
    /// From pinned memory, which is read only when the copy runs.
    Upload {
        host: usize,
        device: u64,
        bytes: usize,
    },
    /// From pageable memory, which was read during the call.
    StagedUpload {
        contents: Vec<u8>,
        device: u64,
    },
    Download {
        host: usize,
        device: u64,
        bytes: usize,
    },
}

impl Work {
    /// Whether it uses this device memory. A kernel does if one of its arguments looks like a pointer there.
    pub fn uses_device(&self, memory: &Range<u64>) -> bool {
        match self {
            Self::Nothing => false,
            Self::Kernel(launch) => {
                launch.arguments.as_chunks().0.iter().any(|word| memory.contains(&u64::from_le_bytes(*word)))
            }
            Self::Upload { device, .. } | Self::StagedUpload { device, .. } | Self::Download { device, .. } => {
                memory.contains(device)
            }
        }
    }

    pub fn uses_host(&self, memory: &Range<usize>) -> bool {
        matches!(self, Self::Upload { host, .. } | Self::Download { host, .. } if memory.contains(host))
    }
}

#[derive(Default)]
pub struct Timeline {
    /// Each with the steps that it follows.
    pending: BTreeMap<Step, (Work, Vec<Step>)>,
    steps: usize,
}

impl Timeline {
    pub fn add(&mut self, work: Work, after: impl IntoIterator<Item = Step>) -> Step {
        self.steps += 1;
        self.pending.insert(self.steps, (work, after.into_iter().collect()));
        self.steps
    }

    pub fn pending(&self) -> impl Iterator<Item = &Work> {
        self.pending.values().map(|(work, _)| work)
    }

    pub fn cancel(&mut self) {
        self.pending.clear();
    }

    /// Takes `step` and only what it follows, in an order that has later work overtake earlier work wherever it may.
    pub fn take(&mut self, step: Option<Step>) -> Vec<Work> {
        let (mut path, mut due) = (Vec::from_iter(step), Vec::new());
        while let Some(step) = path.pop() {
            let Some((_, after)) = self.pending.get(&step) else { continue };
            match after.iter().filter(|earlier| self.pending.contains_key(earlier)).max() {
                Some(&latest) => path.extend([step, latest]),
                None => due.extend(self.pending.remove(&step).map(|(work, _)| work)),
            }
        }
        due
    }
}
