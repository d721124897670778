//! The arithmetic that blocks are written in, each op with a portable, a CPU and a GPU form.
//!
//! Activations are matrices with one row per token, in the backend's dtype. Vectors of weights,
//! such as a norm's, are F32. The portable forms use only candle's own ops on the CPU, and are the
//! reference that the other forms are tested against.

mod backend;
mod capacity;
pub mod check;
mod cpu;
pub mod cuda;
mod device;
mod dispatch;
mod matrix;
mod portable;
mod profile;
mod shapes;
mod weights;

pub use backend::Backend;
pub use capacity::Capacity;
pub use cpu::{Isa, keep_freed_memory};
pub use device::Device;
pub use matrix::Matrix;
pub use profile::{OpTime, Profile};
pub use shapes::{
    Activation, AttentionShape, DeltaInput, DeltaShape, Gated, Mask, Norm, Queries, Routing,
};
pub use weights::{Experts, Projection, Weight};
