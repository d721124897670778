//! New, withdrawn and admitted entries of the model track.

use std::collections::{BTreeSet, HashMap};

use jiff::Timestamp;

use super::admission::NotAModel;
use super::copies::claims::{exact_copies, has_same_tensors};
use super::entry::{Admitted, Commitment, Departure, Entry, Hold, Stage, WaitReason};
use super::event::Event;
use super::faults;
use super::holders::with_bars_followed;
use super::ids::EntryId;
use super::outcome::AdmissionOutcome;
use super::reinstate::reinstate;
use super::settings::TrackRules;
use super::state::State;
use crate::common::{Code, Coldkey, Fault, Metagraph, Neuron, Quota, after, cut};

pub(crate) fn intake(
    state: &State,
    chain: &Metagraph,
    rules: &TrackRules,
    now: Timestamp,
) -> Vec<Event> {
    let by_hotkey: HashMap<_, _> = chain
        .neurons
        .iter()
        .map(|neuron| (&neuron.hotkey, neuron))
        .collect();
    let neuron_of = |entry: &Entry| by_hotkey.get(&entry.commitment.hotkey).copied();
    let mut returning: Vec<_> = chain
        .neurons
        .iter()
        .filter_map(|neuron| returning_entry(state, neuron))
        .collect();
    returning.sort();
    let left = |entry: &Entry| {
        let mut own = state.of_hotkey(&entry.commitment.hotkey);
        let is_replaced = own.any(|other| returning.contains(&other.id));
        departure(entry, neuron_of(entry)).or(is_replaced.then_some(Departure::Changed))
    };
    let mut events = follow_rejected(state, chain, neuron_of);
    for entry in state.all_active() {
        let fits_pool = || {
            state
                .pool_at(rules, now)
                .is_none_or(|version| entry.fits_pool(version, true))
        };
        if let Some(how) = left(entry) {
            events.push(Event::Withdrawn {
                entry: entry.id,
                how,
                may_return: true,
            });
            continue;
        }
        events.extend(neuron_of(entry).and_then(|neuron| rewritten(entry, neuron)));
        if entry.is_under_way() && !(entry.fits(rules.evaluation) && fits_pool()) {
            events.push(Event::Restarted { entry: entry.id });
        }
    }
    if returning.is_empty() {
        events = with_bars_followed(state, events, now);
    } else {
        events.extend(reinstate(state, &events, &returning, rules.slot, now));
    }

    // A decided entry stays, so committing the same model again buys no new attempt.
    let stays = |entry: &Entry| match entry.stage.is_active() {
        true => left(entry).is_none(),
        false => entry.stage != Stage::Withdrawn || returning.contains(&entry.id),
    };
    let quota_of = |coldkey: &Coldkey| {
        let mut quota = Quota::default();
        for entry in state.of_coldkey(coldkey).filter(|entry| !entry.over_limit) {
            let before_end = state.ended.get(&entry.id);
            let before_end = before_end.filter(|_| returning.contains(&entry.id));
            let stage = before_end.map_or(&entry.stage, |ended| &ended.stage);
            quota.count(entry.made, stage.is_open() && stays(entry));
        }
        quota
    };
    let mut quotas = HashMap::new();
    let models = chain
        .neurons
        .iter()
        .filter_map(|neuron| Some((neuron, neuron.model()?)));
    let mut new: Vec<_> = models
        .filter(|(neuron, _)| !same_commitments(state, neuron).any(stays))
        .collect();
    new.sort_by_key(|(neuron, _)| (neuron.since_block(), neuron.uid));
    let first_id = state
        .entries
        .keys()
        .next_back()
        .map_or(1, |last| last.0 + 1);
    for ((neuron, model), entry) in new.into_iter().zip((first_id..).map(EntryId)) {
        let Neuron {
            uid,
            hotkey,
            coldkey,
            registered_block,
            ..
        } = neuron.clone();
        let block = neuron.since_block();
        let made = chain.time_of(block, now).min(now);
        let immune_until = registered_block
            .map(|block| chain.time_of(block.saturating_add(chain.immunity_blocks), now));
        let commitment = Commitment {
            uid,
            hotkey,
            coldkey,
            model: model.clone(),
            block,
        };
        events.push(Event::Committed {
            entry,
            commitment,
            made,
            immune_until,
            seen_block: Some(chain.block),
        });
        let quota = quotas
            .entry(&neuron.coldkey)
            .or_insert_with(|| quota_of(&neuron.coldkey));
        if let Err(reason) = quota.take(made, rules.queue) {
            events.push(Event::OverLimit {
                entry,
                reason: reason.text,
                code: Some(reason.code),
            });
        }
        events.extend(inherited_holds(state, neuron).map(|hold| Event::Held { entry, hold }));
    }
    events
}

