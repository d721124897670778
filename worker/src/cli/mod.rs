//! The commands. Results go to stdout; progress and logs go to stderr.

mod approve;
mod audit;
mod audit_report;
mod backup;
mod canary;
mod check;
mod compare;
mod config_arg;
mod confirm;
mod correct;
mod cutover;
mod demo;
mod disclose;
mod doctor;
mod engine_eval;
mod follow;
mod key;
mod local_args;
mod logs;
mod order;
mod output;
mod owner;
mod pool;
mod replay;
mod report;
mod review;
mod rules;
mod score;
mod shadow;
mod shares;
mod signals;
mod simulate;
mod trust;

use std::path::PathBuf;

use clap::{CommandFactory, Parser, Subcommand};

use crate::miner::{evaluate_model, write_examples, write_prompts};
pub use engine_eval::EngineEval;
use local_args::ItemRunArgs;
use output::print;
use report::EXIT_CODES;
pub use report::report;
use signals::until_done;

/// The competition worker of the REAX subnet
#[derive(Parser)]
#[command(name = "reax-worker", version, after_help = EXIT_CODES)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
    /// How logs and errors are written to stderr
    #[arg(
        long,
        value_enum,
        default_value_t,
        global = true,
        value_name = "FORMAT"
    )]
    log_format: logs::Format,
}

#[derive(Subcommand)]
enum Command {
    /// Run a whole small competition on this machine
    Demo(demo::Args),
    /// Make a worker's folder: config, secret and store
    Init(owner::InitArgs),
    /// Check that this machine can run the worker, and say what to fix
    Doctor(doctor::Args),
    /// Evaluate entries, decide titles and serve the results
    Run(owner::RunArgs),
    /// Show the title and every entry
    Status(owner::StatusArgs),
    /// Show the history of the published shares
    Shares(shares::Args),
    /// Copy all that a restore needs, also while the worker runs
    Backup(backup::BackupArgs),
    /// Decrypt and unpack a backup
    Restore(backup::RestoreArgs),
    /// Sync a restored backup or a damaged store with its published log, so that it can run
    CatchUp(backup::CatchUpArgs),
    /// Say that a clock, a block or a rulebook is right, although it looks like a slip
    Confirm(confirm::Args),
    /// List what awaits the owner, with its evidence, and decide it
    Review(review::Args),
    /// Make a past draw's decision again, and report any difference
    Replay(replay::Args),
    /// Write what a third party needs to compute an entry's scores again
    Disclose(disclose::Args),
    /// Replace the signing key, so that validators keep the log
    Key(key::Args),
    /// Void a result, requeue or reinstate an entry, lift a strike or have a slot decided again
    Correct(correct::Args),
    /// Show what an edit of the rulebook would change
    Rules(rules::Args),
    /// Accept a drift of the canary's answers
    Canary(canary::Args),
    /// Make, check, top up and switch sealed pools
    Pool(pool::Args),
    /// Show what a rulebook and a pool would mean for entries
    Simulate(simulate::Args),
    /// Sign, list, revoke and verify award approvals
    Approve(approve::Args),
    /// Take over entries, titles and item use counts from upstream's state files
    ImportState(cutover::ImportArgs),
    /// Write the two files that validators read
    ExportState(cutover::ExportArgs),
    /// Keep a validator's state folder current from one or more workers
    Follow(follow::Args),
    /// Verify a worker's public log, and derive its decisions again
    Audit(Box<audit::Args>),
    /// Write what the miners' walk-throughs use: sample models, a LoRA recipe and an engine template
    Examples {
        /// A new or empty folder
        #[arg(long, value_name = "DIR")]
        out: PathBuf,
    },
    /// Check a model package as admission would, before committing it
    Check(check::Args),
    /// Show whether one model is a copy of another, derived from it, or independent
    Compare(compare::Args),
    /// Answer an item file with a model, as the worker would
    Eval(ItemRunArgs),
    /// Write the text and the tokens that a model is given for each question, to train on
    Prompts(ItemRunArgs),
    /// Score an entry's answers against its base's
    Score(score::Args),
    /// Measure engine images against the reference, as the worker does
    EngineEval(Box<EngineEval>),
    /// Print a shell's completions
    Completions { shell: clap_complete::Shell },
}

impl From<EngineEval> for Cli {
    fn from(command: EngineEval) -> Self {
        Self {
            command: Command::EngineEval(Box::new(command)),
            log_format: Default::default(),
        }
    }
}

impl Cli {
    /// Whether the command must see the Hub as anyone would.
    pub fn acts_for_the_public(&self) -> bool {
        matches!(
            self.command,
            Command::Run(_)
                | Command::Demo(_)
                | Command::Replay(_)
                | Command::Review(_)
                | Command::Doctor(_)
                | Command::CatchUp(_)
        )
    }

    pub fn run(self) -> anyhow::Result<()> {
        // The demo tells a story in place of a log.
        let usual_level = match self.command {
            Command::Demo(_) => tracing::Level::WARN,
            _ => tracing::Level::INFO,
        };
        logs::start(self.log_format, usual_level);
        match self.command {
            Command::Demo(args) => demo::run(args),
            Command::Init(args) => owner::init(args),
            Command::Doctor(args) => doctor::run(args),
            Command::Backup(args) => backup::backup(args),
            Command::Restore(args) => backup::restore(args),
            Command::Rules(args) => rules::run(args),
            Command::Shares(args) => shares::run(args),
            Command::CatchUp(args) => backup::catch_up(args),
            Command::Confirm(args) => confirm::run(args),
            Command::Run(args) => owner::run(args),
            Command::Status(args) => owner::status(args),
            Command::Review(args) => review::run(args),
            Command::Replay(args) => replay::run(args),
            Command::Disclose(args) => disclose::run(args),
            Command::Key(args) => key::run(args),
            Command::Correct(args) => correct::run(args),
            Command::Canary(args) => canary::run(args),
            Command::Pool(args) => pool::run(args),
            Command::Simulate(args) => simulate::run(args),
            Command::Approve(args) => approve::run(args),
            Command::ImportState(args) => cutover::import(args),
            Command::ExportState(args) => cutover::export(args),
            Command::Follow(args) => follow::run(args),
            Command::Audit(args) => audit::run(*args),
            Command::Check(args) => check::run(args),
            Command::Compare(args) => compare::run(args),
            Command::Examples { out } => write_examples(&out),
            Command::Eval(args) => until_done(evaluate_model(&args.into())),
            Command::Prompts(args) => until_done(write_prompts(&args.into())),
            Command::Score(args) => score::run(args),
            Command::EngineEval(command) => engine_eval::run(*command),
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "reax-worker", &mut script);
                print(String::from_utf8(script)?.trim_end())
            }
        }
    }
}
