//! The miners, and the chain on which they come and go.

use std::collections::HashMap;

use jiff::Timestamp;
use rand::Rng;
use rand::seq::IndexedRandom;
use reax_rules::model::Commitment;
use reax_rules::*;

const UIDS: u16 = 192;
const COLDKEYS: u32 = 300;
const QUEUED_ENGINES: usize = 5;

/// The truth about a model or an engine.
#[derive(Clone, Copy)]
pub struct Truth {
    /// A score, or a speed-up.
    pub merit: f64,
    /// How half of its runs fail. An honest one has `None`.
    pub flaw: Option<Fault>,
}

#[derive(Default)]
pub struct Miners {
    pub chain: Metagraph,
    pub models: HashMap<ModelRef, Truth>,
    pub engines: HashMap<Digest, Truth>,
    pub hotkeys: u32,
    /// Whether the worker has read the chain since the last engine came. If not, its queue looks shorter than it is.
    pub is_read: bool,
}

fn account(number: u32) -> [u8; 32] {
    std::array::from_fn(|place| number.to_le_bytes()[place % 4])
}

fn truth(merit: f64, rng: &mut impl Rng) -> Truth {
    let flaw = [Fault::Miner, Fault::Unknown]
        .get(rng.random_range(0..25))
        .copied();
    Truth { merit, flaw }
}

impl Miners {
    pub fn live_an_hour(&mut self, state: &State, now: Timestamp, rng: &mut impl Rng) {
        self.chain.block = (now.as_second() / BLOCK_S) as u64;
        self.chain.immunity_blocks = 7200;
        if rng.random_bool(0.25) {
            let best = state
                .model
                .active(state.model.holders())
                .map(|holder| self.models[&holder.commitment.model].merit);
            let merit = best.fold(50.0, f64::max) + rng.random_range(-9.0..3.0);
            let number = self.models.len();
            let model = format!("miner{}/m@{number:040x}", rng.random_range(0..COLDKEYS));
            self.models
                .insert(model.parse().unwrap(), truth(merit, rng));
            self.commit(Submission::Model(model.parse().unwrap()), None, rng);
        }
        let queued = state
            .engine
            .committed_entries()
            .filter(|entry| entry.awaits_measurement() && !entry.is_held);
        if queued.count() < QUEUED_ENGINES && self.is_read {
            self.is_read = false;
            let best = state
                .engine
                .champion()
                .map_or(1.0, |(_, champion)| self.engines[champion.digest()].merit);
            let image = format!("miner/e@sha256:{:064x}", self.engines.len());
            let image: ImageRef = image.parse().unwrap();
            let merit = best * rng.random_range(0.6..1.12);
            self.engines.insert(image.digest.clone(), truth(merit, rng));
            self.commit(
                Submission::Engine {
                    track: "dm-all".into(),
                    image,
                },
                None,
                rng,
            );
        }

        // Now and then one that has passed is pruned, and registers again.
        let passed = state
            .model
            .entries
            .values()
            .filter(|entry| entry.stage.is_open() && entry.passed.is_some());
        if let Some(entry) = passed
            .collect::<Vec<_>>()
            .choose(rng)
            .filter(|_| rng.random_bool(0.01))
        {
            let Commitment {
                hotkey,
                coldkey,
                model,
                ..
            } = entry.commitment.clone();
            self.chain.neurons.retain(|neuron| neuron.hotkey != hotkey);
            self.commit(Submission::Model(model), Some(coldkey), rng);
        }
    }

    /// On a random UID: by its hotkey, or by a new one that has it pruned.
    fn commit(&mut self, submission: Submission, coldkey: Option<Coldkey>, rng: &mut impl Rng) {
        let uid = rng.random_range(0..UIDS);
        let block = self.chain.block;
        let submission = Some(submission);
        let neurons = &mut self.chain.neurons;
        let sitting = neurons.iter_mut().find(|neuron| neuron.uid == uid);
        if let Some(neuron) = sitting.filter(|_| coldkey.is_none() && rng.random_bool(0.3)) {
            neuron.submission = submission;
            neuron.commitment_block = block;
            return;
        }
        self.hotkeys += 1;
        // A few coldkeys are eager.
        let among = if rng.random_bool(0.15) { 3 } else { COLDKEYS };
        neurons.retain(|neuron| neuron.uid != uid);
        neurons.push(Neuron {
            uid,
            hotkey: Hotkey::from_account(&account(self.hotkeys)),
            coldkey: coldkey.unwrap_or(Coldkey::from_account(&account(rng.random_range(0..among)))),
            registered_block: Some(block),
            commitment_block: block,
            submission,
        });
    }
}
