//! The standings, read from the store of a worker that may be running.

use jiff::Timestamp;
use reax_api::{Activity, View};
use reax_store::Store;

use super::rollback::require_current;
use crate::config::{Config, effective_rulebook, paths};
use crate::publish::{ChainReading, Situation, public_view};

pub struct Standings {
    pub view: View,
    /// Why the last cycle left something undone.
    pub blocked_reasons: Vec<String>,
}

pub fn standings(config: &Config, now: Timestamp) -> anyhow::Result<Standings> {
    let store = Store::open_read_only(&config.store_path())?;
    require_current(config, &store)?;
    let state = store.state()?;
    let config = &Config {
        rulebook: effective_rulebook(&config.rulebook, &store, &state, now)?,
        ..config.clone()
    };
    let blocked_reasons = store.blocked_reasons()?;
    let activity = match (blocked_reasons.is_empty(), &state.model.open_draw) {
        (false, _) => Activity::Abstaining,
        (true, Some(_)) => Activity::Evaluating,
        (true, None) => Activity::Idle,
    };
    let situation = Situation {
        activity,
        now,
        chain: &ChainReading::default(),
        public_key: paths::read_signer(config)?.key.verifying_key(),
    };
    Ok(Standings {
        view: public_view(&store, &state, config, &situation)?,
        blocked_reasons,
    })
}
