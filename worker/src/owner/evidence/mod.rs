//! The evidence on what awaits the owner. It is private: the public gets the status and the reasons.

mod bases;
mod draws;
mod engine;
mod gather;
mod image;
mod model;
mod origins;
mod row;

pub use gather::{evidence_of, evidence_of_stall};
pub use image::{Unrebuilt, unrebuilt_natives};
pub use origins::origins_of;
pub use row::Evidence;
