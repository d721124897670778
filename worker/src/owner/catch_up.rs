//! Bringing a backup level with its published log, and making again the private records behind it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, bail, ensure};
use reax_rules::audit::{Record, SeedBlock};
use reax_rules::{ModelRef, Outcome, Rulebook};
use sealed_pools::Pool;

use crate::common::text::error_chain;
use crate::copies::LostFingerprint;
use crate::jobs::engine::Stop;
use crate::jobs::model::ModelError;
use crate::jobs::model::runner::digest;
use crate::jobs::model_files::{FetchError, Role};
use crate::pools::Folder;
use crate::scheduler::{Cause, Worker};
use crate::store::notes::Note;
use crate::store::{Announcement, Private, Restored};
use crate::validator::Verified;

const SCREEN_LIMIT_S: u32 = 3600;

pub struct CatchUp {
    pub accepts_loss: bool,
    pub losses: Vec<String>,
}

impl CatchUp {
    pub fn lose(&mut self, what: String) -> anyhow::Result<()> {
        ensure!(
            self.accepts_loss,
            "{what}; mend that and run this again, or pass --accept-loss"
        );
        self.losses.push(what);
        Ok(())
    }
}

/// Marks an engine entry whose list of files is not in the backup.
#[derive(serde::Serialize, serde::Deserialize)]
struct Unlisted;

impl Note for Unlisted {
    const KIND: &str = "unlisted image";
}

/// Marks that a draw's items are lost. Each later one depends on the use counts that it has left.
#[derive(serde::Serialize, serde::Deserialize)]
struct LostDraw;

impl Note for LostDraw {
    const KIND: &str = "lost draw";
}

impl Worker {
    /// It may fail or be stopped anywhere, and then be run again.
    pub async fn catch_up(
        &mut self,
        later: &[Verified],
        pools: &[PathBuf],
        plan: &mut CatchUp,
    ) -> anyhow::Result<()> {
        let configured = self.config.rulebook.clone();
        self.take_logged_rulebook()?;
        pools.iter().try_for_each(|dir| self.register_pool(dir))?;
        self.store.set_note("", &Restored)?;
        for it in later {
            self.adopt(it, plan)
                .with_context(|| format!("entry {}", it.entry.number))?;
        }
        self.check_pool_versions(plan)?;
        self.retake_fingerprints(plan).await?;
        self.relist_images(plan).await?;
        if configured != self.config.rulebook {
            tracing::warn!(
                "the config's rulebook is not the log's latest, and `run` would go back to it"
            );
        }
        self.store.remove_note::<LostDraw>("")?;
        Ok(self.store.remove_note::<Restored>("")?)
    }

    fn take_logged_rulebook(&mut self) -> anyhow::Result<()> {
        if let Some(Record::Rulebook { versions, .. }) = &self.trail.rulebook {
            self.config.rulebook =
                Rulebook::try_from(versions.clone()).map_err(anyhow::Error::msg)?;
        }
        Ok(())
    }

    fn register_pool(&self, dir: &std::path::Path) -> anyhow::Result<()> {
        let dir = dir
            .canonicalize()
            .with_context(|| format!("cannot read {}", dir.display()))?;
        let (rules, paths) = (
            self.config.rules_now(),
            self.config.pool_paths().version_in(&dir),
        );
        let pool = Pool::load(&paths, rules.evaluation, &rules.score)?;
        Ok(self
            .store
            .set_note(pool.version(), &Folder::of(&dir, &self.config))?)
    }

    /// Without its folder, an activated version would pass for the config's pool.
    fn check_pool_versions(&self, plan: &mut CatchUp) -> anyhow::Result<()> {
        for (_, version) in &self.state.docket.pool_versions {
            if self.store.note::<Folder>(version)?.is_none() {
                plan.lose(format!(
                    "pool version {version:?} was activated, and no --pool holds it"
                ))?;
                self.store.set_note(version, &Folder("lost-pool".into()))?;
            }
        }
        Ok(())
    }

