//! A commitment's fields (`f`) and successive snapshot files (`s`), through to the rules' intake.

use std::path::{Component, Path};

use jiff::Timestamp;
use reax_rules::{
    Coldkey, Hotkey, Outcome, Rulebook, State, Submission, decide, next_due, parse_commitment, plan,
};
use reax_worker::chain::{BlockHash, Chain, Row, Snapshot, SnapshotFile};
use serde_json::json;

use crate::support::{assert_round_trip, block_on, input, sections, write};

const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);

pub fn run(input: &[u8]) -> bool {
    match input {
        [b'f', rest @ ..] => fields(&sections(rest)),
        [b's', rest @ ..] => files(&sections(rest)),
        _ => false,
    }
}

fn fields(sections: &[&[u8]]) -> bool {
    let fields: Vec<_> = sections
        .iter()
        .map(|section| String::from_utf8(section.to_vec()).ok())
        .collect();
    let Ok(submission) = parse_commitment(&fields) else {
        return false;
    };
    let text = match &submission {
        None => return true,
        Some(Submission::Void) => panic!("a void commitment was parsed"),
        Some(Submission::Engine { track, image }) => image.commitment_text(track).unwrap(),
        Some(Submission::Model(model)) => {
            for part in [
                model.repo.owner(),
                model.repo.name(),
                model.revision.as_str(),
            ] {
                assert!(
                    Path::new(part)
                        .components()
                        .eq([Component::Normal(part.as_ref())])
                );
            }
            model.commitment_text()
        }
    };
    assert!(
        fields.iter().flatten().any(|field| field.trim() == text),
        "{text} has two spellings"
    );
    assert_round_trip(&submission);
    true
}

fn files(sections: &[&[u8]]) -> bool {
    let mut state = State::default();
    sections.iter().all(|content| {
        let file = SnapshotFile(write("commitments.json", content));
        block_on(file.snapshot()).is_ok_and(|snapshot| {
            take_in(&mut state, &snapshot);
            true
        })
    })
}

pub fn take_in(state: &mut State, snapshot: &Snapshot) {
    assert_round_trip(snapshot);
    let rulebook = Rulebook::default();
    let outcome = Outcome::Snapshot(snapshot.metagraph().0);
    for event in decide(state, &rulebook, &outcome, NOW).0 {
        assert_round_trip(&event);
        state.apply(NOW, &event);
    }
    assert_eq!(
        decide(state, &rulebook, &outcome, NOW).0,
        [],
        "a second reading changes the state"
    );
    plan(state, &rulebook, NOW);
    next_due(state, &rulebook, NOW);
}

pub fn model(name: &str) -> String {
    format!("reax-spec/1:generalist:miner/{name}@{}", "0a".repeat(20))
}

pub fn engine(name: &str) -> String {
    format!(
        "reax-eng/1:dm-all:ghcr.io/miner/{name}@sha256:{}",
        "1b".repeat(32)
    )
}

/// One row for each text, all of one coldkey.
pub fn snapshot(block: u64, texts: &[String]) -> Snapshot {
    let rows = texts.iter().zip(1..).map(|(text, uid): (_, u8)| {
        let keys = (
            Hotkey::from_account(&[uid; 32]),
            Coldkey::from_account(&[0; 32]),
        );
        Row::new(uid.into(), keys.0, keys.1, block - u64::from(uid), text)
    });
    Snapshot::new(block, BlockHash::from_bytes([7; 32]), rows.collect())
}

pub fn seeds() -> Vec<Vec<u8>> {
    let manifest = "0123456789abcdef";
    let mut full = snapshot(90_000, &[model("a"), engine("b")]);
    full.time = Some(NOW);
    full.immunity_blocks = Some(7200);
    full.owner_hotkey = Some(full.commitments[0].hotkey.clone());
    for row in &mut full.commitments {
        row.registered_block = Some(80_000);
    }
    let mut plain = json!(snapshot(50, &[String::new()]));
    plain["commitments"][0]["commitment"] = model("a").into();
    let later = snapshot(90_100, &[model("c"), engine("d")]);
    let crowd = snapshot(100, &["a", "b", "c", "d", "e"].map(model));
    vec![
        input(b'f', [model("a-b_c.d")]),
        input(b'f', [engine("a"), format!("reax-s1/1:s1-fast:{manifest}")]),
        input(
            b'f',
            [format!(" reax-s1m/1:s1-pro:{manifest},s1-cpu:{manifest}\n")],
        ),
        input(b's', [plain.to_string()]),
        input(b's', [json!(crowd).to_string()]),
        input(
            b's',
            [&full, &later].map(|snapshot| json!(snapshot).to_string()),
        ),
    ]
}
