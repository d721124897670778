//! What `audit` prints of a log that has passed.

use reax_common::text::sanitize;
use reax_rules::audit::{Counts, Tally};
use reax_rules::disclosure::Findings;
use reax_rules::model::{DrawKind, DrawNumber};
use reax_rules::{ModelRef, SeedBlock};
use reax_store::Head;
use serde::Serialize;

use crate::validator::{ChainReport, Reran};

/// Of a list, in the text. The JSON has them all.
const MAX_ROWS: usize = 20;

#[derive(Serialize)]
pub struct Report {
    pub key: String,
    pub log: Head,
    pub tally: Tally,
    pub revealed: Option<usize>,
    pub chain: Option<ChainReport>,
    pub disclosure: Option<DisclosureReport>,
}

#[derive(Serialize)]
pub struct DisclosureReport {
    uid: u16,
    model: ModelRef,
    draws: Vec<DrawNumber>,
    marked_items: usize,
    opened_items: usize,
    block: SeedBlock,
    block_hash: String,
    rerun: Option<Vec<Reran>>,
}

impl Report {
    pub fn lines(&self) -> Vec<String> {
        let Head { length, hash } = self.log;
        let hash = hex::encode(hash.0);
        let mut lines = vec![format!(
            "The log of {} passes. It ends at entry {length}, with the hash {hash}.",
            self.key
        )];
        lines.extend(count_lines(&self.tally.counts));
        lines.extend(self.named_lines());
        lines.extend(
            (self.revealed).map(|rows| format!("Revealed rows that a logged root proves: {rows}.")),
        );
        lines.extend(self.chain.iter().flat_map(chain_lines));
        match &self.disclosure {
            Some(disclosure) => lines.extend(disclosure.lines()),
            None => lines.push("This checks order and arithmetic, not scores.".into()),
        }
        lines
    }

    fn named_lines(&self) -> Vec<String> {
        let tally = &self.tally;
        let faults = tally
            .host_faults_by_entry
            .iter()
            .map(|entry| format!("UID {} ({}): {}", entry.uid, entry.submission, entry.count));
        let unplayed = tally.unplayed_draws.iter().map(|draw| {
            let kind = kind_name(draw.kind);
            let uid = draw.uid;
            format!(
                "UID {uid} ({}): {kind}, due from {:.0} to {:.0}",
                draw.submission, draw.due_from, draw.due_until
            )
        });
        let undisclosed = tally.undisclosed_winners.iter().map(|uid| {
            format!("The rulebook asks for a disclosure of UID {uid}, and the log has none.")
        });
        let host_faults = format!(
            "Tries dropped as an unknown fault or the host's fault: {}.",
            tally.host_faults
        );
        let not_played = format!(
            "Draws that were due and not played: {}.",
            tally.unplayed_draws.len()
        );
        [
            list(host_faults, faults),
            list(not_played, unplayed),
            undisclosed.collect(),
        ]
        .concat()
    }
}

fn list(heading: String, rows: impl ExactSizeIterator<Item = String>) -> Vec<String> {
    let more = rows.len().saturating_sub(MAX_ROWS);
    let rows = rows
        .take(MAX_ROWS)
        .map(|row| format!("  {}", sanitize(&row)));
    let rest = (more > 0).then(|| format!("  and {more} more, which --json lists"));
    [heading].into_iter().chain(rows).chain(rest).collect()
}

fn kind_name(kind: DrawKind) -> &'static str {
    match kind {
        DrawKind::Screening => "a screening",
        DrawKind::First => "a first draw",
        DrawKind::CloseCall => "a close call's draw",
        DrawKind::Confirmation => "a confirmation",
        DrawKind::SlotRound { .. } => "a slot's round",
    }
}

fn count_lines(counts: &Counts) -> [String; 5] {
    let Counts {
        decisions,
        draws,
        abandoned_draws,
        draws_on_known_blocks,
        batches,
        batches_on_known_blocks,
        rulebooks,
        corrections,
        disclosures,
        key_changes,
        slips,
        imported_events,
        older_logic,
        newer_logic,
    } = counts;
    [
        format!(
            "Decisions derived again: {decisions}. Corrections among them: {corrections}. Rulebooks: {rulebooks}. Imported events, taken on trust: {imported_events}."
        ),
        format!(
            "Repairs after a wrong clock or block number: {slips}. Changes of the key: {key_changes}. Disclosures: {disclosures}."
        ),
        format!(
            "Draws: {draws}; abandoned: {abandoned_draws}; seeded by a block that was known beforehand: {draws_on_known_blocks}."
        ),
        format!(
            "Engine batches: {batches}; seeded by a block that was known beforehand: {batches_on_known_blocks}."
        ),
        format!(
            "Records of another version of the logic, folded in but not derived again: {older_logic} older, {newer_logic} newer."
        ),
    ]
}

fn chain_lines(chain: &ChainReport) -> Vec<String> {
    let agreed = format!(
        "The node agrees with {} snapshots and {} blocks.",
        chain.snapshots, chain.blocks
    );
    let missing = (chain.not_taken_in.iter()).map(|uid| {
        format!("UID {uid} has committed over an hour ago, and the log lacks its entry.")
    });
    [agreed].into_iter().chain(missing).collect()
}

impl DisclosureReport {
    pub fn new(findings: Findings, rerun: Option<Vec<Reran>>) -> Self {
        Self {
            uid: findings.uid,
            model: findings.model,
            draws: findings.draws,
            marked_items: findings.marked_items,
            opened_items: findings.opened_items,
            block: findings.block,
            block_hash: findings.block_hash,
            rerun,
        }
    }

    fn lines(&self) -> Vec<String> {
        let known = match self.block {
            SeedBlock::Future(_) => "",
            SeedBlock::Known(_) => " The owner knew that hash beforehand.",
        };
        let mut lines = vec![
            format!(
                "The scores of UID {} ({}) on {} draws follow from the marks of {} items, of which {} are opened.",
                self.uid,
                self.model,
                self.draws.len(),
                self.marked_items,
                self.opened_items
            ),
            format!(
                "Block {} chose those, by the hash {}.{known}",
                self.block.number(),
                sanitize(&self.block_hash)
            ),
        ];
        match &self.rerun {
            Some(runs) => lines.extend(runs.iter().map(|run| {
                format!(
                    "{} has answered {} questions here, within {:.1e} of the worker.",
                    run.model, run.questions, run.largest_difference
                )
            })),
            None => lines.push("Only --rerun shows that the models gave these answers.".into()),
        }
        lines
    }
}
