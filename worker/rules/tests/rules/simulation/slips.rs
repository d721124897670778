//! Slips of the snapshot and of the owner. Once one is put right, every title and entry stands as before.

use rand::Rng;
use reax_rules::audit::Record;
use reax_rules::owner::{Act, Correction, Order, Subject, Verdict};
use reax_rules::*;

use super::Simulation;

const SLIPS_AN_HOUR: f64 = 0.05;
/// More than any UID, so that no two rows get the same one.
const UID_ERROR: u16 = 1000;
const BLOCK_ERROR: u64 = 80_000_000;

/// The titles, and where each entry stands.
#[derive(Debug, PartialEq)]
struct Standings {
    titles: Vec<model::Title>,
    models: Vec<(model::EntryId, model::Stage, usize)>,
    blocks: Vec<u64>,
    reigns: Vec<engine::Reign>,
    engines: Vec<(engine::EntryId, engine::Stage)>,
}

impl Standings {
    fn of(State { model, engine, .. }: &State) -> Self {
        let titles = model.former_titles.iter().chain(&model.title);
        let models = model.all_active();
        let engines = engine.committed_entries();
        let model_blocks = model.all_active().map(|entry| entry.commitment.block);
        let engine_blocks = engine
            .committed_entries()
            .map(|entry| entry.commitment.block);
        Self {
            blocks: model_blocks.chain(engine_blocks).collect(),
            titles: titles.cloned().collect(),
            models: models
                .map(|entry| (entry.id, entry.stage.clone(), entry.evidence().count()))
                .collect(),
            reigns: engine.reigns.clone(),
            engines: engines
                .filter(|entry| entry.stage.is_active())
                .map(|entry| (entry.id, entry.stage.clone()))
                .collect(),
        }
    }
}

impl Simulation<'_> {
    pub(super) fn slip_now_and_then(&mut self) {
        if !self.slip_rng.random_bool(SLIPS_AN_HOUR) || self.state.model.open_draw.is_some() {
            return;
        }
        let before = Standings::of(&self.state);
        self.is_slipping = true;
        let slip = match self.slip_rng.random_range(0..8) {
            0 => self.lose_rows(),
            1 => self.garble_rows(),
            2 => self.reject_the_holders(),
            3 => self.mistype_uids(),
            4 => self.empty_rows(),
            5 => self.mistype_blocks(),
            6 => self.mistype_the_track_without_its_champion(),
            _ => self.mistype_the_track(),
        };
        self.is_slipping = false;
        assert_eq!(Standings::of(&self.state), before, "after {slip}");
        self.seen.count(slip);
    }

    fn read_chain(&mut self) {
        self.report(Outcome::Snapshot(self.miners.chain.clone()));
    }

    fn lose_rows(&mut self) -> &'static str {
        let mut chain = self.miners.chain.clone();
        chain.neurons.retain(|_| self.slip_rng.random());
        self.report(Outcome::Snapshot(chain));
        self.read_chain();
        "lost rows"
    }

    fn garble_rows(&mut self) -> &'static str {
        let mut chain = self.miners.chain.clone();
        for neuron in &mut chain.neurons {
            neuron.submission = Some(Submission::Void);
            neuron.commitment_block = 0;
        }
        self.report(Outcome::Snapshot(chain));
        "garbled rows"
    }

    /// One snapshot has this slip in the rows of all holders, and in a few others.
    fn misread(&mut self, slip: impl Fn(&mut Neuron)) {
        let State { model, engine, .. } = &self.state;
        let models = model.active(model.holders());
        let holders: Vec<_> = models
            .map(|entry| &entry.commitment.hotkey)
            .chain(engine.champion().map(|(_, entry)| &entry.commitment.hotkey))
            .collect();
        let mut chain = self.miners.chain.clone();
        for neuron in &mut chain.neurons {
            if holders.contains(&&neuron.hotkey) || self.slip_rng.random_bool(0.1) {
                slip(neuron);
            }
        }
        self.report(Outcome::Snapshot(chain));
        self.read_chain();
    }

    fn mistype_uids(&mut self) -> &'static str {
        self.misread(|neuron| neuron.uid += UID_ERROR);
        "wrong UIDs"
    }

    fn empty_rows(&mut self) -> &'static str {
        let block = self.miners.chain.block;
        self.misread(|neuron| {
            neuron.submission = None;
            neuron.commitment_block = block;
        });
        "emptied rows"
    }

    /// Some rows' blocks are too low, and then the snapshot's own is too high.
    fn mistype_blocks(&mut self) -> &'static str {
        let right = self.miners.chain.clone();
        let mut ahead = right.clone();
        ahead.block += BLOCK_ERROR;
        let mut low = right.clone();
        for neuron in &mut low.neurons {
            if self.slip_rng.random_bool(0.2) {
                neuron.commitment_block -= BLOCK_ERROR;
                neuron.registered_block = None;
            }
        }
        let mut highest = right.block;
        for chain in [low, right.clone(), ahead, right] {
            let slip = Slip::Blocks {
                chain: chain.clone(),
                highest,
            };
            highest = chain.block;
            self.report(Outcome::Slip(slip));
            self.report(Outcome::Snapshot(chain));
        }
        "mistyped blocks"
    }

    fn mistype_the_track_without_its_champion(&mut self) -> &'static str {
        if let Some((_, champion)) = self.state.engine.champion() {
            let mut chain = self.miners.chain.clone();
            let hotkey = &champion.commitment.hotkey;
            chain.neurons.retain(|neuron| neuron.hotkey != *hotkey);
            self.report(Outcome::Snapshot(chain.clone()));
            self.read_under_wrong_track(&chain);
            self.read_chain();
        }
        "a wrong track without its champion"
    }

    fn reject_the_holders(&mut self) -> &'static str {
        let models = self.state.model.holders().iter().copied();
        let engine = self.state.engine.champion().map(|(reign, _)| reign.entry);
        let holders = models
            .map(Subject::Model)
            .chain(engine.map(Subject::Engine));
        for subject in holders.collect::<Vec<_>>() {
            self.order(Act::Rule {
                subject,
                matter: None,
                since: None,
                verdict: Verdict::Reject,
            });
            assert!(
                self.state
                    .placed(self.rulebook.at(self.now()))
                    .all(|other| other != subject)
            );
            self.order(Act::Correct(Correction::Reinstate(subject)));
        }
        "a wrong rejection"
    }

    fn order(&mut self, act: Act) {
        let order = Order {
            act,
            reason: "a slip".into(),
        };
        let block = self.miners.chain.block;
        self.report(Outcome::Order { order, block });
    }

    fn mistype_the_track(&mut self) -> &'static str {
        if self.state.engine.champion().is_some() {
            self.read_under_wrong_track(&self.miners.chain.clone());
        }
        "a wrong track"
    }

    /// Reads the snapshot under a rulebook with another engine track, and then under the right one.
    fn read_under_wrong_track(&mut self, chain: &Metagraph) {
        let right = self.rulebook.clone();
        let mut wrong = right.at(self.now()).clone();
        wrong.engine.title.track = "s1-fast".into();
        let wrong = right.amended(&vec![wrong].try_into().unwrap(), self.now());
        for rulebook in [wrong, right] {
            self.log(Record::Rulebook {
                versions: rulebook.versions().to_vec(),
                secret_sha256: Default::default(),
                logic: None,
            });
            self.rulebook = rulebook;
            self.report(Outcome::Snapshot(chain.clone()));
        }
    }
}
