//! Memory, recordings and transfers, on three streams.

use std::{collections::BTreeMap, ops::Range, sync::Arc};

use evsharp_core::{Error, Result};

use super::{
    api::Outcome,
    context::Context,
    graph::Executable,
    memory::{Allocation, Pinned},
    modules::Modules,
    order::{LANES, Lane, Schedule, footprint},
    stream::{Event, Stream},
};
use crate::driver::{Access, Driver, Launch, Mirror, Mode, Recording};

/// Nothing is freed while work is in flight: `free`, `forget` and `drop` all wait first.
pub struct NvidiaDriver {
    queues: Queues,
    /// By their job's number. A recording of no launches has no graph.
    recordings: BTreeMap<usize, Option<Executable>>,
    /// By their upload job's number.
    mirrors: BTreeMap<usize, Mirrored>,
    /// By their address.
    allocations: BTreeMap<u64, Allocation>,
    /// After the recordings, so that it is dropped after them.
    modules: Arc<Modules>,
    context: Arc<Context>,
}

struct Mirrored {
    host: Pinned,
    device: u64,
    allocation: u64,
    upload: usize,
    download: usize,
}

struct Queues {
    streams: [Stream; LANES],
    schedule: Schedule<Event>,
}

impl Queues {
    /// Queues a job's `work` behind all that conflicts with it.
    fn submit(&mut self, job: usize, work: impl FnOnce(&Stream) -> Outcome) -> Result<()> {
        Ok(self.schedule.run(job, |lane, waits, event| {
            let stream = &self.streams[lane as usize];
            waits.into_iter().flatten().try_for_each(|earlier| stream.follow(earlier))?;
            // Without its event, nothing could wait for the work later.
            work(stream).and_then(|()| stream.mark(event)).or_else(|failure| stream.wait().and(Err(failure)))
        })?)
    }

    fn remove(&mut self, job: usize) -> Outcome {
        self.schedule.remove(job).map_or(Ok(()), Event::release)
    }

    /// Waits for every stream, even if one has failed.
    fn drain(&self) -> Outcome {
        self.streams.each_ref().map(Stream::wait).into_iter().collect()
    }
}

impl NvidiaDriver {
    pub fn new(context: &Arc<Context>, modules: &Arc<Modules>) -> Result<Self> {
        let streams = [Stream::create(context)?, Stream::create(context)?, Stream::create(context)?];
        Ok(Self {
            queues: Queues { streams, schedule: Schedule::new() },
            recordings: BTreeMap::new(),
            mirrors: BTreeMap::new(),
            allocations: BTreeMap::new(),
            modules: modules.clone(),
            context: context.clone(),
        })
    }

    fn release_recording(&mut self, job: usize) -> Outcome {
        let executable = self.recordings.remove(&job).flatten();
        executable.map_or(Ok(()), Executable::release).and(self.queues.remove(job))
    }

    fn release_mirror(&mut self, job: usize) -> Outcome {
        let Some(Mirrored { host, upload, download, .. }) = self.mirrors.remove(&job) else { return Ok(()) };
        host.release().and(self.queues.remove(upload)).and(self.queues.remove(download))
    }
}

/// A mirror that holds at least `bytes` bytes.
fn holding(mirrors: &BTreeMap<usize, Mirrored>, mirror: Mirror, bytes: usize) -> Result<&Mirrored> {
    let mirrored = mirrors.get(&mirror.0).ok_or(Error::Handle("mirror"))?;
    match mirrored.host.len() {
        length if length < bytes => Err(Error::Unsupported(format!("copying {bytes} bytes of a mirror of {length}"))),
        _ => Ok(mirrored),
    }
}

impl Driver for NvidiaDriver {
    fn allocate(&mut self, bytes: usize, contents: &[u8]) -> Result<u64> {
        if contents.len() > bytes {
            return Err(Error::Unsupported(format!("putting {} bytes in an allocation of {bytes}", contents.len())));
        }
        let allocation = Allocation::new(&self.context, bytes)?;
        allocation.fill(contents, &self.queues.streams[Lane::Upload as usize])?;
        let address = allocation.addresses().start;
        self.allocations.insert(address, allocation);
        Ok(address)
    }

