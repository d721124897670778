//! The `backup`, `restore` and `catch-up` commands.

use std::path::PathBuf;

use reax_common::text::sanitize;
use reqwest::Url;

use super::config_arg::ConfigArg;
use super::output::print;
use super::signals::until_done;
use crate::config::FILE_NAME;
use crate::owner::{
    BackupOptions, CaughtUp, LogSource, Recipient, back_up, catch_up_backup, unpack_backup,
};
use crate::validator::parse_url;

#[derive(clap::Args)]
pub struct BackupArgs {
    /// A new folder, which is as private as the pools; or a new file, with --encrypt-to
    #[arg(value_name = "PATH")]
    to: PathBuf,
    /// Write one file that only the holder of this age key can open. May be repeated
    #[arg(long, value_name = "age1...")]
    encrypt_to: Vec<Recipient>,
    /// Leave out models.folder, and the title holders' cached files
    #[arg(long)]
    no_models: bool,
    #[command(flatten)]
    config: ConfigArg,
}

#[derive(clap::Args)]
pub struct RestoreArgs {
    /// What `backup --encrypt-to` has written
    file: PathBuf,
    /// A new folder
    dir: PathBuf,
    /// The private key, as `age-keygen` writes it
    #[arg(long, value_name = "FILE")]
    identity: PathBuf,
}

#[derive(clap::Args)]
pub struct CatchUpArgs {
    /// A copy of the public log, as `follow --log` keeps one [default: the one that the worker keeps]
    #[arg(long, value_name = "FILE", conflicts_with = "url")]
    log: Option<PathBuf>,
    /// The old worker, if it still answers. Stop it before this one runs
    #[arg(long, value_parser = parse_url)]
    url: Option<Url>,
    /// Holds its bearer token
    #[arg(long, value_name = "FILE", requires = "url")]
    token_file: Option<PathBuf>,
    /// The folder of a pool version that was activated after the backup. May be repeated
    #[arg(long, value_name = "DIR")]
    pool: Vec<PathBuf>,
    /// Go on without what cannot be had again: the log, a draw's items, or an entry's files
    #[arg(long)]
    accept_loss: bool,
    #[command(flatten)]
    config: ConfigArg,
}

pub fn backup(args: BackupArgs) -> anyhow::Result<()> {
    let to = std::path::absolute(args.to)?;
    let is_encrypted = !args.encrypt_to.is_empty();
    anyhow::ensure!(
        is_encrypted || to.extension().is_none_or(|suffix| suffix != "age"),
        "the name is that of an encrypted file; give the key with --encrypt-to"
    );
    let options = BackupOptions {
        config_file: &args.config.config,
        recipients: &args.encrypt_to,
        has_models: !args.no_models,
    };
    let how = if is_encrypted {
        "It is encrypted"
    } else {
        "It is not encrypted"
    };
    let entries = back_up(&args.config.load()?, &to, &options)?;
    print(format_args!(
        "Backed up to {}, as of entry {entries} of the log. {how}.",
        to.display()
    ))
}

pub fn restore(args: RestoreArgs) -> anyhow::Result<()> {
    let dir = std::path::absolute(args.dir)?;
    unpack_backup(&args.file, &args.identity, &dir)?;
    print(format_args!(
        "Unpacked. Now run `reax-worker catch-up --config {} --log FILE`, with a copy of the public log.",
        dir.join(FILE_NAME).display()
    ))
}

pub fn catch_up(args: CatchUpArgs) -> anyhow::Result<()> {
    let config = args.config.load()?;
    let source = match (&args.log, args.url) {
        (Some(path), _) => LogSource::File(path),
        (None, Some(url)) => LogSource::Worker {
            url,
            token_file: args.token_file.as_deref(),
        },
        (None, None) => LogSource::Nothing,
    };
    let CaughtUp {
        entries,
        losses,
        remarks,
        was_backup,
    } = until_done(catch_up_backup(
        config,
        &args.config.config,
        source,
        &args.pool,
        args.accept_loss,
    ))?;
    remarks
        .iter()
        .try_for_each(|remark| print(sanitize(remark)))?;
    losses
        .iter()
        .try_for_each(|loss| print(format_args!("Lost: {}", sanitize(loss))))?;
    if !was_backup {
        return print(format_args!(
            "Caught up by {entries} entries. The worker can start."
        ));
    }
    print(format_args!(
        "Caught up by {entries} entries. If the old worker still runs, stop it for good, and catch up again from \
         a copy of its whole log."
    ))
}
