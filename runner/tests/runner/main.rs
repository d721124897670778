//! The runner's tests, on real model folders and through the real binary.

mod answers;
mod bench;
mod confinement;
mod fingerprint;
mod inspection;
mod kernels;
mod licences;
mod parity;
mod products;
mod readout;
mod reads;
mod refusals;
mod screen;
mod serve;
mod spellings;
mod support;
mod tokens;
mod variants;
