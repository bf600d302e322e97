//! Blosc 1, which cuts a chunk into blocks, and shuffles and compresses each.

use hdf5_reader::filters::deflate;
use ruzstd::decoding::FrameDecoder;

use super::{lz, shuffle, unzstd};
use crate::error::Parsed;

const HEADER_BYTES: usize = 16;
const BYTE_SHUFFLE: u8 = 1;
const STORED: u8 = 2;
const BIT_SHUFFLE: u8 = 4;
const UNSPLIT: u8 = 16;

const SHORT: &str = "its data ends early";

pub(super) fn unpack(packed: &[u8], limit: usize, zstd: &mut FrameDecoder) -> Parsed<Vec<u8>> {
    let word = |at: usize| {
        packed.get(at..).and_then(<[u8]>::first_chunk).map(|&bytes| u32::from_le_bytes(bytes) as usize).ok_or(SHORT)
    };
    let &[version, _, flags, width] = packed.first_chunk().ok_or(SHORT)?;
    let (width, length, block_bytes) = (usize::from(width), word(4)?, word(8)?);
    if !(1..=2).contains(&version) || width == 0 || block_bytes == 0 || length > limit {
        return Err("its header is damaged".into());
    }
    if flags & STORED != 0 {
        return Ok(packed.get(HEADER_BYTES..HEADER_BYTES + length).ok_or(SHORT)?.to_vec());
    }
    let (mut out, mut shuffled) = (vec![0; length], vec![0; block_bytes.min(length)]);
    for (index, block) in out.chunks_mut(block_bytes).enumerate() {
        let shuffled = &mut shuffled[..block.len()];
        // A whole block of many narrow elements has a stream for each of their bytes.
        let is_split = flags & UNSPLIT == 0 && block.len() == block_bytes && width <= 16 && block_bytes / width >= 128;
        let mut at = word(HEADER_BYTES + 4 * index)?;
        for part in shuffled.chunks_mut(if is_split { block_bytes / width } else { block_bytes }) {
            let stream_bytes = word(at)?;
            let stream = packed[at + 4..].get(..stream_bytes).ok_or(SHORT)?;
            if stream.len() == part.len() {
                part.copy_from_slice(stream);
            } else if decompress(flags >> 5, stream, part, zstd)? != part.len() {
                return Err(format!("block {index} has the wrong length"));
            }
            at += 4 + stream_bytes;
        }
        match flags & (BYTE_SHUFFLE | BIT_SHUFFLE) {
            0 => block.copy_from_slice(shuffled),
            BIT_SHUFFLE => shuffle::restore_bits(shuffled, width, block),
            _ => shuffle::restore_bytes(shuffled, width, block),
        }
    }
    Ok(out)
}

/// Gives the number of bytes written.
fn decompress(codec: u8, stream: &[u8], out: &mut [u8], zstd: &mut FrameDecoder) -> Parsed<usize> {
    match codec {
        0 => lz::unpack(lz::Dialect::BloscLz, stream, out).ok_or("its BloscLZ data is damaged".into()),
        1 => {
            lz4_flex::block::decompress_into(stream, out).map_err(|cause| format!("its LZ4 data is damaged ({cause})"))
        }
        3 => {
            let bytes = deflate::decompress_with_limit(stream, out.len()).map_err(|cause| cause.to_string())?;
            out.iter_mut().zip(&bytes).for_each(|(byte, value)| *byte = *value);
            Ok(bytes.len())
        }
        4 => unzstd(zstd, stream, out),
        _ => Err(format!("compressor {codec} is not supported, only BloscLZ, LZ4, zlib and Zstandard")),
    }
}
