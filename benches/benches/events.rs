//! Events on one core: EVT3 against the `evt3` crate, text, and EDI.
//!
//! The input is a seeded stream, and for EVT3 also the RAW file that `EVSHARP_EVT3` names. Both decoders give batches
//! into memory that they use again, which is the crate's fastest way, and both of its layouts are timed.

use std::{
    env,
    fs::{self, File},
    hint::black_box,
    io::{BufRead, BufReader, Write},
    path::Path,
};

use criterion::{Criterion, Throughput};
use evsharp::{Colour, Config, Deblurrer, Device, Event, Method, Size, Span};
use evsharp_io::{
    Info, ReadOptions,
    stream::{Batch, Bookmark, Stream},
};
use evt3::{CdEvent, ColumnarEventSink, Evt3Decoder};

const WORDS: usize = 1 << 23;

/// The mix of a busy 1280x720 recording: 64% single events, 19% rows, 14% vectors and their bases, and 3% times.
fn synthetic() -> Vec<u8> {
    let mut seed = 1_u64;
    let mut below = |limit: u16| {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        ((seed >> 33) % u64::from(limit)) as u16
    };
    let (mut words, mut t) = (Vec::new(), 0_u32);
    while words.len() < WORDS {
        if t % 16 == 0 {
            words.push(0x8000 | (t >> 12) as u16 & 0xfff);
        }
        words.push(0x6000 | t as u16 & 0xfff);
        for _ in 0..4 + below(6) {
            words.push(below(720));
            for _ in 0..1 + below(6) {
                if below(20) > 0 {
                    words.push(0x2000 | below(2) << 11 | below(1280));
                    continue;
                }
                let mask = (0..2 + below(8) / 7).fold(0_u32, |mask, _| mask | 1 << below(32));
                words.push(0x3000 | below(2) << 11 | (below(40) * 32));
                words.extend(
                    [0x4000 | mask & 0xfff, 0x4000 | mask >> 12 & 0xfff, 0x5000 | mask >> 24].map(|word| word as u16),
                );
            }
        }
        t += 1;
    }
    let header = b"% format EVT3;height=720;width=1280\n% end\n";
    header.iter().copied().chain(words.into_iter().flat_map(u16::to_le_bytes)).collect()
}

fn ours(path: &Path, mut take: impl FnMut(&[Event])) {
    let mut stream = Stream::open(path, &ReadOptions::default()).unwrap();
    let (mut batch, mut next) = (Batch::default(), Some(Bookmark::default()));
    while let Some(place) = next {
        next = stream.read(place, &mut batch).unwrap();
        take(&batch.events);
    }
}

/// Gives what follows the header, in pieces whose events stay in cache.
fn pieces(path: &Path, mut take: impl FnMut(&[u8])) {
    let mut file = BufReader::with_capacity(1 << 16, File::open(path).unwrap());
    let mut line = Vec::new();
    while line != b"% end\n" && file.fill_buf().unwrap().starts_with(b"% ") {
        line.clear();
        file.read_until(b'\n', &mut line).unwrap();
    }
    while let bytes @ [_, ..] = file.fill_buf().unwrap() {
        let length = bytes.len();
        take(bytes);
        file.consume(length);
    }
}

fn their_rows(path: &Path, mut take: impl FnMut(&[CdEvent])) {
    let (mut decoder, mut events, mut triggers) = (Evt3Decoder::new(), Vec::new(), Vec::new());
    pieces(path, |bytes| {
        events.clear();
        triggers.clear();
        decoder.decode_bytes(bytes, &mut events, &mut triggers).unwrap();
        take(&events);
    });
}

fn their_columns(path: &Path) {
    let (mut decoder, mut sink) = (Evt3Decoder::new(), ColumnarEventSink::default());
    pieces(path, |bytes| {
        sink.clear();
        decoder.decode_bytes_into(bytes, &mut sink);
        black_box(&sink);
    });
}

/// The number of events, which must be the same ones from both.
fn agreed_count(path: &Path) -> usize {
    let mut all = Vec::new();
    ours(path, |events| all.extend_from_slice(events));
    let mut rest = all.iter().copied();
    their_rows(path, |events| {
        for &CdEvent { x, y, polarity, timestamp } in events {
            assert_eq!(rest.next(), Some(Event { t: timestamp as i64, x, y, brighter: polarity == 1 }));
        }
    });
    assert_eq!(rest.next(), None);
    all.len()
}

fn compare(criterion: &mut Criterion, name: &str, path: &Path) {
    let mut group = criterion.benchmark_group(format!("evt3/{name}"));
    group.sample_size(20).throughput(Throughput::Elements(agreed_count(path) as u64));
    group.bench_function("evsharp", |bencher| bencher.iter(|| ours(path, |events| _ = black_box(events))));
    group.bench_function("crate, rows", |bencher| bencher.iter(|| their_rows(path, |events| _ = black_box(events))));
    group.bench_function("crate, columns", |bencher| bencher.iter(|| their_columns(path)));
    group.finish();
}

/// The whole survey of a table, as `evsharp info` makes it.
fn text(criterion: &mut Criterion, events: &[Event]) {
    let mut group = criterion.benchmark_group("text");
    group.sample_size(10).throughput(Throughput::Elements(events.len() as u64));
    for (name, is_epoch) in [("microseconds", false), ("seconds since 1970", true)] {
        let (mut table, file) = (Vec::new(), tempfile::NamedTempFile::new().unwrap());
        for &Event { t, x, y, brighter } in events {
            match is_epoch {
                true => writeln!(table, "1615007563.{t:06} {x} {y} {}", 2 * i8::from(brighter) - 1),
                false => writeln!(table, "{t},{x},{y},{}", u8::from(brighter)),
            }
            .unwrap();
        }
        fs::write(&file, table).unwrap();
        group.bench_function(name, |bencher| bencher.iter(|| Info::read(&file, &ReadOptions::default()).unwrap()));
    }
}

/// From raw events and an 8-bit grey frame to one sharp frame.
fn edi(criterion: &mut Criterion, events: &[Event]) {
    let mut group = criterion.benchmark_group("edi");
    for (size, count) in
        [(Size::new(346, 260), 100_000), (Size::new(1280, 720), 600_000), (Size::new(1280, 720), 4_000_000)]
    {
        let on_sensor =
            |&event: &Event| Event { x: event.x % size.width as u16, y: event.y % size.height as u16, ..event };
        let events = Vec::from_iter(events[..count].iter().map(on_sensor));
        let exposure = Span::new(0, events[count - 1].t + 1);
        let config = Config::new(size, size).colour(Colour::Grey).device(Device::Cpu).threads(1);
        let mut deblurrer = Deblurrer::new(Method::Edi { threshold: 0.25 }, config).unwrap();
        let (frame, mut sharp) = (vec![100_u8; size.area()], vec![0_u8; size.area()]);
        group.sample_size(20).throughput(Throughput::Elements(count as u64));
        group.bench_function(format!("{size}, {count} events"), |bencher| {
            bencher.iter(|| {
                deblurrer.expose(&frame, exposure, &events)?.render(Span::at(exposure.time_at(0.5)), &mut sharp)
            })
        });
    }
}

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, synthetic()).unwrap();
    compare(&mut criterion, "synthetic", file.path());
    if let Some(path) = env::var_os("EVSHARP_EVT3") {
        compare(&mut criterion, "file", path.as_ref());
    }
    let mut events = Vec::new();
    ours(file.path(), |batch| events.extend_from_slice(batch));
    text(&mut criterion, &events);
    edi(&mut criterion, &events);
    criterion.final_summary();
}
