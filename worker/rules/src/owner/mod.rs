//! The owner's orders: rulings on what awaits review, corrections, and changes of the pool.
//!
//! An order is an outcome like any other, so the public log holds it and an audit derives its effects.

mod awaiting;
mod case;
mod correction;
mod effects;
mod error;
mod holds;
mod reinstate;
mod ruling;

pub use crate::order::{Act, Correction, Disclosed, Matter, Order, Subject, Verdict};
pub use crate::review_queue::ReviewQueue;
pub use awaiting::{Awaiting, Status};
pub use error::{MAX_REASON_CHARS, OrderError};
