//! The header: the compression, the place of the data table, and the streams in XML.

use evsharp_core::Size;
use roxmltree::{Document, Node};

use super::flatbuffer::Table;
use crate::{
    error::Parsed,
    formats::packets::{PacketFile, choice::Named, codec::Codec},
    limits,
};

pub(super) const MAGIC: &[u8] = b"#!AER-DAT4.0\r\n";

const COMPRESSION: usize = 0;
const DATA_TABLE_POSITION: usize = 1;
const INFO_NODE: usize = 2;

pub(super) struct Header {
    pub(super) codec: Option<Codec>,
    /// The name of the compression.
    pub(super) compression: &'static str,
    pub(super) first_packet: u64,
    /// Where the packets end. It is written last, so a crash leaves no place within the file.
    pub(super) data_table: u64,
    /// In the order of their numbers.
    pub(super) streams: Vec<StreamInfo>,
}

pub(super) struct StreamInfo {
    pub(super) id: u32,
    /// The FlatBuffer identifier of its packets.
    pub(super) kind: String,
    pub(super) named: Named,
    pub(super) size: Option<Size>,
}

impl Header {
    pub(super) fn read(file: &mut PacketFile) -> Parsed<Self> {
        let start = MAGIC.len() as u64;
        let length = 4 + u64::from(file.u32_at(start)?);
        if length > limits::HEADER_BYTES as u64 {
            return Err(format!("it takes {length} bytes, and the limit is {}", limits::HEADER_BYTES));
        }
        let table = Table::root(file.bytes(start, length)?, "IOHE")?;
        let (codec, compression) = match i32::from_le_bytes(table.scalar(COMPRESSION)?) {
            0 => (None, "uncompressed"),
            1 | 2 => (Some(Codec::Lz4), "LZ4"),
            3 | 4 => (Some(Codec::Zstd), "Zstd"),
            other => return Err(format!("compression {other} is unknown")),
        };
        let data_table = u64::from_le_bytes(table.scalar(DATA_TABLE_POSITION)?);
        let streams = streams(&String::from_utf8_lossy(table.vector::<1>(INFO_NODE)?.as_flattened()))?;
        Ok(Self { codec, compression, first_packet: start + length, data_table, streams })
    }
}

fn streams(xml: &str) -> Parsed<Vec<StreamInfo>> {
    let document = Document::parse(xml).map_err(|cause| format!("its XML is damaged: {cause}"))?;
    let list = child(document.root_element(), "name", "outInfo").ok_or("it lists no streams")?;
    let mut streams =
        list.children().filter(|node| node.has_tag_name("node")).map(stream).collect::<Parsed<Vec<_>>>()?;
    streams.sort_by_key(|stream| stream.id);
    Ok(streams)
}

fn stream(node: Node) -> Parsed<StreamInfo> {
    let id = node.attribute("name").and_then(|name| name.parse().ok()).ok_or("one of its streams has no number")?;
    let own = |key| value(node, key).unwrap_or_default();
    let info = |key| value(child(node, "name", "info")?, key);
    let side = |key| info(key).and_then(|text| text.parse().ok()).filter(|&side| side > 0);
    let size = side("sizeX").zip(side("sizeY")).map(|(width, height)| limits::sensor(width, height)).transpose()?;
    let camera = format!("{}/", info("source").unwrap_or("camera"));
    let name = format!("{camera}{}/{}", own("originalModuleName"), own("originalOutputName")).replace("//", "/");
    Ok(StreamInfo { id, kind: own("typeIdentifier").into(), named: Named { name, camera }, size })
}

fn child<'a, 'xml>(node: Node<'a, 'xml>, attribute: &str, wanted: &str) -> Option<Node<'a, 'xml>> {
    node.children().find(|child| child.attribute(attribute) == Some(wanted))
}

fn value<'a>(node: Node<'a, '_>, key: &str) -> Option<&'a str> {
    child(node, "key", key)?.text().map(str::trim)
}