/// The entries of this hotkey with the model that it now commits, newest first.
fn same_commitments<'a>(
    state: &'a State,
    neuron: &'a Neuron,
) -> impl DoubleEndedIterator<Item = &'a Entry> {
    state
        .of_hotkey(&neuron.hotkey)
        .rev()
        .filter(|entry| Some(&entry.commitment.model) == neuron.model())
}

/// A commitment that is back with the same UID and text, and was not written since, has never left.
///
/// The wrong row may have made a newer entry meanwhile. That one gives way only to an entry of the
/// row's very block, and only if it has won no title.
fn returning_entry(state: &State, neuron: &Neuron) -> Option<EntryId> {
    let oldest_first: Vec<_> = same_commitments(state, neuron)
        .rev()
        .filter(|entry| entry.commitment.uid == neuron.uid)
        .collect();
    let has_title = |entry: &&Entry| matches!(entry.stage, Stage::Champion | Stage::FormerChampion);
    if oldest_first.iter().any(has_title) {
        return None;
    }
    let newest = oldest_first.last()?.id;
    let is_back = |entry: &&Entry| {
        entry.written_block == neuron.since_block()
            || (entry.id == newest && neuron.is_unchanged_since(entry.written_block))
    };
    oldest_first
        .into_iter()
        .take_while(|entry| entry.stage == Stage::Withdrawn)
        .filter(|entry| state.can_return(entry))
        .find(is_back)
        .map(|entry| entry.id)
}

/// A rejection can be undone only while the entry is committed, so each change of that is recorded.
fn follow_rejected<'a>(
    state: &State,
    chain: &Metagraph,
    neuron_of: impl Fn(&Entry) -> Option<&'a Neuron>,
) -> Vec<Event> {
    let in_rows = chain
        .neurons
        .iter()
        .flat_map(|neuron| same_commitments(state, neuron));
    let rejected = in_rows
        .filter(|entry| matches!(entry.stage, Stage::Rejected { .. }))
        .map(|entry| entry.id)
        .filter(|id| state.ended.contains_key(id));
    let known = &state.rejected_on_chain;
    let ids: BTreeSet<_> = rejected.chain(known.iter().copied()).collect();
    let change = |id: EntryId| {
        let entry = state.entries.get(&id)?;
        let is_committed = departure(entry, neuron_of(entry)).is_none();
        (is_committed != known.contains(&id)).then_some(Event::RejectedSeen {
            entry: id,
            is_committed,
        })
    };
    ids.into_iter().filter_map(change).collect()
}

fn rewritten(entry: &Entry, neuron: &Neuron) -> Option<Event> {
    let block = neuron.since_block();
    (neuron.model().is_some() && block != entry.written_block).then_some(Event::Rewritten {
        entry: entry.id,
        block,
    })
}

/// Withdrawing a model and committing it again ends no review.
fn inherited_holds<'a>(state: &'a State, neuron: &'a Neuron) -> impl Iterator<Item = Hold> {
    let earlier = same_commitments(state, neuron).next();
    earlier
        .into_iter()
        .flat_map(|entry| [entry.next_hold.clone(), entry.hold.clone()])
        .flatten()
}

/// The entries that the worker will make when it reads this snapshot.
pub(crate) fn unseen(
    state: &State,
    chain: &Metagraph,
    rules: &TrackRules,
    now: Timestamp,
) -> Vec<Entry> {
    let mut new = State::default();
    new.apply_all(now, &intake(state, chain, rules, now));
    new.entries.into_values().collect()
}

