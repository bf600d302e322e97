//! Prints `kernels/interface.cuh`, for `build-ptx`.

fn main() {
    print!("{}", evsharp_cuda::header());
}
