//! The views and messages of the engine track.

pub(crate) mod messages;
pub(crate) mod queue;
mod view;

pub use messages::engine_log_line;
pub use view::{
    EngineEntry, EngineTurns, EngineView, MeasurementRow, engine_entry, engine_turns,
    measurement_rows,
};
