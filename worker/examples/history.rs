//! Fills a new worker's folder with a history, for scripts/check/scale.py: `history CONFIG ENTRIES DAYS`.
//!
//! The rules, store and log are the real ones. No model runs: each has a random fingerprint, and loses.
//! Each draw takes the pool's next items. Every fifth entry is an engine, which is never measured. The
//! latest entries stay committed.

use std::collections::BTreeMap;
use std::iter::Cycle;
use std::vec;

use anyhow::Context;
use jiff::{SignedDuration, Timestamp};
use reax_protocol::answer::{DeviceKind, Dtype};
use reax_protocol::device::Card;
use reax_protocol::fingerprint::{Fingerprint, Hashes, PART_VALUES, PROBE_QUESTIONS, Part, Sha256};
use reax_rules::SeedBlock;
use reax_rules::audit::{LOGIC_VERSION, Record};
use reax_rules::model::{
    self, AdmissionOutcome, Admitted, DrawOutcome, EntryId, FingerprintHashes, Group, Measured,
    NearestBase, ProbeKey, Provenance, RunResult, SandboxKind, Seal,
};
use reax_rules::{
    BLOCK_S, Coldkey, Event, Hotkey, Metagraph, Neuron, Outcome, Rules, Submission, Task, plan,
};
use reax_store::{
    Access, Announcement, DrawRecord, Journal, Private, Public, TakenFingerprint, Try,
};
use reax_worker::config::{Config, paths};
use reax_worker::scheduler::{announce_rulebook, commit_outcome};
use sealed_pools::{Answers, DrawSeed, Gain, Pool, Usage};
use serde_json::json;

const UIDS: usize = 256;
const AT_ONCE: usize = 5;
const LAYERS: usize = 64;
const LAST_BLOCK: i64 = 9_000_000;

fn neuron(number: usize, block: u64) -> Neuron {
    let account = std::array::from_fn(|place| number.to_le_bytes()[place % 4]);
    let submission = if number.is_multiple_of(AT_ONCE) {
        let image = format!("miner/e@sha256:{number:064x}").parse().unwrap();
        Submission::Engine {
            track: "dm-all".into(),
            image,
        }
    } else {
        Submission::Model(format!("miner{number}/m@{number:040x}").parse().unwrap())
    };
    Neuron {
        uid: (number % UIDS) as u16,
        hotkey: Hotkey::from_account(&account),
        coldkey: Coldkey::from_account(&account),
        registered_block: Some(block),
        commitment_block: block,
        submission: Some(submission),
    }
}

fn fingerprint() -> Fingerprint {
    let hash = || Sha256(rand::random());
    let value = |bits: u8| f32::from(bits as i8) / 74.0 / (PART_VALUES as f32).sqrt();
    let part = || {
        let mut bytes = [0; PART_VALUES];
        rand::fill(&mut bytes);
        Part::try_from(Vec::from(bytes.map(value))).unwrap()
    };
    Fingerprint {
        hashes: Hashes {
            named: hash(),
            unnamed: hash(),
            backbone: hash(),
        },
        has_usual_tokenizer: true,
        has_early_rope_switch: false,
        embedding: part(),
        layers: (0..LAYERS).map(|_| [part(), part()]).collect(),
        head: part(),
        answers: (0..PROBE_QUESTIONS).map(|_| Some(rand::random())).collect(),
    }
}

/// The provenance of a model in 16 shards.
fn provenance(pool: &Pool) -> Provenance {
    let shard = |number| {
        (
            format!("model-{number:05}-of-00016.safetensors"),
            format!("{number:064}"),
        )
    };
    Provenance {
        file_sha256: (1..=16).map(shard).collect(),
        runner_version: "0.1.0".into(),
        sandbox: SandboxKind::Docker,
        image: Some(format!("sha256:{:064}", 0)),
        device: DeviceKind::Cuda,
        card: Some(Card {
            uuid: "GPU-00000000-0000-0000-0000-000000000001".into(),
            name: "NVIDIA RTX PRO 6000 Blackwell Server Edition".into(),
            capability: "12.0".into(),
            memory_mib: 97_887,
            driver: Some("580.65.06".into()),
            cuda: "13.0".into(),
            cublas: "13.1.0".into(),
        }),
        node: None,
        dtype: Dtype::Bf16,
        pool_version: pool.version().into(),
    }
}

