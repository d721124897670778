//! What a catch-up cannot make again.

use anyhow::ensure;
use reax_api::identify_entry;
use reax_rules::audit::Record;
use reax_rules::owner::Matter;
use reax_store::Verified;

use crate::publish::counted_approvals;
use crate::scheduler::Context;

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

/// What the log never has, so that nobody is asked to accept its loss. `later` are the entries that were missing.
pub fn certain_losses(
    context: &Context,
    later: &[Verified],
    is_backup: bool,
) -> anyhow::Result<Vec<String>> {
    let mut losses = Vec::new();
    let mut unanswered = Vec::new();
    for entry in later {
        if let Record::Seeded { draw, .. } = entry.entry.record
            && context.store().answered(draw)?.is_empty()
        {
            unanswered.push(draw.0);
        }
    }
    if let Some((first, last)) = unanswered.first().zip(unanswered.last()) {
        let draws = if first == last {
            format!("draw {first}")
        } else {
            format!("draws {first} to {last}")
        };
        losses.push(format!(
            "the models' answers on {draws}, which `replay` and `disclose` need; the scores stand"
        ));
    }
    if !is_backup {
        return Ok(losses);
    }
    if let Some(period) = context
        .store()
        .latest_shares()?
        .filter(|period| period.shares.is_none())
    {
        losses.push(format!("the history of shares since {:.0}", period.since));
    }
    let config = context.config();
    let state = context.state();
    let now = context.time_to_log()?;
    let approvals = counted_approvals(&config, &Vec::from_iter(state.revoked()));
    for review in state.awaiting(&approvals, config.rulebook.at(now), now) {
        if review.matter == Matter::Award && !review.status.is_owners_doing() {
            let (uid, _) = identify_entry(&state, review.subject);
            losses.push(format!(
                "the approval of UID {uid}, if you signed one after the backup; before you start, sign it \
                 again or put a validator's approvals.json back"
            ));
        }
    }
    Ok(losses)
}
