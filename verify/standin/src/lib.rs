//! A stand-in for NVIDIA's driver library. It has the entry points that `evsharp_cuda::Nvidia` calls, and runs kernels
//! on the PTX interpreter. To use it, link to it as `libcuda.so.1` from a folder on `LD_LIBRARY_PATH`.
//!
//! It follows the driver's documentation, and has not been compared with a real driver. Work runs as late and as far
//! out of order as CUDA allows, so that a missing wait gives wrong data. Misuse ends the process, since an error code
//! could be dropped: a wrong context or handle, memory that is freed in use, or an object that outlives the context.
//!
//! | `EVSHARP_STANDIN_` | default | meaning |
//! |---|---|---|
//! | `GPUS` | 1 | the number of GPUs, which share everything |
//! | `VERSION` | 12000 | the driver's CUDA version |
//! | `CAPABILITY` | 86 | the compute capability |
//! | `MEMORY`, `PINNED` | no limit | the bytes of device and of pinned memory |
//! | `FAIL` | none | an entry point's name, or a call's number from 1: what fails |
//! | `CODE` | 999 | the error that it fails with |

mod call;
mod device;
mod graph;
mod memory;
mod module;
mod stream;
mod timeline;
