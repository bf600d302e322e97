//! PyTorch checkpoints.
/// Reads a checkpoint.
pub fn read_checkpoint(path: impl AsRef<std::path::Path>) -> crate::Result<evsharp_core::Parameters> {
    Err(crate::Error::new(path.as_ref(), "checkpoints cannot be read yet"))
}
