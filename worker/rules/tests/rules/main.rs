//! The rules, driven through `plan`, `decide` and `apply` as the worker drives them.

mod admission;
mod audit;
mod bars;
mod challenge;
mod clock;
mod commitments;
mod copies;
mod departures;
mod engine_track;
mod faults;
mod flags;
mod image_files;
mod image_settings;
mod intake;
mod keep_alives;
mod log;
mod orders;
mod pay;
mod places;
mod queue;
mod rulebook;
mod simulation;
mod slots;
mod upstream;
mod validator;
mod world;
