//! A device that notes what the back end asks of the interpreter, and that can alter its launches.

use std::{
    ops::Range,
    sync::{Arc, Mutex},
};

use evsharp_core::Result;
use evsharp_cuda::driver::{Device, Driver, Gpu, Launch, Mirror, Recording};
use evsharp_verify::interpreter::Interpreter;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Asked {
    Allocate,
    Record,
    Replay,
    Wait,
    Upload(usize),
    Download(usize),
}

#[derive(Clone)]
pub struct Spy {
    interpreter: Interpreter,
    alter: Arc<dyn Fn(&mut Launch) + Send + Sync>,
    asked: Arc<Mutex<Vec<Asked>>>,
}

impl Spy {
    pub fn new(alter: impl Fn(&mut Launch) + Send + Sync + 'static) -> Arc<Self> {
        Arc::new(Self { interpreter: Interpreter::ampere(), alter: Arc::new(alter), asked: Arc::default() })
    }

    /// What has been asked since the last call.
    pub fn take(&self) -> Vec<Asked> {
        std::mem::take(&mut self.asked.lock().unwrap())
    }
}

impl Device for Spy {
    fn gpu(&self) -> &Gpu {
        self.interpreter.gpu()
    }

    fn open(&self) -> Result<Box<dyn Driver>> {
        Ok(Box::new(Watched { spy: self.clone(), inner: self.interpreter.open()? }))
    }
}

struct Watched {
    spy: Spy,
    inner: Box<dyn Driver>,
}

impl Watched {
    fn note(&mut self, asked: Asked) -> &mut dyn Driver {
        self.spy.asked.lock().unwrap().push(asked);
        &mut *self.inner
    }
}

impl Driver for Watched {
    fn allocate(&mut self, bytes: usize, contents: &[u8]) -> Result<u64> {
        self.note(Asked::Allocate).allocate(bytes, contents)
    }

    fn free(&mut self, address: u64) -> Result<()> {
        self.note(Asked::Wait).free(address)
    }

    fn record(&mut self, launches: &[Launch]) -> Result<Recording> {
        let mut launches = launches.to_vec();
        launches.iter_mut().for_each(&*self.spy.alter);
        self.note(Asked::Record).record(&launches)
    }

    fn forget(&mut self, recording: Recording) -> Result<()> {
        self.note(Asked::Wait).forget(recording)
    }

    fn replay(&mut self, recording: Recording) -> Result<()> {
        self.note(Asked::Replay).replay(recording)
    }

    fn mirror(&mut self, device: Range<u64>) -> Result<Mirror> {
        self.note(Asked::Allocate).mirror(device)
    }

    fn host(&mut self, mirror: Mirror) -> Result<&mut [u8]> {
        self.note(Asked::Wait).host(mirror)
    }

    fn upload(&mut self, mirror: Mirror, bytes: usize) -> Result<()> {
        self.note(Asked::Upload(bytes)).upload(mirror, bytes)
    }

    fn download(&mut self, mirror: Mirror, bytes: usize) -> Result<()> {
        self.note(Asked::Download(bytes)).download(mirror, bytes)
    }

    fn finish(&mut self) -> Result<()> {
        self.note(Asked::Wait).finish()
    }
}
