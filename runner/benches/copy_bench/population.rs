//! A base with its fine-tunes, as the worker would see them.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use reax_protocol::Prompt;
use reax_protocol::fingerprint::{Fingerprint, Request};
use reax_protocol::prompt::probabilities;
use reax_rules::model::copies::answers::{Agreement, Logits};
use reax_rules::model::copies::{CopyChecker, CopyRules};
use reax_rules::model::{
    self, Admitted, Commitment, CopyFindings, EntryId, FingerprintHashes, NearestBase,
};
use reax_rules::{Coldkey, Event, Hotkey, ModelRef, State};
use reax_runner::fingerprint;
use reax_runner::ops::{Backend, Isa};
use reax_runner::package::Package;
use serde::Deserialize;

/// Three standard errors over chance, for 256 questions of four options.
const ABOVE_CHANCE: f64 = 0.332;

#[derive(Deserialize)]
pub struct Tune {
    pub name: String,
    pub accuracy: f64,
    pub data_seed: u64,
}

/// A model's fingerprint, and its probabilities on each draw.
pub struct Seen {
    pub fingerprint: Fingerprint,
    pub draws: Vec<Vec<Option<Vec<f64>>>>,
}

pub struct Observer {
    pub key: [u8; 32],
    pub draws: Vec<Vec<Prompt>>,
}

pub struct Population {
    pub folder: PathBuf,
    pub observer: Observer,
    pub base: Seen,
    /// Those that answer above chance.
    pub tunes: Vec<(Tune, Seen)>,
    pub at_chance: usize,
}

impl Observer {
    pub fn see(&self, folder: &Path) -> Result<Seen> {
        let package = Package::open(folder)?;
        let backend = Backend::fused_cpu(Isa::best());
        let engine = package.engine(backend.clone())?;
        let answer = |prompts: &Vec<Prompt>| {
            let tokens = prompts
                .iter()
                .map(|prompt| package.tokenizer.encode_prompt(prompt));
            let tokens = tokens.collect::<Result<Vec<_>, _>>()?;
            let output = engine.run(
                &tokens.iter().map(Vec::as_slice).collect::<Vec<_>>(),
                |_| Ok(()),
            )?;
            let answers = output.logits.iter().zip(prompts);
            Ok(answers
                .map(|(logits, prompt)| probabilities(&logits[..prompt.options]))
                .collect())
        };
        let request = Request {
            key: self.key,
            is_whole: true,
        };
        Ok(Seen {
            fingerprint: fingerprint::take(folder, &package, backend, &request)?,
            draws: self.draws.iter().map(answer).collect::<Result<_>>()?,
        })
    }
}

impl Seen {
    /// How far each probability is from the other model's. A missing answer is 1 off.
    pub fn differences(&self, other: &Self) -> Vec<f64> {
        let pairs = self
            .draws
            .iter()
            .flatten()
            .zip(other.draws.iter().flatten());
        let of_question = |(a, b): (&Option<Vec<f64>>, &Option<Vec<f64>>)| match (a, b) {
            (Some(a), Some(b)) => a.iter().zip(b).map(|(a, b)| (a - b).abs()).collect(),
            _ => vec![1.0],
        };
        pairs.flat_map(of_question).collect()
    }
}

impl Population {
    pub fn read(folder: &Path, key: [u8; 32]) -> Result<Self> {
        let read = |name| {
            fs::read(folder.join(name))
                .with_context(|| format!("{} has no {name}", folder.display()))
        };
        let observer = Observer {
            key,
            draws: serde_json::from_slice(&read("draws.json")?)?,
        };
        let all: Vec<Tune> = serde_json::from_slice(&read("tunes.json")?)?;
        let (skilled, others): (Vec<_>, Vec<_>) = all
            .into_iter()
            .partition(|tune| tune.accuracy > ABOVE_CHANCE);
        let see = |tune: Tune| {
            observer
                .see(&folder.join(&tune.name))
                .map(|seen| (tune, seen))
        };
        let tunes = skilled.into_iter().map(see).collect::<Result<_>>()?;
        let base = observer.see(&folder.join("base"))?;
        Ok(Self {
            folder: folder.into(),
            observer,
            base,
            tunes,
            at_chance: others.len(),
        })
    }

    pub fn on_draws(&self, earlier: &Seen, later: &Seen) -> Vec<Agreement> {
        let on_draw = |draw: usize| {
            let [base, earlier, later] =
                [&self.base, earlier, later].map(|seen| Logits::of_draw(&seen.draws[draw]));
            Agreement::of(Some(&base), &earlier, &later)
        };
        (0..self.observer.draws.len()).filter_map(on_draw).collect()
    }

    /// What the worker finds of `later`, if the first `count` fine-tunes were entered before it.
    pub fn check_copies(
        &self,
        count: usize,
        later: &Seen,
        rules: &CopyRules,
    ) -> Result<CopyFindings> {
        self.with_checker(count, later, rules, |checker| checker.finish())
    }

    /// Compares `later` with the first `count` fine-tunes, and lets `read` look at the result.
    pub fn with_checker<T>(
        &self,
        count: usize,
        later: &Seen,
        rules: &CopyRules,
        read: impl FnOnce(CopyChecker) -> T,
    ) -> Result<T> {
        let base = &self.base.fingerprint;
        let earlier = self.tunes[..count]
            .iter()
            .map(|(_, seen)| &seen.fingerprint);
        let name = |uid: u8| {
            format!("miner/m{uid}@{:040}", 0)
                .parse::<ModelRef>()
                .map_err(anyhow::Error::msg)
        };
        let mut state = State::default();
        for (model, uid) in earlier.clone().chain([&later.fingerprint]).zip(1u8..) {
            let entry = EntryId(uid.into());
            let made = Default::default();
            let hotkey = Hotkey::from_account(&[uid; 32]);
            let coldkey = Coldkey::from_account(&[uid; 32]);
            let commitment = Commitment {
                uid: uid.into(),
                hotkey,
                coldkey,
                model: name(uid)?,
                block: 0,
            };
            let nearest_base = NearestBase {
                model: name(0)?,
                hashes: base.hashes,
            };
            let package = Admitted {
                architecture: String::new(),
                parameters: 0,
                digest: String::new(),
                base: name(0)?,
                base_digest: String::new(),
                fingerprint: Some(
                    FingerprintHashes {
                        hashes: model.hashes,
                        base_hashes: base.hashes,
                        nearest_base,
                    }
                    .into(),
                ),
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
            state.apply(
                made,
                &Event::Model(model::Event::Admitted { entry, package }),
            );
        }
        let entry = state.model.entries.values().last().context("no entry")?;
        let mut checker =
            CopyChecker::new(&state.model, rules, entry, &later.fingerprint, base, true);
        for (entry, theirs) in state.model.entries.values().zip(earlier) {
            checker.compare(entry, theirs, base);
        }
        Ok(read(checker))
    }
}