/// A hotkey under another UID was pruned and has registered again.
fn departure(entry: &Entry, neuron: Option<&Neuron>) -> Option<Departure> {
    match neuron.filter(|neuron| neuron.uid == entry.commitment.uid) {
        None => Some(Departure::Pruned),
        Some(neuron) if neuron.hides_commitment_of(entry.written_block) => None,
        Some(neuron) if neuron.model() != Some(&entry.commitment.model) => Some(Departure::Changed),
        Some(_) => None,
    }
}

pub(crate) fn admit(
    state: &State,
    entry: &Entry,
    outcome: &AdmissionOutcome,
    rules: &TrackRules,
    now: Timestamp,
) -> Vec<Event> {
    let reject = |code: Code, text: &str| Event::rejected(entry.id, code.because(cut(text)));
    // The miner's clock stands still while the host is at fault.
    let tried_for = now.duration_since(entry.first_seen) - entry.excused_until(now);
    let wait_for_repo = || match tried_for.as_secs() >= rules.faults.unreachable_s.into() {
        true => reject(
            Code::RepoUnreachable,
            "the repo or its revision stayed private, gated or missing",
        ),
        false => faults::delay(entry, WaitReason::Repo, rules.faults.retry_s, now),
    };
    let as_not_a_model = |verdict: Event| {
        let mark = (!entry.not_a_model).then_some(Event::NotAModel { entry: entry.id });
        mark.into_iter().chain([verdict]).collect()
    };
    match outcome {
        AdmissionOutcome::Admitted(Admitted {
            fingerprint: Some(fingerprint),
            ..
        }) if has_same_tensors(&fingerprint.hashes, &fingerprint.base_hashes) => {
            let cause = NotAModel::SameAsBase;
            as_not_a_model(reject(cause.code(), cause.problem()))
        }
        AdmissionOutcome::Admitted(package) => {
            let mut events = vec![Event::Admitted {
                entry: entry.id,
                package: package.clone(),
            }];
            events.extend(carry_over(state, entry, package, rules));
            events.extend(exact_copies(state, entry, package));
            events
        }
        AdmissionOutcome::Refused(problems) => vec![reject(Code::Refused, &problems.join("; "))],
        AdmissionOutcome::NotAModel { cause, problems } => {
            as_not_a_model(reject(cause.code(), &problems.join("; ")))
        }
        // As for any admitted entry whose repo closes.
        AdmissionOutcome::RepoUnreachable | AdmissionOutcome::RevisionMissing
            if entry.was_checked_upstream() =>
        {
            faults::charge(entry, Fault::Unknown, rules.faults, now)
        }
        AdmissionOutcome::RepoUnreachable => vec![wait_for_repo()],
        AdmissionOutcome::RevisionMissing => as_not_a_model(wait_for_repo()),
        AdmissionOutcome::BaseUnusable(why) => {
            vec![faults::wait_for_base(
                entry,
                why,
                rules.faults.base_retry_s,
                now,
            )]
        }
        AdmissionOutcome::BaseFailed(fault) => {
            faults::charge_base(entry, *fault, rules.faults, now)
        }
        AdmissionOutcome::Failed(fault) => faults::charge(entry, *fault, rules.faults, now),
    }
}

/// The same tensors, committed again soon after a prune, keep the first stage that they had passed.
fn carry_over(
    state: &State,
    entry: &Entry,
    package: &Admitted,
    rules: &TrackRules,
) -> Option<Event> {
    let new = &entry.commitment;
    let is_same = |old: &Entry| {
        (old.commitment.coldkey == new.coldkey || old.commitment.model.repo == new.model.repo)
            && old.package.as_ref().is_some_and(|admitted| {
                match admitted
                    .fingerprint
                    .as_ref()
                    .zip(package.fingerprint.as_ref())
                {
                    Some((old, new)) => {
                        old.hashes.named == new.hashes.named && old.base_hashes == new.base_hashes
                    }
                    None => {
                        admitted.digest == package.digest
                            && admitted.base_digest == package.base_digest
                    }
                }
            })
    };
    state.pruned_after_pass().rev().find_map(|old| {
        let in_time = entry.made <= after(old.pruned_after_pass?, rules.queue.carry_over_s);
        let first_draw = old.first_draw()?;
        (in_time && is_same(old) && old.fits(rules.evaluation)).then(|| Event::CarriedOver {
            entry: entry.id,
            from: old.id,
            confirm_after: after(first_draw.at, rules.stage.confirm_after_s),
        })
    })
}
