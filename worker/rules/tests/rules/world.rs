//! A competition whose measurements the test dictates.

use jiff::{SignedDuration, Timestamp};
use reax_rules::model::{
    AdmissionOutcome, Admitted, Commitment, DrawOutcome, Entry, EntryId, Group, Measured, PairSe,
    RunResult, Seal, Stage,
};
use reax_rules::*;
use sealed_pools::{Gain, Score};

use crate::log::Log;

/// A Tuesday; the next slot is on Thursday at 14:30.
pub const START: &str = "2027-01-05T08:00:00Z";
pub const THURSDAY: &str = "2027-01-07T14:30:00Z";
pub const MONDAY: &str = "2027-01-11T14:30:00Z";

pub fn time(text: &str) -> Timestamp {
    text.parse().unwrap()
}

pub fn commitment(uid: u8) -> Commitment {
    Commitment {
        uid: uid.into(),
        hotkey: Hotkey::from_account(&[uid; 32]),
        coldkey: Coldkey::from_account(&[uid; 32]),
        model: format!("miner{uid}/model@{}", "0".repeat(40))
            .parse()
            .unwrap(),
        block: uid.into(),
    }
}

pub fn scoring(total: f64) -> Measured {
    let areas = Default::default();
    let t_eq = Some(total);
    let n_eq = Some(total);
    let public = None;
    let non_procedural = None;
    Measured::score_only(Score {
        total,
        t_eq,
        n_eq,
        public,
        areas,
        non_procedural,
    })
}

/// Gives the base, and each model that was shown the items, a root.
pub fn seal(outcome: &mut DrawOutcome) {
    let models = outcome
        .shown_to
        .iter()
        .cloned()
        .chain([commitment(0).model]);
    outcome.seal = Some(Seal {
        roots: models.map(|model| (model, Default::default())).collect(),
        sample_block: SeedBlock::Future(1),
    });
}

pub fn over_base(gain: f64, se: f64) -> RunResult {
    RunResult::Answered(Measured {
        over_base: Some(Gain { gain, se }),
        ..scoring(50.0)
    })
}

pub fn over_both(holder: (f64, f64), base: (f64, f64)) -> RunResult {
    let gain = |(gain, se)| Some(Gain { gain, se });
    RunResult::Answered(Measured {
        over_holder: gain(holder),
        over_base: gain(base),
        ..scoring(50.0)
    })
}

#[derive(Default)]
pub struct World {
    pub state: State,
    pub rulebook: Rulebook,
    pub now: Timestamp,
    pub chain: Vec<Commitment>,
    pub log: Vec<(Timestamp, Event)>,
    pub public_log: Log,
}

impl World {
    /// Entries 1 to `entries`, with those UIDs, admitted.
    pub fn with(entries: u8) -> Self {
        let queue = QueueRules {
            runs_per_hour: 100,
            cycle_s: 0,
            ..Default::default()
        };
        Self::under(
            Rules {
                queue,
                ..Default::default()
            },
            entries,
        )
    }

    pub fn under(rules: Rules, entries: u8) -> Self {
        let rulebook = Rulebook::try_from(vec![rules]).unwrap();
        let mut world = Self {
            now: time(START),
            public_log: Log::under(&rulebook, time(START)),
            rulebook,
            ..Self::default()
        };
        for uid in 1..=entries {
            world.enter(uid);
        }
        world
    }

    /// Entries 1 to `entries`, all confirmed for Thursday's slot, which has come.
    pub fn at_slot(entries: u8) -> Self {
        let mut world = Self::with(entries);
        world.all_win();
        world.pass_hours(12);
        world.all_win();
        world.now = time(THURSDAY);
        world
    }

    /// Entry 1 holds the title and entry 2 is admitted.
    pub fn with_champion() -> Self {
        let mut world = Self::at_slot(1);
        world.end_slot();
        world.enter(2);
        world
    }

    pub fn enter(&mut self, uid: u8) {
        self.enter_as(Commitment {
            block: self.block(),
            ..commitment(uid)
        });
    }

    pub fn enter_as(&mut self, new: Commitment) {
        let digest = new.model.to_string();
        self.chain.push(new);
        self.read_chain();
        let id = *self.state.model.entries.keys().next_back().unwrap();
        assert!(self.plan().contains(&Task::Model(model::Task::Admit(id))));
        let package = Admitted {
            architecture: "LlamaForCausalLM".into(),
            parameters: 1,
            digest,
            base: commitment(0).model,
            base_digest: "0".into(),
            fingerprint: None,
        };
        self.report(Outcome::Model(model::Outcome::Admission(
            id,
            AdmissionOutcome::Admitted(package),
        )));
    }

    pub fn read_chain(&mut self) {
        self.report(Outcome::Snapshot(self.metagraph()));
    }

