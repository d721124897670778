//! Items, sealed pools, draws, scores and paired statistics. This crate holds no sealed item.
//!
//! [`Pool::load`] reads the owner's files, [`Pool::draw`] picks the items of one [`Draw`], and the
//! draw scores the [`Answers`] that models gave. Nothing that comes from a pool, errors and `Debug`
//! output included, quotes an item's id or text. Only [`disclosure`] gives items out, and
//! [`health`] their ids, when asked to.

mod cap;
pub mod disclosure;
mod draw;
pub mod engine;
mod fields;
mod generate;
pub mod health;
mod item;
mod item_file;
mod item_ids;
mod jsonl;
pub mod offline;
mod pool;
mod row;
mod rules;
mod score;
mod seed;
mod taxonomy;
mod usage;

pub use draw::{Answers, Draw, DrawError, ItemCost, Runway, TypeRunway};
pub use generate::{GenerateError, GenerateOptions, generate_pool};
pub use item::{Item, Question};
pub use item_file::read_items;
pub use item_ids::read_item_ids;
pub use jsonl::{MAX_LINE_BYTES, MAX_ROWS, Problem, ReadError};
pub use pool::{
    Additions, FilesIdentity, ItemGroup, Pool, PoolCache, PoolError, PoolPaths, Used, tree,
};
pub use rules::{DrawRules, Evaluation, OutOfRange, ScoreRules};
pub use score::panel::{NoSpread, panel_statistics};
pub use score::{Gain, GapCheck, Score, v4_penalty};
pub use seed::DrawSeed;
pub use usage::{ItemUse, Usage};
