//! Benchmarks of evsharp.
