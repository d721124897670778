//! The GPU's ops: which of the kernels in `runner/kernels` runs, on what grid, with what tables.
//!
//! Kernels trust their arguments, so each op checks every size that its kernel relies on. Ops only
//! queue their work; a failure on the card shows at a later call.

mod attention;
mod card;
mod delta;
mod error;
mod fatbin;
mod gpu;
mod launch;
mod libraries;
mod linear;
mod mixture;
mod norm;
mod rows;
mod rowwise;
mod transfer;
mod upload;

pub use card::{Card, CardMatrix};
pub use fatbin::Fatbin;
pub use gpu::Gpu;
pub use libraries::{Libraries, load_blas};
pub use transfer::Part;
