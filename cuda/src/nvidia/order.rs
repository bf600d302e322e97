//! Decides what must wait for what, from accesses alone.

use std::collections::BTreeMap;

use crate::driver::{Access, Mode};

fn conflict(some: &[Access], others: &[Access]) -> bool {
    some.iter().any(|one| others.iter().any(|other| one.conflicts_with(other)))
}

/// For each launch, the earlier ones that it conflicts with, less those that it follows through another.
pub fn edges(launches: &[&[Access]]) -> Vec<Vec<usize>> {
    let mut ancestors: Vec<Vec<bool>> = Vec::with_capacity(launches.len());
    let mut edges = vec![Vec::new(); launches.len()];
    for (index, accesses) in launches.iter().enumerate() {
        let mut follows = vec![false; index];
        // Latest first, since only a later launch can imply an edge from an earlier one.
        for earlier in (0..index).rev() {
            if !follows[earlier] && conflict(accesses, launches[earlier]) {
                edges[index].push(earlier);
                follows[earlier] = true;
                follows.iter_mut().zip(&ancestors[earlier]).for_each(|(follows, inherited)| *follows |= inherited);
            }
        }
        ancestors.push(follows);
    }
    edges
}

/// A few accesses that conflict with just what `accesses` do, so that a replay has little to compare.
pub fn footprint<'a>(accesses: impl Iterator<Item = &'a Access>) -> Vec<Access> {
    let coarse = |mode| if mode == Mode::Read { Mode::Read } else { Mode::Update };
    let mut merged: Vec<_> = accesses.map(|access| Access { mode: coarse(access.mode), ..access.clone() }).collect();
    merged.sort_by_key(|access| (access.mode == Mode::Read, access.bytes.start));
    merged.dedup_by(|next, kept| {
        let joins = next.mode == kept.mode && next.bytes.start <= kept.bytes.end;
        if joins {
            kept.bytes.end = kept.bytes.end.max(next.bytes.end);
        }
        joins
    });
    merged
}

/// A queue whose work runs in order. A GPU can work on all three at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    Compute,
    Upload,
    Download,
}

pub const LANES: usize = 3;

/// Work that is run again and again in one lane.
struct Job<E> {
    lane: Lane,
    accesses: Vec<Access>,
    /// Marks the end of the latest run, and so of all earlier ones.
    event: E,
    /// The latest run's number, counted from 1 over all jobs.
    run: u64,
}

/// Orders jobs across lanes, with events of type `E`. Only [`Schedule::add`] allocates.
pub struct Schedule<E> {
    jobs: BTreeMap<usize, Job<E>>,
    added: usize,
    runs: u64,
    /// For each lane, the latest run in each other lane that it has waited for.
    followed: [[u64; LANES]; LANES],
}

impl<E> Schedule<E> {
    pub fn new() -> Self {
        Self { jobs: BTreeMap::new(), added: 0, runs: 0, followed: [[0; LANES]; LANES] }
    }

    /// Adds a job and gives its number, which is never used again.
    pub fn add(&mut self, lane: Lane, accesses: Vec<Access>, event: E) -> usize {
        self.added += 1;
        self.jobs.insert(self.added, Job { lane, accesses, event, run: 0 });
        self.added
    }

    /// Removes a job. Its runs must be over, because nothing can wait for them afterwards.
    pub fn remove(&mut self, job: usize) -> Option<E> {
        self.jobs.remove(&job).map(|job| job.event)
    }

    pub fn event(&self, job: usize) -> &E {
        &self.jobs[&job].event
    }

    pub fn conflicts(&self, job: usize, access: &Access) -> bool {
        self.jobs[&job].accesses.iter().any(|own| own.conflicts_with(access))
    }

