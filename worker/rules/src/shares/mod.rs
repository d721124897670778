//! Who is owed what: from the state, the chain and the approvals to shares of the miners' emission.

mod engine;
mod keep_alive;
mod model;
mod payroll;
mod share;

use payroll::Pay;
use share::total;

pub use payroll::{Inference, Payroll};
pub use share::{Reason, Share, Shares};

impl Payroll<'_> {
    pub fn shares(&self) -> Shares {
        let by_hotkey = self
            .chain
            .neurons
            .iter()
            .map(|neuron| (&neuron.hotkey, neuron))
            .collect();
        let pay = Pay {
            of: self,
            by_hotkey,
        };

        // Generalist places share what the keep-alives leave of the track's share.
        let keep_alives = pay.generalist_keep_alives();
        let pot = self.rules.shares.generalist - total(&keep_alives);
        let mut paid = [pay.generalist_places(pot), keep_alives, pay.engine()].concat();
        paid.retain(|share| share.amount > 0.0);
        Shares {
            inference: (1.0 - total(&paid)).max(0.0),
            paid,
        }
    }
}
