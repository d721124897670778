//! Syncs a restored backup or a damaged store with its published log, so that the worker can go on.

mod entries;
mod losses;
mod rebuild;
mod rulebook;

use std::path::{Path, PathBuf};

use anyhow::{Context as _, anyhow};
use reax_common::clock::Clock;
use reax_store::notes::{LogIsKept, LostDraw, Restored};
use reax_store::{
    Access, Head, Keyring, LogLine, Private, StoreError, StoreFailure, Verified, repair_log,
};
use reqwest::Url;

use super::backup::put_back_moved_files;
use crate::config::{Config, paths};
use crate::exit;
use crate::scheduler::{Context, StartError};
use crate::validator::{Client, Defect, fetch_log, read_log};
use entries::{adopt, check_pool_versions, register_pool};
use losses::{Losses, certain_losses};
use rebuild::{relist_images, retake_fingerprints};
use rulebook::{keep_logged_rulebook, take_logged_rulebook};

/// Where the published log is read from, besides the copy that the worker keeps.
#[derive(Clone)]
pub enum LogSource<'a> {
    File(&'a Path),
    Worker {
        url: Url,
        token_file: Option<&'a Path>,
    },
    Nothing,
}

pub struct CaughtUp {
    pub entries: usize,
    pub losses: Vec<String>,
    /// What else it has changed.
    pub remarks: Vec<String>,
    pub was_backup: bool,
}

/// It may fail or be stopped anywhere, and then be run again.
pub async fn catch_up_backup(
    config: Config,
    config_file: &Path,
    source: LogSource<'_>,
    pools: &[PathBuf],
    accepts_loss: bool,
) -> anyhow::Result<CaughtUp> {
    let keys = &paths::read_signer(&config)?.keyring();
    let put_back = put_back_moved_files(&config)?;
    let mut remarks = Vec::from_iter(
        (put_back > 0).then(|| format!("Files put where the config names them: {put_back}.")),
    );
    // Like a shadow worker, it publishes nothing.
    let config = Config {
        shadow: Some(config.remote.dir.clone()),
        ..config
    };
    let context = open(config, source.clone(), keys).await?;
    let own = context.journal().log()?.head();
    let is_backup = context.store().note::<Restored>("")?.is_some();
    let needs_log = is_backup || !matches!(source, LogSource::Nothing);
    let (mut later, end) = entries_after(own, source.clone(), keys).await?;
    let kept = context
        .store()
        .kept_entries(keys, later.last().map_or(own, |entry| entry.head))?;
    later.extend(kept.later);
    let mut losses = Losses {
        are_accepted: accepts_loss,
        list: Vec::new(),
    };
    // A backup has no kept log. One that is beside it is from a worker that has run in this folder.
    let has_log = kept.lines > 0 || !matches!(source, LogSource::Nothing);
    let is_reached = has_log && end.length.max(kept.lines) >= own.length;
    if !needs_log && !has_log && own.length > 0 {
        tracing::warn!(
            "the store is taken as it is, since there is no other copy of its log; if a validator \
             has one, run this again with `--log FILE`"
        );
    }
    if needs_log && !is_reached {
        let why = format!(
            "no log was given that reaches the backup's entry {}",
            own.length
        );
        losses.add(why).map_err(exit::refused)?;
    }
    // Until a restored worker has started, it has no kept log, and may catch up again from a longer one.
    let is_backup = is_backup || kept.lines == 0 && !later.is_empty();
    let configured = context.config().rulebook.clone();
    adopt_all(&context, &later, pools, keys, &mut losses)
        .await
        .map_err(exit::refused)?;
    if is_backup {
        remarks.extend(keep_logged_rulebook(&context, &configured, config_file)?);
    }
    losses
        .list
        .extend(certain_losses(&context, &later, is_backup)?);
    context.commit(Private::remove_note::<LostDraw>(""))?;
    context.commit(Private::remove_note::<Restored>(""))?;
    Ok(CaughtUp {
        entries: later.len(),
        losses: losses.list,
        remarks,
        was_backup: is_backup,
    })
}

