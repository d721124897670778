//! The pages: plain HTML, made on request from the view. The templates escape every value.

mod areas;
mod card;
mod charts;
mod frame;
mod labels;
mod live;
mod past;
mod rules;

pub use live::live;
pub use rules::rules;

pub const STYLE: &str = include_str!("style.css");
