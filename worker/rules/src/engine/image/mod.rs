//! What an engine's image may hold and ask for, judged without running it.

pub mod common_files;
mod file_tree;
pub mod labels;
pub mod notes;
pub mod screen;
pub mod screened_file;
pub mod static_check;
