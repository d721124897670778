//! The GPU backend without a GPU: all of its code, on stand-ins for the driver and cuBLAS.

mod faults;
mod isolation;
mod models;
mod offsets;
mod self_check;
mod sizes;
mod stand_in;
mod start;
mod strictness;
mod transfers;