/// Opening repairs the store from its kept log. What that cannot repair, the published log may.
async fn open(config: Config, source: LogSource<'_>, keys: &Keyring) -> anyhow::Result<Context> {
    let open = || Context::open(config.clone(), Clock::default(), Access::CatchingUp, None);
    match open().await {
        Err(StartError::Store(StoreError::Failed(StoreFailure::LogEntry(_)))) => {}
        opened => return Ok(opened?),
    }
    let mut lines = Vec::new();
    read_source(source, keys, |entry| {
        lines.push(entry.line);
        Ok(())
    })
    .await?;
    let lock = paths::lock_worker(&config)?;
    repair_log(&config.store_path(), &lines, keys)?;
    drop(lock);
    Ok(open().await?)
}

/// Also returns the end of the published log.
async fn entries_after(
    own: Head,
    source: LogSource<'_>,
    keys: &Keyring,
) -> anyhow::Result<(Vec<Verified>, Head)> {
    let mut later = Vec::new();
    let visit = |entry: Verified| {
        if entry.head.length == own.length && entry.head != own {
            return Err(exit::refused(anyhow!("it is not the log of this backup")));
        }
        later.extend((entry.head.length > own.length).then_some(entry));
        Ok(())
    };
    let end = read_source(source, keys, visit).await?;
    Ok((later, end))
}

async fn read_source(
    source: LogSource<'_>,
    keys: &Keyring,
    mut visit: impl FnMut(Verified) -> anyhow::Result<()>,
) -> anyhow::Result<Head> {
    let mut head = Head::default();
    let verify = |line: &LogLine| {
        let verified = line.verify(keys, head);
        let verified = verified.map_err(|why| Defect::after(head, why))?;
        head = verified.head;
        visit(verified)
    };
    match source {
        LogSource::File(path) => drop(read_log(path, verify)?),
        LogSource::Worker { url, token_file } => {
            fetch_log(&Client::new(url, token_file)?, 0..u64::MAX, verify).await?
        }
        LogSource::Nothing => {}
    }
    Ok(head)
}

/// The kept log may be lost, or have entries that no source has given, or others than the store.
fn check_kept_log(context: &Context, keys: &Keyring, losses: &mut Losses) -> anyhow::Result<()> {
    let what = match context.store().require_caught_up(keys) {
        Err(StoreError::RolledBack { stored, .. }) => {
            format!("the log after entry {stored}, which only a validator's copy has whole")
        }
        Err(StoreError::Forked { entry, .. }) => format!(
            "the published log from entry {entry} on, which only a backup from before that entry can take"
        ),
        Err(StoreError::KeptLogLost(_)) => return forget_kept_log(context),
        result => return Ok(result?),
    };
    losses.add(what)?;
    let aside = context.store().set_kept_log_aside()?;
    tracing::warn!("the log that was given up is in {}", aside.display());
    forget_kept_log(context)
}

/// Lets the next start write that file anew, from the store.
fn forget_kept_log(context: &Context) -> anyhow::Result<()> {
    let forget = Private::remove_note::<LogIsKept>("");
    Ok(context.commit(forget)?)
}

async fn adopt_all(
    context: &Context,
    later: &[Verified],
    pools: &[PathBuf],
    keys: &Keyring,
    losses: &mut Losses,
) -> anyhow::Result<()> {
    take_logged_rulebook(context)?;
    for dir in pools {
        register_pool(context, dir)?;
    }
    if !later.is_empty() {
        context.commit(Private::set_note("", &Restored))?;
    }
    for entry in later {
        adopt(context, entry, losses).with_context(|| format!("entry {}", entry.entry.number))?;
    }
    check_kept_log(context, keys, losses)?;
    check_pool_versions(context, losses)?;
    retake_fingerprints(context, losses).await?;
    relist_images(context, losses).await
}
