//! The flags of an owner's order, and the question before one that ends a title.

use std::io::{self, IsTerminal};

use anyhow::anyhow;
use reax_rules::owner::Act;

use super::output::print_order;
use crate::exit;
use crate::owner::{Delivery, OwnerContext, Proposal};

#[derive(clap::Args)]
pub struct OrderFlags {
    /// Say what would follow, and change nothing
    #[arg(long, global = true)]
    pub dry_run: bool,
    /// Do not ask at a terminal before a title or a place is ended
    #[arg(long, global = true)]
    yes: bool,
}

impl OrderFlags {
    pub fn give(
        &self,
        context: &mut OwnerContext,
        act: Act,
        reason: &str,
    ) -> anyhow::Result<Delivery> {
        let proposal = Proposal::new(context, act, reason)?;
        if proposal.ends_a_title && !self.dry_run && !self.yes && io::stdin().is_terminal() {
            ask(&proposal.effects)?;
        }
        let given = proposal.give(context, self.dry_run)?;
        print_order(&given)?;
        Ok(given.delivery)
    }
}

fn ask(effects: &[String]) -> anyhow::Result<()> {
    eprint!(
        "This would follow:\n  {}\nGo on? [y/N] ",
        effects.join("\n  ")
    );
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    match answer.trim().to_lowercase().as_str() {
        "y" | "yes" => Ok(()),
        _ => Err(exit::refused(anyhow!("nothing was changed"))),
    }
}
