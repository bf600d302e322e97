#![no_main]

/// Without one of these, and zeros at its end, a file would be read as text.
const FIRST_LINES: [&str; 4] = ["% evt 2.0\n", "% evt 2.1\n", "% evt 3.0\n", "% Version 2\n"];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let line = FIRST_LINES[usize::from(bytes.last().copied().unwrap_or(0)) % FIRST_LINES.len()];
    evsharp_io_fuzz::events(b"", &[line.as_bytes(), bytes, &[0; 8]].concat());
});
