//! The library through its public interface, on real files with synthetic rows.

mod cached_pools;
mod disclosures;
mod draws;
mod engine_items;
mod generated;
mod groups;
mod item_files;
mod pool_files;
mod scorer_inputs;
mod scorer_values;
mod statistics;
mod support;
