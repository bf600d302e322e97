//! The PTX interpreter: what it computes, what it detects and what it counts.

mod async_copies;
mod bench;
mod bounds;
mod divergence;
mod races;
