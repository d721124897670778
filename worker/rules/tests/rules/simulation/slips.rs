//! Slips of the snapshot and of the owner. Once one is put right, every title and entry stands as before.

use rand::Rng;
use reax_rules::audit::Record;
use reax_rules::owner::{Act, Correction, Order, Subject, Verdict};
use reax_rules::*;

use super::Simulation;

const SLIPS_AN_HOUR: f64 = 0.04;

/// The titles, and where each entry stands.
#[derive(Debug, PartialEq)]
struct Standings {
    titles: Vec<model::Title>,
    models: Vec<(model::EntryId, model::Stage, usize)>,
    reigns: Vec<engine::Reign>,
    engines: Vec<(engine::EntryId, engine::Stage)>,
}

impl Standings {
    fn of(State { model, engine, .. }: &State) -> Self {
        let titles = model.former_titles.iter().chain(&model.title);
        let models = model.all_active();
        let engines = engine.committed_entries();
        Self {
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
        let slip = match self.slip_rng.random_range(0..4) {
            0 => self.lose_rows(),
            1 => self.garble_rows(),
            2 => self.reject_the_holders(),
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
            let right = self.rulebook.clone();
            let mut wrong = right.at(self.now()).clone();
            wrong.engine.title.track = "s1-fast".into();
            let wrong = right.amended(&vec![wrong].try_into().unwrap(), self.now());
            for rulebook in [wrong, right] {
                self.log(Record::Rulebook {
                    versions: rulebook.versions().to_vec(),
                    secret_sha256: Default::default(),
                });
                self.rulebook = rulebook;
                self.read_chain();
            }
        }
        "a wrong track"
    }
}
