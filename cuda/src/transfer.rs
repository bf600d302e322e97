//! Moves tensors across the bus at the caller's depth. The device converts them.

use std::{collections::BTreeMap, ops::Range};

use evsharp_core::{Error, Graph, Result, Role, Samples, SamplesMut, Tensor};

use crate::{
    call::Call,
    driver::{Driver, Launch, Mirror, Mode, Recording},
    interface::{ClearArguments, TRANSFER_TURNS, TransferArguments},
    memory::{Blueprint, Memory, Place},
    ptx,
};

/// The bytes in a sample, by the index of its depth.
const DEPTHS: [usize; 3] = [1, 2, 4];

/// A download starts with a word that is set if a value is not finite. The rest keeps the samples aligned.
const HEADER_BYTES: usize = 128;

/// Zeroes whole words.
pub fn clear(memory: &Memory, bytes: Range<u64>) -> Launch {
    let count = (bytes.end - bytes.start) / 4;
    let mut call = Call::new(memory, ptx::TRANSFER, "clear_words").threads(count as usize);
    let words = call.access(bytes, Mode::Write);
    call.launch(ClearArguments { words, count })
}

/// Copies whole words. An import of f32 leaves their bits alone.
pub fn copy(memory: &Memory, from: u64, to: Range<u64>) -> Launch {
    let (bytes, depth) = (to.end - to.start, size_of::<f32>() as u64);
    let count = bytes / depth;
    let mut call =
        Call::new(memory, ptx::TRANSFER, "import_samples").threads((count as usize).div_ceil(TRANSFER_TURNS));
    let (samples, floats) = (call.access(from..from + bytes, Mode::Read), call.access(to, Mode::Write));
    call.launch(TransferArguments { floats, samples, count, depth, not_finite: 0 })
}

/// Room for the largest tensor that goes each way.
pub struct Staging {
    inward: Place,
    outward: Place,
}

impl Staging {
    pub fn new(graph: &Graph, blueprint: &mut Blueprint) -> Result<Self> {
        let largest = |wanted: fn(Role) -> bool| {
            let tensors = graph.tensors().filter(|&tensor| wanted(graph.role(tensor)));
            size_of::<f32>() * tensors.map(|tensor| graph.shape(tensor).elements()).max().unwrap_or(1)
        };
        Ok(Self {
            inward: blueprint.reserve(largest(is_writable))?,
            outward: blueprint.reserve(HEADER_BYTES + largest(|role| role != Role::Internal))?,
        })
    }
}

fn is_writable(role: Role) -> bool {
    matches!(role, Role::Input | Role::State)
}

pub struct Transfers {
    inward: Mirror,
    outward: Mirror,
    /// By tensor and depth.
    imports: BTreeMap<(Tensor, usize), Recording>,
    exports: BTreeMap<(Tensor, usize), Recording>,
}

impl Transfers {
    pub fn new(staging: &Staging, memory: &Memory, driver: &mut dyn Driver) -> Result<Self> {
        let (graph, inward, outward) = (&memory.layout.graph, memory.at(&staging.inward), memory.at(&staging.outward));
        let header = outward.start..outward.start + HEADER_BYTES as u64;
        let (mut imports, mut exports) = (BTreeMap::new(), BTreeMap::new());
        for tensor in graph.tensors().filter(|&tensor| graph.role(tensor) != Role::Internal) {
            for depth in DEPTHS {
                let count = graph.shape(tensor).elements();
                let sizes = TransferArguments { count: count as u64, depth: depth as u64, ..Default::default() };
                let call = |kernel| Call::new(memory, ptx::TRANSFER, kernel).threads(count.div_ceil(TRANSFER_TURNS));
                let samples_from = |start: u64| start..start + (count * depth) as u64;

                let mut export = call("export_samples");
                let (floats, not_finite) = (export.input(tensor).data, export.access(header.clone(), Mode::Update));
                let samples = export.access(samples_from(header.end), Mode::Write);
                let export = export.launch(TransferArguments { floats, samples, not_finite, ..sizes });
                exports.insert((tensor, depth), driver.record(&[clear(memory, header.clone()), export])?);

                if is_writable(graph.role(tensor)) {
                    let mut import = call("import_samples");
                    let (floats, samples) =
                        (import.output(tensor).data, import.access(samples_from(inward.start), Mode::Read));
                    imports.insert(
                        (tensor, depth),
                        driver.record(&[import.launch(TransferArguments { floats, samples, ..sizes })])?,
                    );
                }
            }
        }
        Ok(Self { inward: driver.mirror(inward)?, outward: driver.mirror(outward)?, imports, exports })
    }

    pub fn write(&self, driver: &mut dyn Driver, tensor: Tensor, values: Samples<'_>) -> Result<()> {
        let bytes: &[u8] = match values {
            Samples::U8(values) => values,
            Samples::U16(values) => bytemuck::cast_slice(values),
            Samples::F32(values) => bytemuck::cast_slice(values),
        };
        driver.host(self.inward)?[..bytes.len()].copy_from_slice(bytes);
        driver.upload(self.inward, bytes.len())?;
        driver.replay(self.imports[&(tensor, bytes.len() / values.count())])
    }

    /// `meanwhile` is started before the wait for the values.
    pub fn read(
        &self,
        driver: &mut dyn Driver,
        tensor: Tensor,
        values: SamplesMut<'_>,
        meanwhile: Option<Recording>,
    ) -> Result<()> {
        let count = values.count();
        let bytes: &mut [u8] = match values {
            SamplesMut::U8(values) => values,
            SamplesMut::U16(values) => bytemuck::cast_slice_mut(values),
            SamplesMut::F32(values) => bytemuck::cast_slice_mut(values),
        };
        driver.replay(self.exports[&(tensor, bytes.len() / count)])?;
        driver.download(self.outward, HEADER_BYTES + bytes.len())?;
        if let Some(recording) = meanwhile {
            driver.replay(recording)?;
        }
        let (header, samples) = driver.host(self.outward)?.split_at(HEADER_BYTES);
        if header[..4] != [0; 4] {
            return Err(Error::NotFinite);
        }
        bytes.copy_from_slice(&samples[..bytes.len()]);
        Ok(())
    }
}
