//! Recordings, datasets, checkpoints and images for evsharp.
