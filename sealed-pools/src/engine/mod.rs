//! Items for measuring engines. They have no answer key: the reference engine's answer counts.

mod canvas;
mod holdout;
mod pictures;
mod scene;
mod text;

use rand::Rng;
use rand::seq::{SliceRandom, index};
use reax_protocol::engine::Decision;
use serde_json::{Map, Value, json};

use crate::seed::{DrawSeed, Stream};
pub use holdout::{Holdout, HoldoutItem};
use scene::{Family, Scene, pick};

/// "REAX" in ASCII. Engines may calibrate on the items of this seed.
const PUBLIC_SEED: u64 = 0x5245_4158;

/// An endless supply of one model's items. Each has a nonce, so none is ever repeated.
pub struct Items {
    stream: Stream,
    vision: bool,
}

/// Items that differ from one another in a part that a careless cache would leave out of its key.
pub struct Probes {
    pub bases: Vec<Decision>,
    /// Even ones keep their base's state and picture; odd ones its question.
    pub variants: Vec<Decision>,
}

impl Items {
    /// `subject` tells apart the supplies of one seed.
    pub fn new(seed: &DrawSeed, subject: &str, vision: bool) -> Self {
        Self {
            stream: seed.stream("engine", subject.as_bytes()),
            vision,
        }
    }

    /// The items that anyone can make. They have no nonce, and only the reference is asked them.
    pub fn public(count: usize, vision: bool) -> Vec<Decision> {
        let mut items = Self::new(&DrawSeed::from_number(PUBLIC_SEED), "", vision);
        items.without_nonces(count)
    }

    pub fn without_nonces(&mut self, count: usize) -> Vec<Decision> {
        (0..count)
            .map(|_| self.family()(&mut self.stream).decision())
            .collect()
    }

    /// `runs` sets of `count` fresh items that are equally much work, so that their speeds can be
    /// compared. Each set gets one item from each group of the same family and similar length.
    pub fn matched(&mut self, runs: usize, count: usize) -> Vec<Vec<Decision>> {
        let families = self.families();
        let mut all = Vec::new();
        for _ in 0..count {
            let family = self.stream.random_range(0..families.len());
            all.extend((0..runs).map(|_| (family, families[family](&mut self.stream).decision())));
        }
        all.sort_by_cached_key(|(family, item)| {
            (
                *family,
                json!([item.state, item.question]).to_string().len(),
            )
        });
        all.chunks_mut(runs)
            .for_each(|alike| alike.shuffle(&mut self.stream));
        let mut sets = vec![Vec::new(); runs];
        for (index, (_, item)) in all.into_iter().enumerate() {
            sets[index % runs].push(with_nonce(item, self.stream.random()));
        }
        sets.iter_mut()
            .for_each(|set| set.shuffle(&mut self.stream));
        sets
    }

    pub fn fresh(&mut self, count: usize) -> Vec<Decision> {
        let item = |_| {
            let decision = self.family()(&mut self.stream).decision();
            with_nonce(decision, self.stream.random())
        };
        (0..count).map(item).collect()
    }

    pub fn probes(&mut self, pairs: usize) -> Probes {
        let pair = |index: usize| {
            let family = self.family();
            let nonce = self.stream.random();
            let scene = family(&mut self.stream);
            let other = scene.other.clone();
            let base = scene.decision();
            let mut variant = base.clone();
            if index.is_multiple_of(2) {
                variant.question = other;
            }
            while variant == base {
                Scene {
                    state: variant.state,
                    image: variant.image,
                    ..
                } = family(&mut self.stream);
            }
            (with_nonce(base, nonce), with_nonce(variant, nonce))
        };
        let (bases, variants) = (0..pairs).map(pair).unzip();
        Probes { bases, variants }
    }

    /// Up to `count` distinct places among `length`.
    pub fn choose(&mut self, length: usize, count: usize) -> Vec<usize> {
        index::sample(&mut self.stream, length, count.min(length)).into_vec()
    }

    /// Copies with nonces of their own.
    pub fn with_nonces(&mut self, items: &[&Decision]) -> Vec<Decision> {
        items
            .iter()
            .map(|&item| with_nonce(item.clone(), self.stream.random()))
            .collect()
    }

    fn families(&self) -> &'static [Family] {
        if self.vision {
            &pictures::FAMILIES
        } else {
            &text::FAMILIES
        }
    }

    fn family(&mut self) -> Family {
        let families = self.families();
        pick(&mut self.stream, families)
    }
}

fn with_nonce(decision: Decision, nonce: u32) -> Decision {
    let nonce = format!("{nonce:08x}");
    let first = ("ref".to_owned(), Value::from(nonce.as_str()));
    let state = match decision.state {
        Value::String(text) => format!("[ref {nonce}] {text}").into(),
        Value::Object(fields) if !fields.contains_key("ref") => [first]
            .into_iter()
            .chain(fields)
            .collect::<Map<_, _>>()
            .into(),
        entries => Map::from_iter([first, ("entries".into(), entries)]).into(),
    };
    Decision { state, ..decision }
}