    fn free(&mut self, address: u64) -> Result<()> {
        let bytes = self.allocations.get(&address).ok_or(Error::Handle("allocation"))?.addresses();
        self.queues.drain()?;

        let all = Access { bytes, mode: Mode::Write };
        let recordings: Vec<_> =
            self.recordings.keys().copied().filter(|&job| self.queues.schedule.conflicts(job, &all)).collect();
        recordings.into_iter().try_for_each(|job| self.release_recording(job))?;
        let mirrors: Vec<_> =
            self.mirrors.values().filter(|mirror| mirror.allocation == address).map(|mirror| mirror.upload).collect();
        mirrors.into_iter().try_for_each(|job| self.release_mirror(job))?;
        Ok(self.allocations.remove(&address).map_or(Ok(()), Allocation::release)?)
    }

    fn record(&mut self, launches: &[Launch]) -> Result<Recording> {
        let event = Event::create(&self.context)?;
        let mut executable = None;
        if !launches.is_empty() {
            let graph = executable.insert(Executable::build(&self.context, &self.modules, launches)?);
            graph.upload(&self.queues.streams[Lane::Compute as usize])?;
        }
        let accesses = footprint(launches.iter().flat_map(|launch| &launch.accesses));
        let job = self.queues.schedule.add(Lane::Compute, accesses, event);
        self.recordings.insert(job, executable);
        Ok(Recording(job))
    }

    fn forget(&mut self, recording: Recording) -> Result<()> {
        if self.recordings.contains_key(&recording.0) {
            // Its event goes with it, so later transfers could not wait for a replay in flight.
            self.queues.schedule.event(recording.0).wait()?;
            self.release_recording(recording.0)?;
        }
        Ok(())
    }

    fn replay(&mut self, recording: Recording) -> Result<()> {
        let Some(executable) = self.recordings.get(&recording.0).ok_or(Error::Handle("recording"))? else {
            return Ok(());
        };
        // SAFETY: `self` holds the modules. The kernels keep to their accesses, and freeing that memory waits for them
        // and drops the recording.
        self.queues.submit(recording.0, |stream| unsafe { executable.launch(stream) })
    }

    fn mirror(&mut self, device: Range<u64>) -> Result<Mirror> {
        let allocation = match self.allocations.range(..=device.start).next_back() {
            Some((&address, allocation)) if (device.start..=allocation.addresses().end).contains(&device.end) => {
                address
            }
            _ => return Err(Error::Handle("allocation")),
        };
        let host = Pinned::zeroed(&self.context, (device.end - device.start) as usize)?;
        let (uploaded, downloaded) = (Event::create(&self.context)?, Event::create(&self.context)?);
        // These two conflict on the device, which also keeps them apart in the pinned memory.
        let access = |mode| vec![Access { bytes: device.clone(), mode }];
        let upload = self.queues.schedule.add(Lane::Upload, access(Mode::Write), uploaded);
        let download = self.queues.schedule.add(Lane::Download, access(Mode::Read), downloaded);
        self.mirrors.insert(upload, Mirrored { host, device: device.start, allocation, upload, download });
        Ok(Mirror(upload))
    }

    fn host(&mut self, mirror: Mirror) -> Result<&mut [u8]> {
        let mirrored = self.mirrors.get_mut(&mirror.0).ok_or(Error::Handle("mirror"))?;
        self.queues.schedule.event(mirrored.upload).wait()?;
        self.queues.schedule.event(mirrored.download).wait()?;
        // SAFETY: its transfers are over, and no other can start while `self` is borrowed.
        Ok(unsafe { mirrored.host.contents() })
    }

    fn upload(&mut self, mirror: Mirror, bytes: usize) -> Result<()> {
        let Mirrored { host, device, upload, .. } = holding(&self.mirrors, mirror, bytes)?;
        if bytes == 0 {
            return Ok(());
        }
        self.queues.submit(*upload, |stream| {
            // SAFETY: both sides hold `bytes` bytes, and are only handed out or freed after a wait for this copy.
            stream.enter(|api, stream| unsafe { api.cuMemcpyHtoDAsync_v2(*device, host.pointer(), bytes, stream) })
        })
    }

    fn download(&mut self, mirror: Mirror, bytes: usize) -> Result<()> {
        let Mirrored { host, device, download, .. } = holding(&self.mirrors, mirror, bytes)?;
        if bytes == 0 {
            return Ok(());
        }
        self.queues.submit(*download, |stream| {
            // SAFETY: as in `upload`.
            stream.enter(|api, stream| unsafe { api.cuMemcpyDtoHAsync_v2(host.pointer(), *device, bytes, stream) })
        })
    }

    fn finish(&mut self) -> Result<()> {
        Ok(self.queues.drain()?)
    }
}

impl Drop for NvidiaDriver {
    fn drop(&mut self) {
        let _ = self.queues.drain();
    }
}
