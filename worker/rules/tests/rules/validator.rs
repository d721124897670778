//! A validator's reading of the two state files, written from their specification and stricter than
//! it: no key may be one that a validator does not read, or a private one.

use std::collections::BTreeSet;

use serde_json::Value;

/// A type ends in `?` if it may be null, and in `!` if the key is required.
type Shape = &'static [(&'static str, &'static str)];

const FILE: Shape = &[("version", "int!"), ("tracks", "map!")];
const MODEL_TRACK: Shape = &[
    ("champion", "text"),
    ("cochamps", "list"),
    ("cochamps_since", "number?"),
    ("former_sets", "list"),
    ("submissions", "map"),
];
const SUBMISSION: Shape = &[
    ("key", "text!"),
    ("uid", "int!"),
    ("hotkey", "text!"),
    ("coldkey", "text!"),
    ("track_id", "text!"),
    ("repo", "text!"),
    ("revision", "text!"),
    ("first_seen_block", "int!"),
    ("first_seen_ts", "number!"),
    ("status", "text"),
    ("score", "number?"),
    ("by_tier", "map"),
    ("delta_checked", "bool"),
    ("champion_since_ts", "number?"),
    ("first_pass_ts", "number?"),
    ("confirm_after_ts", "number?"),
    ("cutoff_hold_until_ts", "number?"),
    ("chain_commit_block", "int?"),
    ("chain_commit_ts", "number?"),
    ("nonproc", "number?"),
    ("params", "int?"),
    ("base_id", "text"),
    ("hash_named", "text"),
    ("hash_unnamed", "text"),
    ("hash_backbone", "text"),
    ("derived_from", "text"),
    ("draw1", "text"),
    ("first_gain", "number?"),
    ("reason", "text"),
    ("wait_kind", "text"),
    ("close_draws", "list"),
    ("history", "list"),
];
const ROW: Shape = &[
    ("kind", "text!"),
    ("ts", "number!"),
    ("slot", "number"),
    ("k1a", "bool"),
    ("flags", "list"),
    ("scoring_regime", "text"),
    ("s_v51", "number"),
    ("incumbent", "number?"),
];
const ENGINE_TRACK: Shape = &[
    ("champion", "map?"),
    ("challenger", "map?"),
    ("history", "list"),
    ("results", "map"),
    ("first_seen", "map"),
    ("owners", "map"),
    ("not_owner", "list"),
    ("copy_strikes", "map"),
    ("copy_paused_until", "map"),
];
const CHAMPION: Shape = &[
    ("digest", "text!"),
    ("hotkey", "text!"),
    ("uid", "int!"),
    ("score", "number!"),
    ("crowned_block", "int!"),
];
const CHALLENGER: Shape = &[
    ("digest", "text!"),
    ("hotkey", "text!"),
    ("uid", "int"),
    ("measurements", "list!"),
    ("slot_utc", "text"),
];
const RESULT: Shape = &[
    ("digest", "text!"),
    ("track", "text!"),
    ("ok", "bool!"),
    ("score", "number"),
    ("block", "int"),
    ("reason", "text"),
];
const EVENT: Shape = &[
    ("event", "text!"),
    ("block", "int!"),
    ("digest", "text!"),
    ("hotkey", "text!"),
    ("score", "number"),
    ("slot_utc", "text"),
];
const STATUSES: &str = "queued pending_verification pending_confirm champion former_champion not_better rejected withdrawn";
const FAKES: [&str; 3] = [
    "no safetensors weights listed",
    "weights are identical to the declared base model",
    "hub revision does not match the committed revision",
];

#[track_caller]
fn check(value: &Value, shape: Shape) {
    let object = value.as_object().unwrap();
    assert!(
        object
            .keys()
            .all(|key| shape.iter().any(|(known, _)| known == key)),
        "{value}"
    );
    for (key, kind) in shape {
        let fits = match (object.get(*key), kind.trim_end_matches(['?', '!'])) {
            (None, _) => !kind.ends_with('!'),
            (Some(Value::Null), _) => kind.ends_with('?'),
            (Some(field), "int") => field.is_u64(),
            (Some(field), "number") => field.is_number(),
            (Some(field), "text") => field.is_string(),
            (Some(field), "bool") => field.is_boolean(),
            (Some(field), "list") => field.is_array(),
            (Some(field), _) => field.is_object(),
        };
        assert!(fits, "{key} of {value}");
    }
}

