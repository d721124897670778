//! The whole competition as the events have left it.

use jiff::Timestamp;

use crate::event::Event;
use crate::order::{Act, Subject};
use crate::review_queue::ReviewQueue;
use crate::slip::Repair;
use crate::title_history::TitleHistory;
use crate::{engine, model};

/// Change it only through [`State::apply`].
#[derive(Clone, Debug, Default, PartialEq)]
pub struct State {
    pub model: model::State,
    pub engine: engine::State,
    pub review_queue: ReviewQueue,
    pub title_history: TitleHistory,
    /// Whether a draw was the last to have the GPU.
    pub is_engines_turn: bool,
    /// Whether an engine has run since the last screen.
    pub is_screens_turn: bool,
}

impl State {
    /// Folds in an event that happened at `at`.
    pub fn apply(&mut self, at: Timestamp, event: &Event) {
        self.review_queue.apply(at, event);
        match event {
            Event::Ordered(order) => {
                if let Act::ActivatePool { version, starts } = &order.act {
                    self.model.activate_pool(at, version, *starts);
                }
            }
            Event::Repaired(repair) => self.repair(at, repair),
            Event::Engine(event) => {
                if let Some(work) = self.engine.work_ended_by(event) {
                    self.is_screens_turn = work == engine::Work::Run;
                    self.is_engines_turn &= work != engine::Work::Run;
                }
                self.engine.apply(at, event);
            }
            Event::Model(event) => {
                self.is_engines_turn |= self.model.open_draw.is_some() && event.ends_gpu_turn();
                self.model.apply(at, event);
            }
        }
        let models = self.model.holders().iter().copied().map(Subject::Model);
        let engine = self
            .engine
            .champion()
            .map(|(reign, _)| Subject::Engine(reign.entry));
        self.title_history.follow(at, models.chain(engine));
    }

    fn repair(&mut self, at: Timestamp, repair: &Repair) {
        match *repair {
            Repair::ClockSetBack {
                ref rewind,
                ref paused,
            } => {
                for (ordered, order) in &self.review_queue.orders {
                    if let Act::ActivatePool { version, starts } = &order.act
                        && rewind.is_ahead(*ordered)
                    {
                        self.model.advance_pool(version, *starts, rewind);
                    }
                }
                self.review_queue.set_clock_back(rewind);
                self.title_history.set_clock_back(rewind);
                self.model.set_clock_back(rewind);
                self.engine.set_clock_back(rewind, paused);
            }
            Repair::AttemptResumed { entry } => self.model.resume_attempt(entry),
            Repair::BlockSetBack { block } => {
                self.model.set_block_back(block);
                self.engine.set_block_back(block, at);
            }
            Repair::Redated { subject, dated } => match subject {
                Subject::Model(entry) => self.model.redate(entry, dated),
                Subject::Engine(entry) => self.engine.redate(entry, dated),
            },
        }
    }
}
