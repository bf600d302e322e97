//! The compression of a packet.

use std::io::{self, Read};

use ruzstd::decoding::{FrameDecoder, StreamingDecoder};

use crate::{error::Parsed, limits::PACKET_BYTES};

/// LZ4 is its frame format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Codec {
    Lz4,
    Zstd,
    Bzip2,
}

/// Keeps its memory from one packet to the next.
#[derive(Default)]
pub(crate) struct Unpacker {
    /// The latest packet. After a failure, as much of it as came out.
    pub(crate) bytes: Vec<u8>,
    zstd: Box<FrameDecoder>,
}

impl Unpacker {
    pub(crate) fn unpack(&mut self, codec: Codec, packed: &[u8]) -> Parsed<&[u8]> {
        self.bytes.clear();
        let mut drain = |source: &mut dyn Read| source.take(PACKET_BYTES as u64 + 1).read_to_end(&mut self.bytes);
        let count = match codec {
            Codec::Lz4 => drain(&mut lz4_flex::frame::FrameDecoder::new(packed)),
            Codec::Bzip2 => drain(&mut bzip2::bufread::BzDecoder::new(packed)),
            Codec::Zstd => StreamingDecoder::new_with_decoder(packed, &mut *self.zstd)
                .map_err(io::Error::other)
                .and_then(|mut source| drain(&mut source)),
        };
        match count.map_err(|cause| format!("it cannot be unpacked: {cause}"))? {
            ..=PACKET_BYTES => Ok(&self.bytes),
            _ => Err(format!("it unpacks to more than the limit of {PACKET_BYTES} bytes")),
        }
    }
}
