//! Launches and transfers of single words.

use evsharp_core::Result;
use evsharp_cuda::driver::{Access, Driver, Launch, Mirror, Mode};

static PTX: &str = include_str!("kernels.ptx");

/// `*to = *from + amount`
pub fn add(to: u64, from: u64, amount: u32) -> Launch {
    Launch {
        ptx: PTX,
        kernel: "add".into(),
        grid: [1; 3],
        block: [1; 3],
        shared_bytes: 0,
        arguments: [to, from, amount.into()].map(u64::to_le_bytes).concat(),
        accesses: vec![
            Access { bytes: from..from + 4, mode: Mode::Read },
            Access { bytes: to..to + 4, mode: Mode::Write },
        ],
    }
}

/// The addresses of the words of a new allocation.
pub fn words<const N: usize>(driver: &mut dyn Driver, values: [u32; N]) -> Result<[u64; N]> {
    let address = driver.allocate(4 * N, bytemuck::cast_slice(&values))?;
    Ok(std::array::from_fn(|index| address + 4 * index as u64))
}

pub fn mirror(driver: &mut dyn Driver, word: u64) -> Result<Mirror> {
    driver.mirror(word..word + 4)
}

pub fn run(driver: &mut dyn Driver, launches: &[Launch]) -> Result<()> {
    let recording = driver.record(launches)?;
    driver.replay(recording)
}

pub fn send(driver: &mut dyn Driver, mirror: Mirror, value: u32) -> Result<()> {
    driver.host(mirror)?.copy_from_slice(&value.to_le_bytes());
    driver.upload(mirror, 4)
}

/// What a mirror holds.
pub fn held(driver: &mut dyn Driver, mirror: Mirror) -> Result<u32> {
    Ok(*bytemuck::from_bytes(driver.host(mirror)?))
}

/// What the device holds.
pub fn fetch(driver: &mut dyn Driver, word: u64) -> Result<u32> {
    let mirror = mirror(driver, word)?;
    driver.download(mirror, 4)?;
    held(driver, mirror)
}
