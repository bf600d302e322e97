//! Metrics and simulated scenes for evsharp.
