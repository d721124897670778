//! Turns the owner's marker files on models, and the config's two lists, into orders.

use std::collections::BTreeSet;
use std::path::Path;
use std::{fs, io};

use reax_common::files;
use reax_common::text::sanitize;
use reax_rules::engine::quoted;
use reax_rules::model::{Commitment, EntryId};
use reax_rules::owner::{Act, Matter, Subject, Verdict};
use reax_rules::{Hotkey, Revision, Rules, State};

use crate::config::{EntryPattern, WorkerSettings};
use crate::scheduler::blocked::Cause;
use crate::scheduler::context::Context;

const MAX_REASON_BYTES: usize = 1000;
const USUAL_REASON: &str = "by the owner's review";
/// The lists know their own orders by these words. Never reword them.
const LISTED: &str = "by a list in the owner's config";

const ENDINGS: [(&str, Verdict); 3] = [
    ("clear", Verdict::Clear),
    ("hold", Verdict::Hold),
    ("reject", Verdict::Reject),
];

/// A marker acts once: it is renamed when its order is stored. One that names no open or paid entry
/// waits for such an entry.
pub fn take_in_model_markers(context: &Context) -> Result<(), Cause> {
    let config = context.config();
    let rules = config.rulebook.at(context.clock.now());
    let dir = config.review_dir().join("models");
    require_right_names(&dir)?;
    let entries = open_or_paid(&context.state(), rules);
    for (id, commitment) in entries {
        let subject = Subject::Model(id);
        let listed = listed_verdict(&context.state(), &config.worker, rules, id);
        if let Some(verdict) = listed {
            context.rule(subject, verdict, LISTED)?;
        }
        let hotkey = commitment.hotkey.as_str();
        let revision = commitment.model.revision.as_str();
        for (ending, verdict) in ENDINGS {
            let path = dir.join(format!("{hotkey}@{revision}.{ending}"));
            let failed = |source| Cause::Marker {
                path: path.clone(),
                source,
            };
            let Some(reason) = read_reason(&path).map_err(failed)? else {
                continue;
            };
            if verdict != Verdict::Clear || is_held(&context.state(), subject, rules) {
                context.rule(subject, verdict, &reason)?;
            }
            fs::rename(&path, path.with_added_extension("done")).map_err(failed)?;
        }
    }
    Ok(())
}

/// A hold that is passed over would have its entry crowned or paid.
fn require_right_names(dir: &Path) -> Result<(), Cause> {
    let unusable = |source| Cause::Marker {
        path: dir.into(),
        source,
    };
    let files = match fs::read_dir(dir) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        files => files.map_err(unusable)?,
    };
    for file in files {
        let name = file.map_err(unusable)?.file_name();
        let name = name.to_string_lossy();
        if !name.starts_with('.') && !name.ends_with(".done") && !is_marker_name(&name) {
            let form = "HOTKEY@REVISION with 40 digits, and then .hold, .clear or .reject";
            return Err(unusable(io::Error::other(format!(
                "{} is not named {form}",
                quoted(&name)
            ))));
        }
    }
    Ok(())
}

fn is_marker_name(name: &str) -> bool {
    let parts = name
        .split_once('@')
        .and_then(|(hotkey, rest)| Some((hotkey, rest.split_once('.')?)));
    parts.is_some_and(|(hotkey, (revision, ending))| {
        Hotkey::try_from(hotkey.to_owned()).is_ok()
            && revision.parse::<Revision>().is_ok()
            && ENDINGS.iter().any(|(known, _)| *known == ending)
    })
}

fn open_or_paid(state: &State, rules: &Rules) -> Vec<(EntryId, Commitment)> {
    let active = state.model.all_active().map(|entry| entry.id);
    let paid = state.placed(rules).filter_map(|subject| match subject {
        Subject::Model(id) => Some(id),
        Subject::Engine(_) => None,
    });
    let ids = BTreeSet::from_iter(active.chain(paid)).into_iter();
    ids.map(|id| (id, state.model.entries[&id].commitment.clone()))
        .collect()
}

/// An award that nobody holds is cleared only by a look at its evidence.
fn is_held(state: &State, subject: Subject, rules: &Rules) -> bool {
    let matter = state.matter(subject, rules);
    matter.is_some_and(|(matter, _)| matter != Matter::Award)
        || state.hold_on(subject, rules).is_some()
}

/// A name stays in its list, so it must not undo what the owner decides later.
fn listed_verdict(
    state: &State,
    lists: &WorkerSettings,
    rules: &Rules,
    id: EntryId,
) -> Option<Verdict> {
    let subject = Subject::Model(id);
    let commitment = &state.model.entries[&id].commitment;
    let is_in = |list: &[EntryPattern]| list.iter().any(|pattern| pattern.matches(commitment));
    if is_in(&lists.hold) {
        let mut orders = state.review_queue.orders_on(subject);
        let latest = orders.rfind(|(_, order)| order.reason == LISTED);
        let has_acted = latest.is_some_and(|(_, order)| {
            matches!(
                order.act,
                Act::Rule {
                    verdict: Verdict::Hold,
                    ..
                }
            )
        });
        return (!has_acted).then_some(Verdict::Hold);
    }
    let can_clear = || match state.hold_on(subject, rules) {
        Some(hold) => hold.reason == LISTED,
        None => matches!(state.matter(subject, rules), Some((Matter::Flag, _))),
    };
    (is_in(&lists.clear) && can_clear()).then_some(Verdict::Clear)
}

fn read_reason(path: &Path) -> io::Result<Option<String>> {
    match files::read_text(path, MAX_REASON_BYTES) {
        Ok(text) => {
            let reason = sanitize(&text);
            let reason = Some(reason.trim()).filter(|reason| !reason.is_empty());
            Ok(Some(reason.unwrap_or(USUAL_REASON).into()))
        }
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error),
    }
}
