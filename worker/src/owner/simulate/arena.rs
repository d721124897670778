//! A generalist competition in memory: the real rules, draws and scorer, with made-up models.

use std::collections::{BTreeMap, HashSet};

use jiff::{SignedDuration, Timestamp};
use reax_rules::model::{
    self, AdmissionOutcome, Admitted, Assessment, DrawKind, DrawNumber, DrawOutcome, EntryId, Group,
};
use reax_rules::{
    BLOCK_S, Coldkey, Event, Hotkey, Metagraph, ModelRef, Neuron, Outcome, Rulebook, State,
    Submission, Task, decide, next_due, plan,
};
use sealed_pools::{DrawError, DrawSeed, Pool, Usage};

use super::model::Model;

pub struct Arena<'a> {
    pub state: State,
    pub now: Timestamp,
    pub usage: Usage,
    /// How long one model takes on a full draw.
    pub run_time: SignedDuration,
    /// The sums over all draws so far.
    pub gpu_time: SignedDuration,
    pub items_drawn: usize,
    rulebook: &'a Rulebook,
    pool: &'a Pool,
    seed: u64,
    base: ModelRef,
    models: BTreeMap<ModelRef, Model>,
    neurons: Vec<Neuron>,
    items: BTreeMap<DrawNumber, Vec<String>>,
}

fn model_ref(number: usize) -> ModelRef {
    format!("miner{number}/model@{number:040x}")
        .parse()
        .expect("it is well formed")
}

impl<'a> Arena<'a> {
    /// `champion` holds the title, and every entry declares `base`.
    pub fn new(
        rulebook: &'a Rulebook,
        pool: &'a Pool,
        base: Model,
        champion: Model,
        now: Timestamp,
    ) -> Self {
        let mut arena = Self {
            state: State::default(),
            now,
            usage: Usage::new(),
            run_time: SignedDuration::ZERO,
            gpu_time: SignedDuration::ZERO,
            items_drawn: 0,
            rulebook,
            pool,
            seed: champion.seed,
            base: model_ref(0),
            models: BTreeMap::from([(model_ref(0), base)]),
            neurons: Vec::new(),
            items: BTreeMap::new(),
        };
        let id = arena.commit(champion, now);
        arena.admit(id);
        arena.state.apply(
            now,
            &Event::Model(model::Event::Crowned {
                slot: now,
                holders: vec![id],
            }),
        );
        arena
    }

    /// Each entry is a new miner's. Those that were decided leave the chain.
    pub fn commit(&mut self, model: Model, at: Timestamp) -> EntryId {
        let staying = self.state.model.all_active();
        let staying: HashSet<_> = staying.map(|entry| &entry.commitment.hotkey).collect();
        self.neurons
            .retain(|neuron| staying.contains(&neuron.hotkey));

        let number = self.models.len();
        let mut account = [0; 32];
        account[..8].copy_from_slice(&(number as u64).to_le_bytes());
        let block = |time: Timestamp| (time.as_second() / BLOCK_S).unsigned_abs();
        self.models.insert(model_ref(number), model);
        self.neurons.push(Neuron {
            uid: number as u16,
            hotkey: Hotkey::from_account(&account),
            coldkey: Coldkey::from_account(&account),
            registered_block: None,
            commitment_block: block(at),
            submission: Some(Submission::Model(model_ref(number))),
        });
        let neurons = self.neurons.clone();
        let chain = Metagraph {
            block: block(self.now),
            neurons,
            ..Metagraph::default()
        };
        self.apply_outcome(&Outcome::Snapshot(chain));
        EntryId(number as u32)
    }

    pub fn champion(&self) -> Option<Model> {
        let holder = self.state.model.active(self.state.model.holders()).next()?;
        self.models.get(&holder.commitment.model).copied()
    }

    /// Does the most urgent task, or else waits for one, until `latest` at most.
    pub fn step(&mut self, latest: Timestamp) -> Result<(), DrawError> {
        let due = plan(&self.state, self.rulebook, self.now);
        match due.into_iter().next() {
            Some(Task::Model(model::Task::Admit(id))) => self.admit(id),
            Some(Task::Model(model::Task::Draw(group))) => self.run_draw(group)?,
            Some(Task::Model(model::Task::EndSlot)) => {
                self.apply_outcome(&Outcome::Model(model::Outcome::SlotEnded))
            }
            Some(Task::Model(model::Task::Resume) | Task::Engine(_)) | None => {
                let next = next_due(&self.state, self.rulebook, self.now);
                self.now = next.map_or(latest, |next| next.min(latest));
            }
        }
        Ok(())
    }

    fn admit(&mut self, id: EntryId) {
        let package = Admitted {
            architecture: String::new(),
            parameters: 0,
            digest: id.0.to_string(),
            base: self.base.clone(),
            base_digest: String::new(),
            fingerprint: None,
        };
        self.apply_outcome(&Outcome::Model(model::Outcome::Admission(
            id,
            AdmissionOutcome::Admitted(package),
        )));
    }

    fn run_draw(&mut self, group: Group) -> Result<(), DrawError> {
        let number = self.state.model.next_draw();
        let rules = self.rulebook.for_draw(group.kind, self.now);
        let earlier = group
            .disjoint_from
            .iter()
            .filter_map(|draw| self.items.get(draw));
        let excluded = earlier.flatten().cloned().collect();
        let seed = DrawSeed::from_number(self.seed.wrapping_add(number.0.into()));
        let quotas = rules.draw_of(group.kind);
        let now_s = self.now.as_second();
        let draw = self
            .pool
            .draw(&quotas, &self.usage, &excluded, now_s, seed)?;
        for item in draw.items() {
            let used = self.usage.entry(item.id.clone()).or_default();
            used.count += 1;
            used.last_unix_s = now_s;
        }
        self.items.insert(
            number,
            draw.items().iter().map(|item| item.id.clone()).collect(),
        );
        self.state.apply(
            self.now,
            &Event::Model(model::Event::DrawOpened {
                draw: number,
                group: group.clone(),
            }),
        );

        let entries = self
            .state
            .model
            .active(&group.holders)
            .chain(self.state.model.active(&group.members));
        let base = (!matches!(group.kind, DrawKind::SlotRound { .. })).then_some(&self.base);
        let served = entries.map(|entry| &entry.commitment.model).chain(base);
        let answers: BTreeMap<_, _> = served
            .filter_map(|model| Some((model.clone(), self.models.get(model)?.answer(&draw))))
            .collect();
        let mut outcome = DrawOutcome::default();
        outcome.shown_to.extend(answers.keys().cloned());
        Assessment {
            state: &self.state.model,
            rules: rules.for_models(),
            group: &group,
            draw: &draw,
            answers: &answers,
        }
        .complete(&mut outcome);
        let size = draw.items().len();
        let share = size as f64 / rules.draw.all_items(rules.evaluation) as f64;
        let gpu_time = self.run_time.mul_f64(share * answers.len() as f64);
        self.now += gpu_time;
        self.gpu_time += gpu_time;
        self.items_drawn += size;
        self.apply_outcome(&Outcome::Model(model::Outcome::Draw(outcome)));
        // A close call's second draw belongs to a later cycle.
        self.now += SignedDuration::from_secs(1);
        Ok(())
    }

    fn apply_outcome(&mut self, outcome: &Outcome) {
        let (events, _) = decide(&self.state, self.rulebook, outcome, self.now);
        for event in &events {
            self.state.apply(self.now, event);
        }
    }
}
