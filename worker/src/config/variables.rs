//! Upstream's `REAX_*` variables, which override the config's keys of the same meaning.

use toml::{Table, Value};

use super::rulebook::RULEBOOK;

const PREFIX: &str = "REAX_";
const FINNEY: &str = "wss://entrypoint-finney.opentensor.ai:443";
/// Read where the log is set up.
const LOG_LEVEL: &str = "LOG_LEVEL";

type Reader = fn(&str) -> Option<Value>;

const KEYS: [(&str, &str, Reader); 27] = [
    ("COMPETITIONS_STATE_DIR", "remote.dir", text),
    ("WORKER_HEARTBEAT_S", "remote.heartbeat_s", number),
    ("AWARD_APPROVALS", "remote.approvals", text),
    ("AWARD_APPROVAL_PUBKEY", "remote.approval_key", text),
    ("WORKER_POLL_S", "worker.poll_s", number),
    ("SPEC_HOLD", "worker.hold", list),
    ("SPEC_REVIEW_CLEAR", "worker.clear", list),
    ("NETWORK", "chain.endpoints", network),
    ("NETUID", "chain.netuid", number),
    ("SPEC_SEALED_DIR", "pools.sealed_dir", text),
    ("SPEC_V5_POOL_DIR", "pools.v5_dir", text),
    ("SPEC_V5_PANEL", "pools.panel", text),
    ("SPEC_WORK_DIR", "models.cache", |dir| {
        text(&format!("{dir}/cache"))
    }),
    ("SPEC_MIN_FREE_GB", "models.min_free_gib", number),
    ("SPEC_CPUS", "sandbox.cpus", number),
    ("SPEC_CONTAINER_MEM", "sandbox.memory_mib", memory),
    ("SPEC_DOCKER_RUNTIME", "sandbox.runtime", text),
    ("ENGINE_WORKDIR", "engine.workdir", text),
    ("ENGINE_REVIEW_DIR", "engine.review_dir", text),
    ("ENGINE_GPU", "engine.gpu", text),
    ("ENGINE_MEMORY", "engine.memory_mib", memory),
    ("ENGINE_CPUS", "engine.cpus", number),
    ("ENGINE_DOCKER_RUNTIME", "engine.runtime", text),
    ("ENGINE_REGISTRIES", "rulebook.engine.registries", list),
    (
        "ENGINE_MAX_EVALS",
        "rulebook.engine.title.batch_entries",
        number,
    ),
    (
        "SPEC_MAX_EVALS_PER_HOUR",
        "rulebook.queue.runs_per_hour",
        number,
    ),
    ("SPEC_V5_W_N", "rulebook.score.w_n", |text| {
        text.parse::<f64>().ok().map(Into::into)
    }),
];

fn text(text: &str) -> Option<Value> {
    Some(text.into())
}

fn number(text: &str) -> Option<Value> {
    let number = text.parse::<f64>().ok()?;
    Some(if number.fract() == 0.0 {
        (number as i64).into()
    } else {
        number.into()
    })
}

fn list(text: &str) -> Option<Value> {
    Some(
        text.split(',')
            .map(str::trim)
            .filter(|part| !part.is_empty())
            .collect::<Vec<_>>()
            .into(),
    )
}

fn network(text: &str) -> Option<Value> {
    let endpoint = if text == "finney" { FINNEY } else { text };
    endpoint.contains("://").then(|| vec![endpoint].into())
}

/// Parses a size in Docker's form, such as `64g`, into MiB.
fn memory(text: &str) -> Option<Value> {
    let text = text.to_ascii_lowercase();
    let (digits, mib) = text
        .strip_suffix('g')
        .map(|digits| (digits, 1024))
        .or(text.strip_suffix('m').map(|digits| (digits, 1)))?;
    Some((i64::from(digits.parse::<u32>().ok()?) * mib).into())
}

fn variables() -> impl Iterator<Item = (String, String)> {
    let texts = std::env::vars_os()
        .map(|(name, value)| [name, value].map(|text| text.to_string_lossy().trim().to_owned()));
    texts
        .filter_map(|[name, value]| Some((name.strip_prefix(PREFIX)?.into(), value)))
        .filter(|(_, value)| !value.is_empty())
}

/// The variables that are set and have no meaning here.
pub fn ignored() -> Vec<String> {
    let is_ignored =
        |name: &String| name != LOG_LEVEL && KEYS.iter().all(|(known, ..)| known != name);
    let mut names: Vec<_> = variables()
        .map(|(name, _)| name)
        .filter(is_ignored)
        .collect();
    names.sort();
    names
        .into_iter()
        .map(|name| format!("{PREFIX}{name}"))
        .collect()
}

pub fn log_level() -> Option<tracing::Level> {
    match variables()
        .find(|(name, _)| name == LOG_LEVEL)?
        .1
        .to_ascii_uppercase()
        .as_str()
    {
        "WARNING" => Some(tracing::Level::WARN),
        "CRITICAL" => Some(tracing::Level::ERROR),
        level => level.parse().ok(),
    }
}

/// Sets the keys that variables name, and gives those variables. A rule is set in every version.
pub fn apply(config: &mut Table) -> Result<Vec<String>, String> {
    let mut used = Vec::new();
    for (name, text) in variables() {
        let Some((_, key, read)) = KEYS.iter().find(|(known, ..)| *known == name) else {
            continue;
        };
        let value =
            read(&text).ok_or_else(|| format!("{PREFIX}{name} is no valid value for {key}"))?;
        match key.split_once('.') {
            Some((RULEBOOK, rule)) => {
                for version in versions(config) {
                    set(version, rule, value.clone());
                }
            }
            _ => set(config, key, value),
        }
        used.push(format!("{PREFIX}{name}"));
    }
    Ok(used)
}

/// The rulebook's versions. If none applies from the beginning of time, an empty one is added first.
/// It stands for the published rules.
fn versions(config: &mut Table) -> impl Iterator<Item = &mut Table> {
    let versions = config
        .entry(RULEBOOK)
        .or_insert(Value::Array(Vec::new()))
        .as_array_mut();
    versions.into_iter().flat_map(|versions| {
        if versions
            .first()
            .is_none_or(|first| first.get("starts").is_some())
        {
            versions.insert(0, Table::new().into());
        }
        versions.iter_mut().filter_map(Value::as_table_mut)
    })
}

fn set(table: &mut Table, key: &str, value: Value) {
    match key.split_once('.') {
        Some((name, rest)) => {
            let inner = table
                .entry(name)
                .or_insert(Table::new().into())
                .as_table_mut();
            if let Some(inner) = inner {
                set(inner, rest, value);
            }
        }
        None => {
            table.insert(key.into(), value);
        }
    }
}