fn list(value: &Value) -> impl DoubleEndedIterator<Item = &Value> + Clone {
    value.as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// All are keys.
#[derive(Debug, Default, PartialEq)]
pub struct Models {
    /// Ranks 1 to 3: those who can be paid, and into how many parts the rank is split.
    pub ranks: Vec<(BTreeSet<String>, usize)>,
    /// Passed entries, champions aside, that may get a keep-alive.
    pub kept_alive: BTreeSet<String>,
    pub provisional: BTreeSet<String>,
    pub fakes: BTreeSet<String>,
}

pub fn read_models(file: &Value) -> Models {
    check(file, FILE);
    let track = &file["tracks"]["generalist"];
    check(track, MODEL_TRACK);
    let all = track["submissions"].as_object().unwrap();
    let mut read = Models::default();
    let is_v5 = |submission: &Value| {
        submission["by_tier"]
            .as_object()
            .unwrap()
            .keys()
            .eq(["N", "T"])
    };
    let ranks = |key: &&str, status: &str| {
        let submission = &all[*key];
        let score = all[*key]["score"].as_f64().unwrap_or(0.0);
        submission["status"] == status
            && submission["delta_checked"] == true
            && score > if is_v5(submission) { 0.0 } else { 36.8 }
    };
    let seat = text(&track["champion"]);
    let group = list(&track["cochamps"]).map(text);
    assert!(group.clone().next().is_none() || group.clone().any(|key| key == seat));
    let holders = group
        .clone()
        .filter(|key| ranks(key, "pending_confirm"))
        .chain(
            [seat]
                .into_iter()
                .filter(|key| !key.is_empty() && ranks(key, "champion")),
        );
    read.ranks.push((
        holders.map(Into::into).collect(),
        group.clone().count().max(1),
    ));

    let sets = list(&track["former_sets"]).map(|set| {
        (
            set["since"].as_i64().unwrap(),
            list(&set["keys"]).map(text).collect(),
        )
    });
    let mut former: Vec<(i64, Vec<&str>)> = sets.collect();
    for (key, submission) in all {
        check(submission, SUBMISSION);
        list(&submission["history"]).for_each(|row| check(row, ROW));
        let status = text(&submission["status"]);
        let reason = text(&submission["reason"]);
        let commitment = format!(
            "reax-spec/1:generalist:{}@{}",
            text(&submission["repo"]),
            text(&submission["revision"])
        );
        assert!(submission["key"] == *key && STATUSES.split(' ').any(|known| known == status));
        assert!(
            *key == format!("{}|{commitment}", text(&submission["hotkey"]))
                || status == "withdrawn"
        );
        assert!(
            !reason.contains(text(&submission["repo"]))
                && ["", "infra", "miner"].contains(&text(&submission["wait_kind"]))
        );
        assert!(
            submission["by_tier"]
                .as_object()
                .unwrap()
                .values()
                .all(|private| private == 0.0)
        );
        assert!(
            submission["nonproc"].is_null()
                || submission["nonproc"] == 0.0
                || submission["nonproc"] == 100.0
        );

        if status == "former_champion"
            && !former.iter().any(|(_, keys)| keys.contains(&key.as_str()))
        {
            former.push((submission["champion_since_ts"].as_i64().unwrap(), vec![key]));
        }
        let is_flagged = list(&submission["history"]).any(|row| row["kind"] == "review_flag");
        let is_close_call = list(&submission["close_draws"]).next().is_some()
            && submission["delta_checked"] == true;
        let is_fake = (reason.starts_with("waiting for the repo") && reason.contains("404"))
            || (status == "rejected" && FAKES.iter().any(|fake| reason.contains(fake)));
        let is_pending =
            ranks(&key.as_str(), "pending_confirm") && !group.clone().any(|member| member == key);
        assert!(!is_pending || submission["first_pass_ts"].is_number());
        let waits = ["queued", "pending_verification"].contains(&status)
            && (submission["score"].is_null() || is_close_call);
        read.kept_alive
            .extend((is_pending && !is_flagged).then(|| key.clone()));
        read.provisional
            .extend((waits && !is_flagged).then(|| key.clone()));
        read.fakes.extend(is_fake.then(|| key.clone()));
    }
    former.sort();
    read.ranks
        .extend(former.iter().rev().take(2).map(|(_, keys)| {
            (
                keys.iter()
                    .copied()
                    .filter(|key| ranks(key, "former_champion"))
                    .map(Into::into)
                    .collect(),
                keys.len(),
            )
        }));
    read
}

/// All are digests.
#[derive(Debug, Default, PartialEq)]
pub struct Engines {
    /// With the block of its crowning.
    pub champion: Option<(String, u64)>,
    /// The two dethroned last, each with the block of that, and whether its result allows a place.
    pub former: Vec<(String, u64, bool)>,
    pub challenger: Option<String>,
    /// Those with no result.
    pub waiting: BTreeSet<String>,
}

pub fn read_engines(file: &Value) -> Engines {
    check(file, FILE);
    let track = &file["tracks"]["dm-all"];
    check(track, ENGINE_TRACK);
    let results = track["results"].as_object().unwrap();
    let mut read = Engines::default();
    for result in results.values() {
        check(result, RESULT);
    }
    if let champion @ Value::Object(_) = &track["champion"] {
        check(champion, CHAMPION);
        assert_eq!(
            track["owners"][text(&champion["digest"])],
            champion["hotkey"]
        );
        read.champion = Some((
            text(&champion["digest"]).into(),
            champion["crowned_block"].as_u64().unwrap(),
        ));
    }
    if let challenger @ Value::Object(_) = &track["challenger"] {
        check(challenger, CHALLENGER);
        assert!(
            list(&challenger["measurements"])
                .all(|row| row[0].is_u64() && row[1].is_number() && row[2].is_string())
        );
        read.challenger = Some(text(&challenger["digest"]).into());
    }
    let mut holder = None;
    for event in list(&track["history"])
        .rev()
        .take(50)
        .collect::<Vec<_>>()
        .into_iter()
        .rev()
    {
        check(event, EVENT);
        let next = (event["event"] == "crowned").then(|| text(&event["digest"]));
        if let (Some(beaten), Some(_)) = (std::mem::replace(&mut holder, next), next) {
            let is_valid =
                results[beaten]["ok"] == true && results[beaten]["score"].as_f64() >= Some(1.03);
            read.former.insert(
                0,
                (beaten.into(), event["block"].as_u64().unwrap(), is_valid),
            );
        }
    }
    read.former.truncate(2);
    assert_eq!(
        holder,
        read.champion.as_ref().map(|champion| champion.0.as_str())
    );
    let seen = track["first_seen"].as_object().unwrap().iter();
    let waiting = seen.inspect(|(_, seen)| assert!(seen[0].is_u64() && seen[1].is_string()));
    read.waiting = waiting
        .map(|(digest, _)| digest.clone())
        .filter(|digest| !results.contains_key(digest))
        .collect();
    read
}
