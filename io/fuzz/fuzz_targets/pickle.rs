#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| evsharp_io_fuzz::pickles(bytes));
