//! One start under a clock that is a year ahead.

use rand::Rng;
use reax_rules::model::DrawNumber;
use reax_rules::*;

use super::{Simulation, minutes};
use crate::clock::{YEAR, assert_no_time_is_a_year_ahead};

impl Simulation<'_> {
    /// The worker does whatever seems due for a while. Then its clock is corrected.
    pub(super) fn start_a_year_ahead(&mut self) {
        let not_before = self.now();
        let draws_before = self.state.model.draws_opened;
        let end = self.real + minutes(self.rng.random_range(5..180));
        self.skew += YEAR;
        self.restart();
        let logged = self.stored.len();
        self.report(Outcome::Snapshot(self.miners.chain.clone()));
        while self.real < end
            && let Some(task) = plan(&self.state, &self.rulebook, self.now()).first()
        {
            self.work(task.clone());
            self.spend(jiff::SignedDuration::from_secs(1));
        }
        let draws = draws_before..=self.state.model.draws_opened;
        self.seen.drawn_ahead.extend(draws.map(DrawNumber));

        let from = self.now();
        self.skew -= YEAR;
        if self.stored.len() > logged {
            self.report(Outcome::Slip(Slip::Clock { from, not_before }));
        }
        assert_no_time_is_a_year_ahead(&self.state);
        self.check_state_files();
        self.restart();
        self.seen.count("clock a year ahead");
    }
}
