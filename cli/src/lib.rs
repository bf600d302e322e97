//! The evsharp command line.
