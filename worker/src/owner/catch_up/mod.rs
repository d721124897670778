//! Syncs a restored backup with its published log, so that it can take the worker's place.

mod entries;
mod losses;
mod rebuild;

use std::path::{Path, PathBuf};

use anyhow::{Context as _, anyhow};
use ed25519_dalek::VerifyingKey;
use reax_common::clock::Clock;
use reax_store::notes::{LostDraw, Restored};
use reax_store::{Access, Head, Private, Verified};
use reqwest::Url;

use crate::config::{Config, paths};
use crate::exit;
use crate::scheduler::Context;
use crate::validator::{Client, fetch_log, read_log};
use entries::{adopt, check_pool_versions, register_pool, take_logged_rulebook};
use losses::Losses;
use rebuild::{relist_images, retake_fingerprints};

/// Where the published log is read from.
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
}

/// It may fail or be stopped anywhere, and then be run again.
pub async fn catch_up_backup(
    config: Config,
    source: LogSource<'_>,
    pools: &[PathBuf],
    accepts_loss: bool,
) -> anyhow::Result<CaughtUp> {
    let key = paths::read_signing_key(&config)?.verifying_key();
    // Like a shadow worker, it publishes nothing.
    let config = Config {
        shadow: Some(config.remote.dir.clone()),
        ..config
    };
    let mut context = Context::open(config, Clock::default(), Access::CatchingUp).await?;
    let own = context.journal.log()?.head();
    let (later, end) = entries_after(own, source, key).await?;
    let mut losses = Losses {
        are_accepted: accepts_loss,
        list: Vec::new(),
    };
    if end.length < own.length {
        let why = format!(
            "no log was given that reaches the backup's entry {}",
            own.length
        );
        losses.add(why).map_err(exit::refused)?;
    }
    adopt_all(&mut context, &later, pools, &mut losses)
        .await
        .map_err(exit::refused)?;
    Ok(CaughtUp {
        entries: later.len(),
        losses: losses.list,
    })
}

/// Also returns the end of the published log.
async fn entries_after(
    own: Head,
    source: LogSource<'_>,
    key: VerifyingKey,
) -> anyhow::Result<(Vec<Verified>, Head)> {
    let mut later = Vec::new();
    let visit = |entry: Verified| {
        if entry.head.length == own.length && entry.head != own {
            return Err(exit::refused(anyhow!("it is not the log of this backup")));
        }
        later.extend((entry.head.length > own.length).then_some(entry));
        Ok(())
    };
    let end = match source {
        LogSource::File(path) => read_log(path, &key, visit)?.0,
        LogSource::Worker { url, token_file } => {
            fetch_log(&Client::new(url, key, token_file)?, Head::default(), visit).await?
        }
        LogSource::Nothing => Head::default(),
    };
    Ok((later, end))
}

async fn adopt_all(
    context: &mut Context,
    later: &[Verified],
    pools: &[PathBuf],
    losses: &mut Losses,
) -> anyhow::Result<()> {
    let configured = context.config.rulebook.clone();
    take_logged_rulebook(context)?;
    for dir in pools {
        register_pool(context, dir)?;
    }
    context.journal.commit(Private::set_note("", &Restored))?;
    for entry in later {
        adopt(context, entry, losses).with_context(|| format!("entry {}", entry.entry.number))?;
    }
    check_pool_versions(context, losses)?;
    retake_fingerprints(context, losses).await?;
    relist_images(context, losses).await?;
    let logged = &context.config.rulebook;
    if logged.amended(&configured, context.clock.now()) != *logged {
        tracing::warn!(
            "the config's rulebook is not the log's latest, and `run` would go back to it"
        );
    }
    context
        .journal
        .commit(Private::remove_note::<LostDraw>(""))?;
    Ok(context
        .journal
        .commit(Private::remove_note::<Restored>(""))?)
}
