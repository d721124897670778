//! What a rulebook and a pool would mean for entries, and which rulebook would serve them better.

mod advice;
mod arena;
mod chart;
mod history;
mod model;
mod page;
mod scenario;
mod simulation;
mod study;
mod thresholds;
mod trade;

pub use advice::{ADVISED_GAIN, Advice, Goal, advise};
pub use history::{PastLoad, past_load};
pub use model::Model as MadeUpModel;
pub use page::{Studied, simulation_page};
pub use scenario::{Arrivals, Assumptions, MAX_DAYS, Scenario};
pub use simulation::{Chance, Load};
pub use study::{Attempts, Study, study};
pub use trade::trade;
