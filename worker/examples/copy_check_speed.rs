//! Times the comparison of one entry with 1,000 stored fingerprints of a 64-layer model, and beside it
//! a bare read of them.

use std::time::Instant;

use rand::Rng;
use reax_protocol::fingerprint::{Fingerprint, Hashes, PART_VALUES, PROBE_QUESTIONS, Part, Sha256};
use reax_rules::model::copies::CopyRules;
use reax_rules::model::{self, Admitted, Commitment, EntryId, ProbeKey};
use reax_rules::{Coldkey, Event, Hotkey, ModelRef, State};
use reax_store::{Access, Journal, Private, Store, TakenFingerprint};
use reax_worker::copies::CopyCheck;

const EARLIER: u32 = 1000;
const BASES: u32 = 10;
const LAYERS: usize = 64;

/// `from` with a random change of about this length in each part.
fn changed(from: Option<&Fingerprint>, length: f32) -> Fingerprint {
    let bound = length * (3.0 / PART_VALUES as f32).sqrt();
    let part = |from: Option<&Part>| {
        let mut rng = rand::rng();
        let from = from.cloned().unwrap_or_else(Part::blank);
        let values = from
            .values()
            .iter()
            .map(|weight| weight + rng.random_range(-bound..bound));
        Part::try_from(values.collect::<Vec<_>>()).expect("far within the range")
    };
    let hash = || Sha256(rand::random());
    Fingerprint {
        hashes: Hashes {
            named: hash(),
            unnamed: hash(),
            backbone: hash(),
        },
        has_usual_tokenizer: true,
        has_early_rope_switch: false,
        embedding: part(from.map(|original| &original.embedding)),
        layers: (0..LAYERS)
            .map(|at| [0, 1].map(|block| part(from.map(|original| &original.layers[at][block]))))
            .collect(),
        head: part(from.map(|original| &original.head)),
        answers: (0..PROBE_QUESTIONS).map(|_| Some(rand::random())).collect(),
    }
}

fn main() -> anyhow::Result<()> {
    let path = tempfile::NamedTempFile::new()?.into_temp_path();
    Store::create(&path)?;
    let mut journal = Journal::open(&path, Access::Private)?;
    let key = ProbeKey::from_number(0);
    let mut state = State::default();
    let name = |kind: &str, number| {
        format!("{kind}/m{number}@{:040}", 0)
            .parse::<ModelRef>()
            .expect("a valid name")
    };
    let root = changed(None, 1.0);
    let bases: Vec<_> = (0..BASES).map(|_| changed(Some(&root), 0.1)).collect();
    for (number, base) in (0..).zip(&bases) {
        journal.commit(Private::Fingerprint(TakenFingerprint {
            key: &key,
            model: &name("base", number),
            digest: "",
            fingerprint: base,
        }))?;
    }
    let mut hashes_s = 0.0;
    for number in 1..=EARLIER + 1 {
        let entry = EntryId(number);
        let made = jiff::Timestamp::UNIX_EPOCH;
        let model = name("miner", number);
        let base = name("base", number % BASES);
        let from = &bases[(number % BASES) as usize];
        journal.commit(Private::Fingerprint(TakenFingerprint {
            key: &key,
            model: &model,
            digest: "",
            fingerprint: &changed(Some(from), 0.01),
        }))?;
        let hotkey = Hotkey::from_account(&[0; 32]);
        let coldkey = Coldkey::from_account(&[0; 32]);
        let commitment = Commitment {
            uid: 0,
            hotkey,
            coldkey,
            model,
            block: number.into(),
        };
        state.apply(
            made,
            &Event::Model(model::Event::Committed {
                entry,
                commitment,
                made,
                immune_until: None,
                seen_block: None,
            }),
        );

        let started = Instant::now();
        let records = CopyCheck {
            store: journal.store(),
            key: &key,
            state: &state,
            rules: &CopyRules::default(),
            bases: &Default::default(),
        };
        let (hashes, _) = records.fingerprint_hashes(&state.model.entries[&entry], &base)?;
        let fingerprint = Some(hashes.into());
        hashes_s = started.elapsed().as_secs_f64();
        let package = Admitted {
            architecture: String::new(),
            parameters: 0,
            digest: String::new(),
            base,
            base_digest: String::new(),
            fingerprint,
        };
        state.apply(
            made,
            &Event::Model(model::Event::Admitted { entry, package }),
        );
    }

    let started = Instant::now();
    let records = CopyCheck {
        store: journal.store(),
        key: &key,
        state: &state,
        rules: &CopyRules::default(),
        bases: &Default::default(),
    };
    let copies = records.check_copies(&state.model.entries[&EntryId(EARLIER + 1)])?;
    let check_s = started.elapsed().as_secs_f64();
    anyhow::ensure!(
        copies == Default::default(),
        "random changes were linked: {copies:?}"
    );
    let started = Instant::now();
    (1..=EARLIER).try_for_each(|number| {
        journal
            .store()
            .fingerprint(&key, &name("miner", number))
            .map(drop)
    })?;
    let whole = hashes_s + check_s;
    let read = started.elapsed().as_secs_f64();
    println!(
        "{whole:.2} s, which is {:.1} times reading the fingerprints",
        whole / read
    );
    Ok(())
}