    /// Runs `job`: `queue` gets its lane, the events that the lane must first wait for, and the event to mark after it.
    /// If that fails, the run does not count.
    pub fn run<F>(
        &mut self,
        job: usize,
        queue: impl FnOnce(Lane, [Option<&E>; LANES], &E) -> Result<(), F>,
    ) -> Result<(), F> {
        let own = &self.jobs[&job];
        let (lane, mut followed, mut waits) = (own.lane, self.followed[own.lane as usize], [None; LANES]);
        for other in self.jobs.values().filter(|other| other.lane != lane) {
            // Waiting for a lane's latest conflicting run covers the runs before it.
            let theirs = other.lane as usize;
            if other.run > followed[theirs] && conflict(&own.accesses, &other.accesses) {
                (followed[theirs], waits[theirs]) = (other.run, Some(&other.event));
            }
        }
        queue(lane, waits, &own.event)?;
        self.followed[lane as usize] = followed;
        self.runs += 1;
        self.jobs.entry(job).and_modify(|job| job.run = self.runs);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use super::*;

    fn read(bytes: Range<u64>) -> Access {
        Access { bytes, mode: Mode::Read }
    }

    fn write(bytes: Range<u64>) -> Access {
        Access { bytes, mode: Mode::Write }
    }

    /// Runs a job, and gives the names of those that it waits for.
    fn run(schedule: &mut Schedule<&'static str>, job: usize) -> Vec<&'static str> {
        let mut names = Vec::new();
        let queued = schedule.run(job, |_, waits, _| {
            names.extend(waits.into_iter().flatten());
            Ok::<(), ()>(())
        });
        queued.unwrap();
        names
    }

    #[test]
    fn a_diamond_has_four_edges() {
        let launches: [&[Access]; 4] =
            [&[write(0..8)], &[read(0..8), write(8..16)], &[read(0..8), write(16..24)], &[read(0..24), write(24..32)]];
        assert_eq!(edges(&launches), [vec![], vec![0], vec![0], vec![2, 1]]);
    }

    #[test]
    fn reused_memory_waits_for_its_readers_and_writers() {
        let launches: [&[Access]; 5] = [&[read(0..4)], &[read(2..8)], &[write(3..4)], &[write(0..4)], &[write(4..5)]];
        assert_eq!(edges(&launches), [vec![], vec![], vec![1, 0], vec![2], vec![1]]);
    }

    #[test]
    fn a_footprint_merges_neighbours_of_one_kind() {
        let accesses = [write(8..16), read(4..30), write(0..8), read(6..7), write(17..20), write(2..3)];
        let update = |bytes| Access { bytes, mode: Mode::Update };
        assert_eq!(footprint(accesses.iter()), [update(0..16), update(17..20), read(4..30)]);
    }

    #[test]
    fn a_download_overlaps_the_replay_into_the_other_buffer() {
        let mut schedule = Schedule::new();
        let upload = schedule.add(Lane::Upload, vec![write(0..8)], "upload");
        let even = schedule.add(Lane::Compute, vec![read(0..8), write(8..16)], "even");
        let odd = schedule.add(Lane::Compute, vec![read(0..8), write(16..24)], "odd");
        let download = schedule.add(Lane::Download, vec![read(8..16)], "download");
        let waits =
            [upload, even, download, odd, even, odd, download, upload].map(|job| run(&mut schedule, job).join(" "));
        assert_eq!(waits, ["", "upload", "even", "", "download", "", "even", "odd"]);
    }

    #[test]
    fn a_lane_waits_for_the_latest_conflict_in_each_other_lane() {
        let mut schedule = Schedule::new();
        let second = schedule.add(Lane::Upload, vec![write(0..4)], "second");
        let first = schedule.add(Lane::Upload, vec![write(4..8)], "first");
        let download = schedule.add(Lane::Download, vec![read(8..16)], "download");
        let replay = schedule.add(Lane::Compute, vec![read(0..8), write(8..16)], "replay");
        for job in [first, second, download] {
            assert!(run(&mut schedule, job).is_empty());
        }
        assert_eq!(schedule.run(replay, |_, _, _| Err("the waits were not queued")), Err("the waits were not queued"));
        assert_eq!(run(&mut schedule, replay), ["second", "download"]);
    }
}
