#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| evsharp_io_fuzz::events(b"\x89HDF\r\n\x1a\n", bytes));
