//! Opening a draw: its number is logged first, and a later block then seeds it.

use std::collections::HashSet;
use std::fs::File;
use std::time::Duration;

use jiff::Timestamp;
use reax_protocol::fingerprint::Sha256;
use reax_rules::audit::{Record, SeedBlock};
use reax_rules::{DrawKind, Event, Group, OpenDraw, Outcome, Rules};
use sealed_pools::{Draw, DrawError, DrawSeed, Pool};

use crate::api::Activity;
use crate::chain::BlockHash;
use crate::config::paths::{self, Lock};
use crate::pools::{Pools, PreparedDraw};
use crate::scheduler::cycle::{Cause, Worker};
use crate::store::{Announcement, DrawRecord, Private};

const BLOCK_POLL: Duration = Duration::from_secs(2);
/// Then the cycle abstains, and the next one waits on for the same block.
const BLOCK_POLLS: usize = 90;

impl Worker {
    pub fn pools(&self) -> Pools<'_> {
        Pools {
            config: &self.config,
            store: &self.store,
        }
    }

    fn load_pool(&self, kind: DrawKind, opened: Timestamp) -> Result<Pool, Cause> {
        let rules = self.config.rulebook.for_draw(kind, opened);
        Ok(self
            .pools()
            .load(self.state.pool_for(rules, kind, opened), rules)?)
    }

    fn select(
        &self,
        pool: &Pool,
        group: &Group,
        opened: Timestamp,
        seed: DrawSeed,
    ) -> Result<Result<Draw, DrawError>, Cause> {
        let mut excluded = HashSet::new();
        for &earlier in &group.disjoint_from {
            excluded.extend(
                self.store
                    .draw(earlier)?
                    .into_iter()
                    .flat_map(|it| it.item_ids),
            );
        }
        let quotas = self
            .config
            .rulebook
            .for_draw(group.kind, opened)
            .draw_of(group.kind);
        Ok(pool.draw(
            &quotas,
            &self.store.usage()?,
            &excluded,
            opened.as_second(),
            seed,
        ))
    }

    /// Logs the pool's root if it is new, and then the draw, if the pool can supply one.
    pub async fn open_draw(&mut self, group: &Group, planned: Timestamp) -> Result<Outcome, Cause> {
        let turn = paths::turn(&self.config, Lock::Pool).await?;
        let now = self.clock.now().max(planned);
        let rules = self.config.rulebook.for_draw(group.kind, now).clone();
        let pool = self.load_pool(group.kind, now)?;
        let is_round = matches!(group.kind, DrawKind::SlotRound { .. });
        let earlier_round = group.disjoint_from.first().filter(|_| is_round);
        let is_later_round = earlier_round.is_some();
        let earlier_round = earlier_round
            .map(|&it| self.store.draw(it))
            .transpose()?
            .flatten();
        if earlier_round.is_some_and(|it| it.pool_version != pool.version()) {
            return Ok(Outcome::SlotEnded);
        }
        match self.select(&pool, group, now, DrawSeed::from_number(0))? {
            Ok(_) => {}
            Err(_) if is_later_round => return Ok(Outcome::SlotEnded),
            Err(error) => return Err(error.into()),
        }
        let tree = pool.tree(&self.secret);
        let root = Sha256(tree.root());
        if !self.store.has_pool(&root.0)? {
            let record = Record::Pool {
                version: pool.version().into(),
                rows: tree.leaves().len(),
                root,
            };
            self.ledger()
                .record(now, &rules, &[], &[record], Private::Pool(&tree))?;
        }
        drop((pool, tree));

        let (draw, seed_block) = (self.state.next_draw(), self.chain.seed_block().await?);
        let (SeedBlock::Future(block) | SeedBlock::Known(block)) = seed_block;
        let record = Record::Draw {
            draw,
            group: group.clone(),
            planned,
            pool: root,
            seed_block,
        };
        let opened = Event::DrawOpened {
            draw,
            group: group.clone(),
        };
        let announcement = Announcement {
            seed_block: block,
            pool_root: root.0,
        };
        self.ledger().record(
            now,
            &rules,
            &[opened],
            &[record],
            Private::Announced(draw, &announcement),
        )?;
        self.publish(Activity::Evaluating);
        self.play_open_draw(turn).await
    }

    /// Also after a restart. A draw is given up if the pool has changed under it.
    pub async fn play_open_draw(&mut self, pool_turn: File) -> Result<Outcome, Cause> {
        let Some(open) = self.state.open_draw.clone() else {
            return Ok(Outcome::DrawLost);
        };
        let rules = self
            .config
            .rulebook
            .for_draw(open.group.kind, open.opened)
            .clone();
        let live = match self.store.draw(open.number)? {
            Some(record) => self
                .pools()
                .rebuild(&self.secret, (open.number, &record), &rules)?
                .inspect(|_| tracing::info!("resuming draw {}", open.number.0)),
            None => self.seed(&open, &rules).await?,
        };
        drop(pool_turn);
        let Some(live) = live else {
            tracing::warn!(
                "giving up draw {}: the pool has changed under it",
                open.number.0
            );
            return Ok(Outcome::DrawLost);
        };
        Ok(Outcome::Draw(self.play(&live, &open.group, &rules).await?))
    }

    /// Draws, and stores the draw before any model sees it.
    async fn seed(
        &mut self,
        open: &OpenDraw,
        rules: &Rules,
    ) -> Result<Option<PreparedDraw>, Cause> {
        let (number, block) = (
            open.number,
            self.store.announcement(open.number)?.seed_block,
        );
        let block_hash = self.await_block(block).await?.as_str().to_owned();
        let Some((live, drawn, pool)) = self.choose_items(open, &block_hash)? else {
            return Ok(None);
        };
        let record = Record::Seeded {
            draw: number,
            block,
            block_hash,
        };
        let now = self.clock.now();
        self.ledger().record(
            now,
            rules,
            &[],
            &[record],
            Private::Drawn(number, &drawn, &pool),
        )?;
        self.publish(Activity::Evaluating);
        Ok(Some(live))
    }

    /// `None` if the pool is not the announced one, or cannot supply the draw.
    pub fn choose_items(
        &self,
        open: &OpenDraw,
        block_hash: &str,
    ) -> Result<Option<(PreparedDraw, DrawRecord, Pool)>, Cause> {
        let (number, announced) = (open.number, self.store.announcement(open.number)?);
        let pool = self.load_pool(open.group.kind, open.opened)?;
        let seed = DrawSeed::derive(&self.secret, block_hash, number.0.into());
        let draw = self.select(&pool, &open.group, open.opened, seed)?.ok();
        let draw = draw.filter(|_| pool.tree(&self.secret).root() == announced.pool_root);
        let Some(live) = draw.map(|draw| PreparedDraw::new(number, draw, &pool)) else {
            return Ok(None);
        };
        let drawn = DrawRecord {
            block: announced.seed_block,
            block_hash: block_hash.into(),
            pool_version: live.pool_version.clone(),
            prompts_sha256: live.questions.sha256(),
            item_ids: live
                .draw
                .items()
                .iter()
                .map(|item| item.id.clone())
                .collect(),
        };
        Ok(Some((live, drawn, pool)))
    }

    async fn await_block(&self, block: u64) -> Result<BlockHash, Cause> {
        for _ in 0..BLOCK_POLLS {
            if let Some(hash) = self.chain.finalised_hash(block).await? {
                return Ok(hash);
            }
            tokio::time::sleep(BLOCK_POLL).await;
        }
        Err(Cause::NoBlock(block))
    }
}
