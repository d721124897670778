//! Runs the demo's competition up to its first crowning.

use std::net::SocketAddr;

use anyhow::anyhow;
use jiff::SignedDuration;
use reax_api::View;
use reax_common::clock::Clock;
use reax_common::text::sanitize;
use reax_rules::model::Stage;
use reax_rules::next_due;

use super::entries::enter_all;
use super::owner::{DemoOptions, approve, set_up_worker};
use super::story::sentence;
use crate::exit;
use crate::owner::{serve_api, standings};
use crate::scheduler::{Scheduler, Scope};

/// A first draw, a close call, a confirmation and a slot need four; the rest is for engines and retries.
const MAX_CYCLES: usize = 40;
/// Validators refuse a log that is dated ahead, so the skipped waits lie in the past.
const HEAD_START: SignedDuration = SignedDuration::from_hours(14 * 24);

/// A demo that has ended. It serves the API for as long as it is kept.
pub struct Demo {
    pub address: SocketAddr,
    pub champion_uid: u16,
    pub view: View,
    _scheduler: Scheduler,
}

/// `tell` is given each sentence of the story.
pub async fn run_demo(options: &DemoOptions, tell: fn(&str)) -> anyhow::Result<Demo> {
    tell("Setting up a worker, a pool of generated items, and a few miners.");
    let (config, engine) = set_up_worker(options).await?;
    enter_all(&config, engine, options.is_offline).await?;
    let clock = Clock::behind(HEAD_START);
    let mut scheduler = Scheduler::open(config.clone(), clock.clone()).await?;
    scheduler
        .context
        .journal()
        .observe(Box::new(move |state, event| {
            if let Some(sentence) = sentence(state, event) {
                tell(&sanitize(&sentence));
            }
        }));
    let address = serve_api(&scheduler, &config.api).await?;
    tell(&format!(
        "The clock starts two weeks ago, and skips every wait. Watch at http://{address}/\n"
    ));
    compete(&mut scheduler).await?;

    let state = scheduler.context.state();
    let champion = state
        .model
        .holders()
        .first()
        .and_then(|id| state.model.entries.get(id));
    let champion = champion.ok_or_else(|| exit::refused(anyhow!("no entry was crowned")))?;
    let champion_uid = champion.commitment.uid;
    approve(&config, &champion.commitment, clock.now())?;
    tell(&format!(
        "The owner signs the award, so validators would now pay UID {champion_uid}."
    ));
    scheduler.context.publish();
    Ok(Demo {
        address,
        champion_uid,
        view: standings(&config, clock.now())?.view,
        _scheduler: scheduler,
    })
}

async fn compete(scheduler: &mut Scheduler) -> anyhow::Result<()> {
    for _ in 0..MAX_CYCLES {
        // The engine track's host faults cost nothing, and it tries again by itself.
        let cycle = scheduler.cycle().await;
        if let Some(blocked) = cycle
            .iter()
            .find(|blocked| blocked.scope != Scope::EngineTrack)
        {
            return Err(exit::host_fault(anyhow!(
                "the cycle abstained: {}",
                blocked.reason
            )));
        }
        let context = &scheduler.context;
        let state = context.state();
        if state
            .model
            .entries
            .values()
            .any(|entry| entry.stage == Stage::CloseCall)
        {
            continue;
        }
        // A crowning sends the others back to the queue; the demo ends with the first.
        let due = next_due(&state, &context.config().rulebook, context.clock.now());
        let Some(due) = due.filter(|_| state.model.title.is_none()) else {
            break;
        };
        tracing::info!("the clock skips to {due:.0}");
        context.clock.skip_to(due);
    }
    Ok(())
}
