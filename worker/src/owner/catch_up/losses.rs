//! What a catch-up cannot make again.

use anyhow::ensure;

pub struct Losses {
    pub are_accepted: bool,
    pub list: Vec<String>,
}

impl Losses {
    pub fn add(&mut self, what: String) -> anyhow::Result<()> {
        ensure!(
            self.are_accepted,
            "{what}; fix that and run this again, or pass --accept-loss"
        );
        self.list.push(what);
        Ok(())
    }
}
