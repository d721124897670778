//! Made-up models that answer a pool in which some items are sick, and a store with their answers.
//!
//! An option's logit is its item's margin if it is the true answer, plus three kinds of noise: one that
//! all models share, one of the model's family, and its own. Models get better over time.

use std::collections::{BTreeMap, HashSet};
use std::f64::consts::TAU;
use std::hash::{DefaultHasher, Hash, Hasher};

use reax_protocol::answer::{DeviceKind, Dtype};
use reax_rules::model::{DrawNumber, Provenance, SandboxKind};
use reax_store::{Access, DrawRecord, Journal, Private, Try};
use reax_worker::config::{Config, paths};
use reax_worker::pools::PreparedDraw;
use sealed_pools::{Answers, Draw, DrawSeed, Item, Pool, Question, Usage};

/// Every model gets the first type right, and guesses on the second.
pub const SOLVED_TYPE: &str = "mood";
pub const GUESSED_TYPE: &str = "weekday";
/// The share of the other items that has each [`Sickness`].
const SICK_SHARE: f64 = 0.01;
const SHARED_NOISE: f64 = 1.0;
const FAMILY_NOISE: f64 = 0.5;
const OWN_NOISE: f64 = 0.55;
/// A draw has the champion, which is the first model of its family, and this many new models.
const NEW_MODELS: u32 = 2;
const FAMILIES: u32 = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sickness {
    WrongKey,
    /// Every model of the history's second half knows its key.
    Leaked,
    TooEasy,
    TooHard,
}

pub struct Plan {
    pub seed: u64,
    pub draws: u32,
}

impl Plan {
    pub fn sickness(&self, id: &str) -> Option<Sickness> {
        use Sickness::{Leaked, TooEasy, TooHard, WrongKey};
        // Capping moves the options of `locker_lookup`, so no one wrong option could be planted there.
        let spared = [SOLVED_TYPE, GUESSED_TYPE, "locker_lookup", "v4"];
        let place = uniform((self.seed, "sick", id)) / SICK_SHARE;
        let sickness = [WrongKey, Leaked, TooEasy, TooHard]
            .get(place as usize)
            .copied();
        sickness.filter(|_| !spared.iter().any(|name| id.starts_with(name)))
    }

    pub fn models(&self) -> u32 {
        self.draws * NEW_MODELS
    }

    pub fn answers(&self, model: u32, draw: &Draw) -> Answers {
        let items = draw.items().iter();
        let questions =
            items.flat_map(|item| item.questions.iter().zip(0..).map(move |ask| (item, ask)));
        questions
            .map(|(item, (question, number))| Some(self.answer(model, item, question, number)))
            .collect()
    }

    fn family(&self, model: u32) -> u32 {
        model * FAMILIES / self.models()
    }

    fn answer(&self, model: u32, item: &Item, question: &Question, number: u32) -> Vec<f64> {
        let id = item.id.as_str();
        let sickness = self.sickness(id);
        let key = question.expected().unwrap();
        let options = question.option_count();
        let progress = f64::from(model) / f64::from(self.models());
        let margin = match sickness {
            _ if id.starts_with(SOLVED_TYPE) => 14.0,
            _ if id.starts_with(GUESSED_TYPE) => 0.0,
            Some(Sickness::TooEasy) => 14.0,
            Some(Sickness::TooHard) => -10.0,
            Some(Sickness::Leaked) if progress >= 0.5 => 10.0,
            _ => 2.8 + 0.5 * progress + 2.0 * normal((self.seed, "margin", id)),
        };
        let truth = (key + usize::from(sickness == Some(Sickness::WrongKey))) % options;
        let weight = |option: usize| {
            let noise = |whose: (&str, u32)| normal((self.seed, whose, id, number, option));
            let noise = SHARED_NOISE * noise(("all", 0))
                + FAMILY_NOISE * noise(("family", self.family(model)))
                + OWN_NOISE * noise(("own", model));
            (noise + if option == truth { margin } else { 0.0 }).exp()
        };
        let weights: Vec<_> = (0..options).map(weight).collect();
        let sum: f64 = weights.iter().sum();
        weights.iter().map(|weight| weight / sum).collect()
    }

    /// Stores real draws of the config's pool, with the models' answers. No item counts as used.
    pub fn write(&self, config: &Config, pool: &Pool) -> anyhow::Result<()> {
        let secret = paths::read_secret(config)?;
        let mut journal = Journal::open(&config.store_path(), Access::Private)?;
        let provenance = Provenance {
            file_sha256: BTreeMap::new(),
            runner_version: String::new(),
            sandbox: SandboxKind::Process,
            image: None,
            device: DeviceKind::Cpu,
            card: None,
            node: None,
            dtype: Dtype::F32,
            pool_version: pool.version().into(),
        };
        let mut usage = Usage::new();
        for place in 0..self.draws {
            let number = DrawNumber(place + 1);
            let block_hash = format!("0x{:064x}", self.seed);
            let seed = DrawSeed::derive(&secret, &block_hash, number.0.into());
            let draw = pool.draw(&config.rules_now().draw, &usage, &HashSet::new(), 0, seed)?;
            let PreparedDraw {
                draw, questions, ..
            } = PreparedDraw::new(number, draw, pool);
            let record = DrawRecord {
                block: 1,
                block_hash,
                pool_version: pool.version().into(),
                prompts_sha256: questions.sha256(),
                item_ids: draw.items().iter().map(|item| item.id.clone()).collect(),
            };
            for id in &record.item_ids {
                usage.entry(id.clone()).or_default().count += 1;
            }
            journal.commit(Private::Drawn(number, &record, pool))?;

            let first = place * NEW_MODELS;
            let champion = (0..first).find(|&model| self.family(model) == self.family(first));
            for model in champion.into_iter().chain(first..first + NEW_MODELS) {
                let name = format!("miner/model@{model:040x}").parse()?;
                let answers = self.answers(model, &draw);
                journal.commit(Private::Try(
                    number,
                    &name,
                    Try::Answered(&provenance, &answers),
                ))?;
            }
        }
        Ok(())
    }
}

/// Above 0, and at most 1.
fn uniform(key: impl Hash) -> f64 {
    let mut hasher = DefaultHasher::new();
    key.hash(&mut hasher);
    ((hasher.finish() >> 11) + 1) as f64 / (1_u64 << 53) as f64
}

/// By Box and Muller's method.
fn normal(key: impl Hash + Copy) -> f64 {
    (-2.0 * uniform((key, 0)).ln()).sqrt() * (TAU * uniform((key, 1))).cos()
}