    fn adopt(&mut self, it: &Verified, plan: &mut CatchUp) -> anyhow::Result<()> {
        let (at, record) = (it.entry.at, &it.entry.record);
        let rules = self.config.rulebook.at(at).clone();
        let (tree, announcement, drawn);
        let private = match record {
            Record::Import { .. } => {
                bail!("the backup is from before the import, whose use counts it lacks")
            }
            Record::Pool { version, root, .. } => {
                let pool = self.pools().load(Some(version), &rules).ok();
                tree = pool
                    .map(|pool| pool.tree(&self.secret))
                    .filter(|tree| tree.root() == root.0);
                let is_new = !self.store.has_pool(&root.0)?;
                tree.as_ref()
                    .filter(|_| is_new)
                    .map_or(Private::Nothing, Private::Pool)
            }
            &Record::Draw {
                draw,
                pool,
                seed_block,
                ..
            } => {
                let (SeedBlock::Future(seed_block) | SeedBlock::Known(seed_block)) = seed_block;
                announcement = Announcement {
                    seed_block,
                    pool_root: pool.0,
                };
                Private::Announced(draw, &announcement)
            }
            Record::Seeded {
                draw, block_hash, ..
            } => {
                self.check_pool_versions(plan)?;
                let open = self.state.open_draw.as_ref().context("no draw is open")?;
                let chosen = match (self.store.note("")?, self.choose_items(open, block_hash)) {
                    (Some(LostDraw), _) => Err("it follows a draw that is lost".into()),
                    (None, Err(Cause::Pool(why))) => Err(error_chain(&why)),
                    (None, chosen) => {
                        chosen?.ok_or("the pool's files are not as they were then".into())
                    }
                };
                if let Err(why) = &chosen {
                    plan.lose(format!("the items of draw {}: {why}", draw.0))?;
                    self.store.set_note("", &LostDraw)?;
                }
                drawn = chosen.ok();
                drawn
                    .as_ref()
                    .map_or(Private::Lost(*draw), |(_, record, pool)| {
                        Private::Drawn(*draw, record, pool)
                    })
            }
            Record::Intake { chain, .. } => {
                self.store.raise_highest_block(chain.block)?;
                Private::Nothing
            }
            Record::Decision { outcome, .. } => self.behind(outcome)?,
            Record::Rulebook { .. } | Record::Finding { .. } => Private::Nothing,
        };
        self.trail.adopt(&mut self.store, it, &rules, private)?;
        record
            .events(at)
            .iter()
            .for_each(|(at, event)| self.state.apply(*at, event));
        self.take_logged_rulebook()
    }

    /// What the store held beside a decision.
    fn behind(&self, outcome: &Outcome) -> anyhow::Result<Private<'static>> {
        match outcome {
            Outcome::Order { order, .. } => {
                let waiting = self
                    .store
                    .waiting_orders()?
                    .into_iter()
                    .find(|(_, it)| it == order);
                return Ok(waiting.map_or(Private::Nothing, |(id, _)| Private::CarriedOut(id)));
            }
            Outcome::Engine(reax_rules::engine::title::Outcome::Screened(entry, Ok(_))) => {
                self.store.set_note(&entry.0.to_string(), &Unlisted)?;
            }
            _ => {}
        }
        Ok(Private::Nothing)
    }

    async fn retake_fingerprints(&self, plan: &mut CatchUp) -> anyhow::Result<()> {
        let mut wanted = BTreeMap::<&ModelRef, Option<&str>>::new();
        for entry in self.state.entries.values() {
            let Some((package, marks)) = entry.package.as_ref().zip(entry.marks()) else {
                continue;
            };
            wanted.insert(&entry.commitment.model, Some(&package.digest));
            wanted.insert(&package.base, Some(&package.base_digest));
            wanted.entry(&marks.nearest_base.model).or_default();
        }
        for (model, admitted) in wanted {
            if self.store.fingerprinted(model)?.is_some()
                || LostFingerprint::of(&self.store, model)?
            {
                continue;
            }
            tracing::info!("taking the fingerprint of {model} again");
            let taken = match self.fetch_and_inspect(model, Role::Other).await {
                Ok((dir, inspection)) => match inspection.model.map(|facts| digest(&facts)) {
                    Ok(found) if admitted.is_none_or(|it| it == found) => {
                        self.take_fingerprint((model, &found), &dir).await?
                    }
                    _ => Err(ModelError::Changed),
                },
                Err(failure) => Err(failure),
            };
            let Err(failure) = taken else { continue };
            let what = format!("the fingerprint of {model}: {}", error_chain(&failure));
            match failure {
                ModelError::Changed
                | ModelError::Fetch(
                    FetchError::Unreachable | FetchError::RevisionMissing | FetchError::Refused(_),
                ) => plan.lose(what)?,
                // It may pass, so nothing is given up for it.
                _ => bail!("{what}; run this again"),
            }
            self.store.set_note(&model.to_string(), &LostFingerprint)?;
        }
        Ok(())
    }

    async fn relist_images(&mut self, plan: &mut CatchUp) -> anyhow::Result<()> {
        let entries = self.state.engine.entries.values();
        for (id, image) in entries
            .map(|it| (it.id, it.commitment.image.clone()))
            .collect::<Vec<_>>()
        {
            if self.store.note::<Unlisted>(&id.0.to_string())?.is_some() {
                match self.screen(self.clock.now(), id, SCREEN_LIMIT_S).await? {
                    Ok(_) => {}
                    Err(Stop::Void(why)) => bail!("the files of {image}: {why}; run this again"),
                    Err(why) => plan.lose(format!("the files of {image}: {why}"))?,
                }
                self.store.remove_note::<Unlisted>(&id.0.to_string())?;
            }
        }
        Ok(())
    }
}
