//! The state files stay small whatever miners commit, and still list all that validators read.

use reax_rules::model::admission::NotAModel;
use reax_rules::model::{AdmissionOutcome, Commitment, EntryId};
use reax_rules::upstream::{MAX_FILE_BYTES, engines_file, models_file, models_file_for};
use reax_rules::*;
use serde_json::{Value, json};

use crate::engine_track::arena::{Arena, SINGLE, digest, hotkey};
use crate::validator::{read_engines, read_models};
use crate::world::*;

const FLOOD: u32 = 86_000;
const FLOODER: u8 = 200;
const SMALL_BYTES: usize = MAX_FILE_BYTES / 32;

fn revision(uid: u8, number: u32) -> Commitment {
    Commitment {
        model: format!("miner{uid}/model@{number:040x}").parse().unwrap(),
        ..commitment(uid)
    }
}

fn key(commitment: &Commitment) -> String {
    let text = commitment.model.commitment_text();
    format!("{}|{text}", commitment.hotkey.as_str())
}

/// The events of an intake, without its cost.
fn commit(world: &mut World, commitment: Commitment) -> EntryId {
    let entry = EntryId(world.state.model.entries.len() as u32 + 1);
    let committed = model::Event::Committed {
        seen_block: None,
        entry,
        commitment,
        made: world.now,
        immune_until: None,
    };
    world.state.apply(world.now, &Event::Model(committed));
    entry
}

fn commit_over_limit(world: &mut World, commitment: Commitment) {
    let refused = model::Event::OverLimit {
        entry: commit(world, commitment),
        reason: "its coldkey has made 4 entries within 7 days already".into(),
        code: Some(Code::TooManyNewEntries),
    };
    world.state.apply(world.now, &Event::Model(refused));
}

fn flood(world: &mut World, count: u32) {
    let flooder = commitment(FLOODER);
    for number in 0..count {
        let model = format!("flood/model@{number:040x}").parse().unwrap();
        let commitment = Commitment {
            model,
            ..flooder.clone()
        };
        commit_over_limit(world, commitment);
    }
}

fn file(world: &World) -> Value {
    let rules = world.rulebook.at(world.now);
    json!(models_file_for(
        &world.state,
        rules,
        &world.metagraph().neurons
    ))
}

fn lists(file: &Value, commitment: &Commitment) -> bool {
    file["tracks"]["generalist"]["submissions"][key(commitment)].is_object()
}

#[test]
fn refused_models_neither_swell_the_file_nor_change_whom_it_pays() {
    let mut world = World::with_champion();
    let before = read_models(&file(&world));
    assert_eq!((before.ranks[0].0.len(), before.provisional.len()), (1, 1));
    flood(&mut world, FLOOD);
    let after = file(&world);
    assert!(after.to_string().len() < SMALL_BYTES);
    assert_eq!(read_models(&after), before);
}

/// Validators give a provisional keep-alive to a commitment that the file lacks.
#[test]
fn an_old_refusal_is_listed_for_as_long_as_it_is_committed() {
    let mut world = World::with(0);
    for number in 1..=5 {
        commit_over_limit(&mut world, revision(1, number));
    }
    flood(&mut world, 2000);
    let without_chain = json!(models_file(&world.state, world.rulebook.at(world.now)));
    assert!(lists(&without_chain, &revision(1, 5)));
    assert!(!lists(&file(&world), &revision(1, 2)));
    world.chain.push(revision(1, 2));
    assert!(lists(&file(&world), &revision(1, 2)));
}

#[test]
fn old_fakes_and_provisional_windows_still_count_against_their_miner() {
    let mut world = World::with(0);
    for number in 1..=9 {
        let entry = commit(&mut world, revision(1, number));
        let problems = vec!["a problem".into()];
        let outcome = match number {
            2..=4 => AdmissionOutcome::NotAModel {
                cause: NotAModel::NoWeights,
                problems,
            },
            _ => AdmissionOutcome::Refused(problems),
        };
        world.report(Outcome::Model(model::Outcome::Admission(entry, outcome)));
        world.pass_hours(15);
    }
    for number in 0..1000 {
        let entry = commit(&mut world, revision(2, number));
        let withdrawn = json!({"withdrawn": {"entry": entry, "how": "changed"}});
        let event = Event::Model(serde_json::from_value(withdrawn).unwrap());
        world.state.apply(world.now, &event);
    }
    let file = file(&world);
    let fakes = [3, 4].map(|number| key(&revision(1, number)));
    assert_eq!(read_models(&file).fakes, fakes.into());
    // The first and the sixth have opened a window.
    let listed = (1..=9).filter(|&number| lists(&file, &revision(1, number)));
    assert_eq!(Vec::from_iter(listed), [1, 3, 4, 6, 8, 9]);
}

#[test]
fn refused_engines_neither_swell_the_file_nor_change_whom_it_pays() {
    let mut arena = Arena::with_champion(SINGLE, 1.2);
    arena.commit(2, 2);
    arena.read_chain();
    let file = |arena: &Arena| {
        let mut file = json!(engines_file(&arena.state, arena.rulebook.at(arena.now)));
        file["tracks"] = json!({"dm-all": file["tracks"]["s1-fast"]});
        file
    };
    let before = read_engines(&file(&arena));
    assert!(before.champion.is_some() && before.waiting.len() == 1);

    let flooder = engine::Commitment {
        uid: FLOODER.into(),
        hotkey: hotkey(FLOODER),
        coldkey: Coldkey::from_account(&[FLOODER; 32]),
        ..arena.entry(2).commitment.clone()
    };
    for number in 3..FLOOD {
        let entry = engine::EntryId(number);
        let mut commitment = flooder.clone();
        commitment.image.digest = digest(number);
        let committed = engine::Event::Committed {
            seen_block: None,
            entry,
            commitment,
            made: arena.now,
        };
        let refused = engine::Event::OverLimit {
            entry,
            reason: "its coldkey has made 4 entries within 7 days already".into(),
            code: Some(Code::TooManyNewEntries),
        };
        let left = engine::Event::Left {
            entry,
            may_return: false,
        };
        // The first stays committed.
        let events = [committed, refused]
            .into_iter()
            .chain((number > 3).then_some(left));
        for event in events {
            arena.state.apply(arena.now, &Event::Engine(event));
        }
    }
    let after = file(&arena);
    assert!(after.to_string().len() < SMALL_BYTES);
    assert_eq!(read_engines(&after), before);
    assert_eq!(
        after["tracks"]["dm-all"]["results"][digest(3).as_str()]["ok"],
        false
    );
}
