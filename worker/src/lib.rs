//! The REAX competition worker: it owns the pools and the Docker socket, has models run in a
//! sandbox, lets the rules decide, and serves the results.

pub mod chain;
pub mod cli;
pub mod config;
pub mod copies;
pub mod demo;
pub mod exit;
pub mod miner;
pub mod owner;
pub mod pools;
pub mod publish;
pub mod scheduler;
pub mod upstream;
pub mod validator;
