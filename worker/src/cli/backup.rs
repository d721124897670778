//! `backup`, and `catch-up`, which lets a backup take the worker's place.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use reqwest::Url;

use super::owner::{home_exit, start_exit};
use super::signals::until_done;
use super::{ConfigArg, print};
use crate::common::files;
use crate::common::text::sanitize;
use crate::config::{APPROVALS_FILE, Config, FILE_NAME, paths};
use crate::exit;
use crate::owner::CatchUp;
use crate::scheduler::Worker;
use crate::store::{Head, Restored, Store};
use crate::validator::{Client, Verified, log, parse_url};

#[derive(clap::Args)]
pub struct BackupArgs {
    /// A new folder. It is as private as the pools
    dir: PathBuf,
    #[command(flatten)]
    config: ConfigArg,
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("source").args(["log", "url", "accept_loss"]).multiple(true).required(true))]
pub struct CatchUpArgs {
    /// A copy of the public log, as `follow --log` keeps one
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

pub fn backup(BackupArgs { dir, config: file }: BackupArgs) -> anyhow::Result<()> {
    let (config, dir) = (file.load()?, std::path::absolute(dir)?);
    let parent = dir.parent().context("name a new folder")?;
    if dir.exists() {
        return Err(exit::refused(anyhow!(
            "{} exists already; `backup` replaces nothing",
            dir.display()
        )));
    } else if config.is_exposed(parent) {
        return Err(exit::refused(anyhow!(
            "{} lies in remote.dir, which validators copy",
            dir.display()
        )));
    }
    paths::read_secret(&config)
        .and(paths::read_signing_key(&config))
        .map_err(home_exit)?;
    let store = Store::open_read_only(&config.store_path())?;
    let write = || {
        files::create_private_dir(parent)?;
        let new = tempfile::Builder::new()
            .prefix(".backup-")
            .tempdir_in(parent)?;
        let entries = copy(&config, &file.config, &store, new.path())?;
        fs::rename(new.path(), &dir)?;
        fs::File::open(parent)?.sync_all()?;
        anyhow::Ok(entries)
    };
    let entries = write()
        .with_context(|| format!("cannot write {}", dir.display()))
        .map_err(exit::host_fault)?;
    print(format_args!(
        "Backed up to {}, as of entry {entries} of the log. It holds no pool and no model.",
        dir.display()
    ))
}

/// Gives the length of the copy's log.
fn copy(config: &Config, config_file: &Path, store: &Store, to: &Path) -> anyhow::Result<usize> {
    fs::set_permissions(to, std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
    let layout = Config {
        dir: to.into(),
        ..Config::default()
    };
    let approvals = Some(&config.remote.approvals).filter(|it| it.exists());
    let small_files = [
        (config.secret_path(), layout.secret_path()),
        (config.signing_key_path(), layout.signing_key_path()),
        (config_file.into(), to.join(FILE_NAME)),
    ];
    for (from, to) in small_files
        .into_iter()
        .chain(approvals.map(|it| (it.clone(), to.join(APPROVALS_FILE))))
    {
        files::create_private(&to, &fs::read(from)?)?;
    }
    // Its absence stands for models that have yet to be put back.
    if config
        .models
        .folder
        .read_dir()
        .is_ok_and(|mut it| it.next().is_none())
    {
        fs::create_dir(to.join(&layout.models.folder))?;
    }
    let copy = store.copy_to(&layout.store_path())?;
    copy.set_note("", &Restored)?;
    let entries = copy.log_length()?;
    drop(copy);
    fs::File::open(to)?.sync_all()?;
    Ok(entries)
}

pub fn catch_up(args: CatchUpArgs) -> anyhow::Result<()> {
    let config = args.config.load()?;
    let key = paths::read_signing_key(&config)
        .map_err(home_exit)?
        .verifying_key();
    let (entries, losses) = until_done(async {
        let mut worker = Worker::open_to_catch_up(config).await.map_err(start_exit)?;
        let (own, mut later) = (worker.log_head(), Vec::new());
        let mut visit = |it: Verified| {
            if it.head.length == own.length && it.head != own {
                return Err(exit::refused(anyhow!("it is not the log of this backup")));
            }
            later.extend((it.head.length > own.length).then_some(it));
            Ok(())
        };
        let end = match (&args.log, &args.url) {
            (Some(path), _) => log::read(path, &key, visit)?.0,
            (_, Some(url)) => {
                let client = Client::new(url.clone(), key, args.token_file.as_deref())?;
                log::fetch(&client, Head::default(), &mut visit).await?
            }
            _ => Head::default(),
        };
        let mut plan = CatchUp {
            accepts_loss: args.accept_loss,
            losses: Vec::new(),
        };
        if end.length < own.length {
            let why = format!(
                "no log was given that reaches the backup's entry {}",
                own.length
            );
            plan.lose(why).map_err(exit::refused)?;
        }
        worker
            .catch_up(&later, &args.pool, &mut plan)
            .await
            .map_err(exit::refused)?;
        Ok((later.len(), plan.losses))
    })?;
    losses
        .iter()
        .try_for_each(|loss| print(format_args!("Lost: {}", sanitize(loss))))?;
    print(format_args!(
        "Caught up by {entries} entries. If the old worker still runs, stop it for good, and catch up again from \
         a copy of its whole log.\nBefore you start this one, put back any approval that was signed after the backup."
    ))
}
