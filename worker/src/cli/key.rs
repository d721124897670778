//! The `key` command: replaces the worker's signing key.

use super::config_arg::ConfigArg;
use super::output::print;
use crate::owner::{Authorisation, prepare_key, replace_key};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    config: ConfigArg,
}

#[derive(clap::Subcommand)]
enum Command {
    /// After a theft: make the next key, and print the command that authorises it
    Prepare,
    /// Hand the log over to a new key. The worker must be stopped
    Replace {
        /// What `approve key` has printed [default: the present key authorises the new one]
        #[arg(long, value_name = "TEXT")]
        authorisation: Option<Authorisation>,
    },
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let config = args.config.load()?;
    match args.command {
        Command::Prepare => {
            let [from, to] = prepare_key(&config)?.map(hex::encode);
            print(format_args!(
                "reax-worker approve key --key owner.pem --from {from} --to {to}"
            ))
        }
        Command::Replace { authorisation } => {
            let effect = match authorisation {
                Some(_) => {
                    "Validators whose --approval-key is remote.approval_key follow it, and drop what a thief has signed."
                }
                None => {
                    "Validators follow it. If the former key was stolen, this is not enough: run `key prepare`."
                }
            };
            let key = hex::encode(replace_key(&config, authorisation)?);
            print(format_args!(
                "The public key is now {key}. {effect} Make a new backup."
            ))
        }
    }
}