struct History<'a> {
    journal: Journal,
    config: &'a Config,
    rules: &'a Rules,
    pool: &'a Pool,
    root: Sha256,
    item_ids: Cycle<vec::IntoIter<&'a str>>,
    /// Of one real draw, which stands for all.
    draw_size: usize,
    no_answers: Answers,
    measured: Measured,
    key: ProbeKey,
    base: NearestBase,
}

impl History<'_> {
    fn admit(&mut self, id: EntryId, now: Timestamp) -> anyhow::Result<()> {
        let own = fingerprint();
        let digest = format!("{:064}", id.0);
        let base = self.base.clone();
        let model = &self.journal.state().model.entries[&id]
            .commitment
            .model
            .clone();
        self.journal.commit(Private::Fingerprint(TakenFingerprint {
            key: &self.key,
            model,
            digest: &digest,
            fingerprint: &own,
        }))?;
        let package = Admitted {
            architecture: "Qwen3_5ForCausalLM".into(),
            parameters: 27_000_000_000,
            digest,
            base: base.model.clone(),
            base_digest: format!("{:064}", 0),
            fingerprint: Some(Box::new(FingerprintHashes {
                hashes: own.hashes,
                base_hashes: base.hashes,
                nearest_base: base,
            })),
        };
        let outcome = Outcome::Model(model::Outcome::Admission(
            id,
            AdmissionOutcome::Admitted(package),
        ));
        Ok(commit_outcome(
            &mut self.journal,
            self.config,
            &outcome,
            now,
            Private::Nothing,
        )?)
    }

    fn run_draw(&mut self, group: Group, now: Timestamp, block: u64) -> anyhow::Result<()> {
        let draw = self.journal.state().model.next_draw();
        let rules = self.rules;
        let pool = self.root;
        let seed_block = SeedBlock::Known(block);
        let record = Record::Draw {
            draw,
            group: group.clone(),
            planned: now,
            pool,
            seed_block,
            logic: Some(LOGIC_VERSION),
        };
        let events = [Event::Model(model::Event::DrawOpened {
            draw,
            group: group.clone(),
        })];
        let announced = Announcement {
            seed_block: block,
            pool_root: pool.0,
        };
        self.journal.commit(Public {
            at: now,
            rules,
            events: &events,
            records: &[record],
            private: Private::Announced(draw, &announced),
        })?;

        let item_ids = self.item_ids.by_ref().take(self.draw_size);
        let drawn = DrawRecord {
            item_ids: item_ids.map(String::from).collect(),
            ..Default::default()
        };
        let record = Record::Seeded {
            draw,
            block,
            block_hash: format!("0x{block:064x}"),
            logic: Some(LOGIC_VERSION),
        };
        self.journal.commit(Public {
            at: now,
            rules,
            events: &[],
            records: &[record],
            private: Private::Drawn(draw, &drawn, self.pool),
        })?;

        let mut outcome = DrawOutcome::default();
        let mut roots = BTreeMap::new();
        for id in group.members {
            let package = &self.journal.state().model.entries[&id].package;
            roots.extend(package.iter().map(|package| (package.base.clone(), pool)));
            let model = &self.journal.state().model.entries[&id]
                .commitment
                .model
                .clone();
            self.journal.commit(Private::Try(
                draw,
                model,
                Try::Answered(&provenance(self.pool), &self.no_answers),
            ))?;
            outcome.shown_to.push(model.clone());
            roots.insert(model.clone(), pool);
            outcome
                .run_results
                .insert(id, RunResult::Answered(self.measured.clone()));
        }
        outcome.seal = Some(Seal {
            roots,
            sample_block: seed_block,
        });
        Ok(commit_outcome(
            &mut self.journal,
            self.config,
            &Outcome::Model(model::Outcome::Draw(outcome)),
            now,
            Private::Nothing,
        )?)
    }
}

