//! References, a property-test harness and golden cases for evsharp's kernels.