    /// Block 0 is made at [`START`]. A commitment that is yet to be made counts as made now.
    pub fn metagraph(&self) -> Metagraph {
        let neuron = |commitment: &Commitment| Neuron {
            uid: commitment.uid,
            hotkey: commitment.hotkey.clone(),
            coldkey: commitment.coldkey.clone(),
            registered_block: None,
            commitment_block: commitment.block,
            submission: Some(Submission::Model(commitment.model.clone())),
        };
        let neurons = self.chain.iter().map(neuron).collect();
        Metagraph {
            block: self.block(),
            neurons,
            ..Metagraph::default()
        }
    }

    pub fn block(&self) -> u64 {
        (self.now.duration_since(time(START)).as_secs() / BLOCK_S) as u64
    }

    pub fn pass_hours(&mut self, hours: i64) {
        self.now += SignedDuration::from_hours(hours);
    }

    pub fn plan(&self) -> Vec<Task> {
        plan(&self.state, &self.rulebook, self.now)
    }

    pub fn report(&mut self, outcome: Outcome) {
        let (events, _) = decide(&self.state, &self.rulebook, &outcome, self.now);
        self.public_log.decided(self.now, &outcome, &events);
        for event in events {
            self.record(event);
        }
    }

    fn record(&mut self, event: Event) {
        self.state.apply(self.now, &event);
        self.log.push((self.now, event));
    }

    /// Opens the draw that is due first.
    pub fn open(&mut self) -> Group {
        let Some(Task::Model(model::Task::Draw(group))) = self.plan().into_iter().next() else {
            panic!("no draw is due")
        };
        self.public_log
            .drawn(self.now, self.state.model.next_draw(), &group);
        self.record(Event::Model(model::Event::DrawOpened {
            draw: self.state.model.next_draw(),
            group: group.clone(),
        }));
        group
    }

    /// Each entry in `run_results` was shown the items, unless it was its base that failed.
    pub fn close(&mut self, run_results: impl IntoIterator<Item = (u32, RunResult)>) {
        let mut outcome = DrawOutcome::default();
        for (id, run_result) in run_results {
            outcome.shown_to.push(match run_result {
                RunResult::BaseFailed(_) => commitment(0).model,
                _ => self.entry(id).commitment.model.clone(),
            });
            outcome.run_results.insert(EntryId(id), run_result);
        }
        seal(&mut outcome);
        self.report(Outcome::Model(model::Outcome::Draw(outcome)));
    }

    pub fn run_draw(&mut self, run_results: impl IntoIterator<Item = (u32, RunResult)>) -> Group {
        let group = self.open();
        self.close(run_results);
        group
    }

    pub fn all_win(&mut self) {
        let group = self.open();
        let win = if group.holders.is_empty() {
            over_base(9.0, 1.0)
        } else {
            over_both((9.0, 1.0), (9.0, 1.0))
        };
        let holders = (group.holders.iter()).map(|id| (id.0, RunResult::Answered(scoring(41.0))));
        let members = group.members.iter().map(|id| (id.0, win.clone()));
        self.close(holders.chain(members));
    }

    /// Plays a slot round in which entry `i + 1` scores `scores[i]` and every pair has this `se`.
    pub fn round(&mut self, scores: &[f64], se: f64) -> Group {
        let group = self.open();
        let mut outcome = DrawOutcome::default();
        for &id in &group.members {
            let earlier = outcome.run_results.keys();
            outcome.pair_se.extend(earlier.map(|&other| PairSe {
                entries: [other, id],
                se,
            }));
            outcome
                .run_results
                .insert(id, RunResult::Answered(scoring(scores[id.0 as usize - 1])));
            outcome
                .shown_to
                .push(self.entry(id.0).commitment.model.clone());
        }
        seal(&mut outcome);
        self.report(Outcome::Model(model::Outcome::Draw(outcome)));
        group
    }

    pub fn end_slot(&mut self) {
        assert_eq!(
            self.plan().first(),
            Some(&Task::Model(model::Task::EndSlot))
        );
        self.report(Outcome::Model(model::Outcome::SlotEnded));
    }

    pub fn entry(&self, id: u32) -> &Entry {
        &self.state.model.entries[&EntryId(id)]
    }

    pub fn stage(&self, id: u32) -> Stage {
        self.entry(id).stage.clone()
    }

    pub fn is_not_better(&self, id: u32) -> bool {
        matches!(self.stage(id), Stage::NotBetter { .. })
    }

    pub fn holders(&self) -> Vec<u32> {
        self.state.model.holders().iter().map(|id| id.0).collect()
    }

    pub fn last_draw_was_spent(&self) -> bool {
        let closings = self.log.iter().filter_map(|(_, event)| match event {
            Event::Model(model::Event::DrawClosed { spent, .. }) => Some(*spent),
            _ => None,
        });
        closings.collect::<Vec<_>>().pop().unwrap()
    }
}