fn main() -> anyhow::Result<()> {
    let argument = |place| {
        std::env::args()
            .nth(place)
            .context("usage: history CONFIG ENTRIES DAYS")
    };
    let mut config = Config::load(argument(1)?.as_ref())?;
    let entries: usize = argument(2)?.parse()?;
    let days: i64 = argument(3)?.parse()?;
    let rules = &config.rules_now().clone();
    let secret = paths::read_secret(&config)?;
    let end = Timestamp::now();
    let pool = Pool::load(&config.pool_paths(), rules.evaluation, &rules.score)?;
    let access = Access::Signing(paths::read_signer(&config)?);
    let mut journal = Journal::open(&config.store_path(), access)?;

    let tree = pool.tree(&secret);
    let start = end - SignedDuration::from_hours(24 * days);
    let root = Sha256(tree.root());
    let rows = tree.leaves().len();
    announce_rulebook(&mut journal, &mut config, &secret, start)?;
    let record = Record::Pool {
        version: pool.version().into(),
        rows,
        root,
    };
    journal.commit(Public {
        at: start,
        rules,
        events: &[],
        records: &[record],
        private: Private::Pool(&tree),
    })?;

    let key = ProbeKey::of_secret(&secret);
    let of_base = fingerprint();
    let base = NearestBase {
        model: format!("stock/base@{:040}", 0).parse()?,
        hashes: of_base.hashes,
    };
    journal.commit(Private::Fingerprint(TakenFingerprint {
        key: &key,
        model: &base.model,
        digest: &format!("{:064}", 0),
        fingerprint: &of_base,
    }))?;

    let seed = DrawSeed::from_number(0);
    let draw = pool.draw(&rules.draw, &Usage::new(), &Default::default(), 0, seed)?;
    let no_answers = vec![None; draw.items().iter().flat_map(|item| item.prompts()).count()];
    let measured = Measured {
        over_base: Some(Gain {
            gain: -5.0,
            se: 1.0,
        }),
        ..Measured::score_only(draw.score(&no_answers))
    };
    let mut history = History {
        journal,
        config: &config,
        rules,
        pool: &pool,
        root,
        item_ids: Vec::from_iter(pool.item_ids()).into_iter().cycle(),
        draw_size: draw.items().len(),
        no_answers,
        measured,
        key,
        base,
    };
    let mut neurons = Vec::new();
    for first in (0..entries).step_by(AT_ONCE) {
        let now = start
            + end
                .duration_since(start)
                .mul_f64(first as f64 / entries as f64);
        let block = (LAST_BLOCK - end.duration_since(now).as_secs() / BLOCK_S).unsigned_abs();
        neurons.extend((first..first + AT_ONCE).map(|number| neuron(number, block)));
        neurons.drain(..neurons.len().saturating_sub(UIDS));
        let chain = Metagraph {
            block,
            neurons: neurons.clone(),
            ..Default::default()
        };
        commit_outcome(
            &mut history.journal,
            &config,
            &Outcome::Snapshot(chain),
            now,
            Private::Nothing,
        )?;
        loop {
            let tasks = plan(history.journal.state(), &config.rulebook, now);
            match tasks
                .into_iter()
                .find(|task| !matches!(task, Task::Engine(_)))
            {
                Some(Task::Model(model::Task::Admit(id))) => history.admit(id, now)?,
                Some(Task::Model(model::Task::Draw(group))) => {
                    history.run_draw(group, now, block)?
                }
                _ => break,
            }
        }
    }
    write_chain(&config, &neurons)
}

fn write_chain(config: &Config, neurons: &[Neuron]) -> anyhow::Result<()> {
    let row = |neuron: &Neuron| {
        let commitment = match neuron.submission.as_ref()? {
            Submission::Model(model) => model.commitment_text(),
            Submission::Engine { track, image } => image.commitment_text(track).ok()?,
            Submission::Void => return None,
        };
        Some(json!({
            "uid": neuron.uid,
            "hotkey": neuron.hotkey,
            "coldkey": neuron.coldkey,
            "block": neuron.commitment_block,
            "commitment": commitment,
        }))
    };
    let chain = json!({
        "block": LAST_BLOCK,
        "block_hash": format!("0x{LAST_BLOCK:064x}"),
        "commitments": Vec::from_iter(neurons.iter().filter_map(row)),
    });
    Ok(std::fs::write(
        config.dir.join("commitments.json"),
        chain.to_string(),
    )?)
}
