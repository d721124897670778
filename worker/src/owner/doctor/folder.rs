//! The worker's own files: its keys, its store and its pool.

use jiff::Timestamp;
use reax_common::text::error_chain;
use reax_rules::model::ProbeKey;
use reax_store::{FORMAT, Store, StoreError, StoreFailure};
use sealed_pools::DrawSeed;

use super::finding::{CheckProblem, Finding, OrRemedy, failed, skipped, warning};
use crate::config::{Config, paths};
use crate::pools::{Pools, supply};

const RESTORE: &str =
    "make a folder with `reax-worker init`, or restore a backup as docs/owner/operations.md says";
const CATCH_UP: &str =
    "stop the worker, and run `reax-worker catch-up` as docs/owner/operations.md says";
const TOP_UP: &str = "add items with `reax-worker pool add`, or switch with `pool activate`";

pub fn keys(config: &Config) -> Finding {
    const REMEDY: &str = "restore the file from a backup, with mode 600";
    paths::read_secret(config).or_remedy(REMEDY)?;
    let key = paths::read_signer(config)
        .or_remedy(REMEDY)?
        .key
        .verifying_key();
    match config.exposed_folder() {
        Some(path) => Err(failed(
            format!(
                "{} lies in remote.dir, which validators copy",
                path.display()
            ),
            "move one of them",
        )),
        None => Ok(format!("the public key is {}", hex::encode(key))),
    }
}

pub fn open(config: &Config) -> Result<Store, CheckProblem> {
    let store = Store::open_read_only(&config.store_path());
    let remedy = match store {
        Err(StoreError::InUse(_)) => "stop the worker of the earlier release",
        _ => RESTORE,
    };
    store.or_remedy(remedy)
}

pub fn store(config: &Config) -> Finding {
    let store = open(config)?;
    store.check_pages().or_remedy(RESTORE)?;
    let keys =
        paths::read_secret(config).and_then(|secret| Ok((secret, paths::read_signer(config)?)));
    let (secret, signer) = keys.map_err(|_| skipped("it needs the keys"))?;
    store
        .check_key(&ProbeKey::of_secret(&secret))
        .or_remedy(RESTORE)?;
    store.verified_state(&signer.keyring()).map_err(|error| {
        let remedy = match error {
            StoreError::RolledBack { .. }
            | StoreError::Restored
            | StoreError::KeptLogLost(_)
            | StoreError::Failed(
                StoreFailure::Event(_) | StoreFailure::Announcement(_) | StoreFailure::LogEntry(_),
            ) => CATCH_UP,
            _ => RESTORE,
        };
        failed(error_chain(&error), remedy)
    })?;
    let entries = store.log_length().or_remedy(RESTORE)?;
    Ok(format!(
        "format {FORMAT}, with {entries} entries in the log"
    ))
}

/// Whether it can be drawn from, and for how long.
pub fn pool(config: &Config) -> (Finding, Finding) {
    const REMEDY: &str =
        "fix the file as docs/owner/pools.md says, or name the pools' folders under [pools]";
    let rules = config.rules_now();
    let now = Timestamp::now();
    let load = || {
        config
            .worker
            .generalist
            .then_some(())
            .ok_or(skipped("worker.generalist is off"))?;
        let store = open(config).map_err(|_| skipped("it needs the store"))?;
        let (state, usage) = store
            .at_one_moment(|store| Ok((store.state()?, store.usage()?)))
            .map_err(|_| skipped("it needs the store"))?;
        let pools = Pools {
            config,
            store: &store,
        };
        let version = state.model.pool_at(&rules.for_models(), now);
        let pool = pools.load(version, rules).or_remedy(REMEDY)?;
        let coming = state.model.pool_versions.last();
        let coming = coming.map(|(_, version)| version.as_str());
        for version in [version, coming] {
            pools.require_real(version, rules).or_remedy(REMEDY)?;
        }
        Ok((pool, state, usage))
    };
    let (pool, state, usage) = match load() {
        Ok(loaded) => loaded,
        Err(problem) => return (Err(problem), Err(skipped("it needs the pool"))),
    };
    let runway = || {
        let seed = DrawSeed::from_number(0);
        pool.draw(&rules.draw, &usage, &Default::default(), i64::MAX, seed)
            .or_remedy(TOP_UP)?;
        let runway = pool.runway(&rules.draw, &usage);
        let supply = supply(runway.draws_left, &state, config, now);
        let detail = format!(
            "{runway}; about {:.0} days {}",
            supply.days_left, supply.pace
        );
        if supply.is_low {
            Err(warning(detail, TOP_UP))
        } else {
            Ok(detail)
        }
    };
    (
        Ok(format!(
            "version {} has {} items, and others cannot read them",
            pool.version(),
            pool.item_count()
        )),
        runway(),
    )
}
