//! The PTX interpreter: what it computes, what it detects and what it counts.

mod assembler;
mod async_copies;
mod bench;
mod bounds;
mod counters;
mod divergence;
mod driver;
mod fragments;
mod hardware;
mod instructions;
mod races;
mod refusals;
mod twins;
