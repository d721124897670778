//! The `check` command: prints a package's findings, each with its remedy.

use std::path::PathBuf;

use anyhow::anyhow;
use reax_common::text::sanitize;
use reax_rules::Hotkey;
use reax_rules::model::SandboxKind;
use reax_rules::model::admission::Finding;

use super::local_args::SANDBOX_HELP;
use super::output::{print, print_json};
use super::signals::until_done;
use crate::exit;
use crate::miner::{CheckOptions, CheckReport, DeviceChoice, check_package};

#[derive(clap::Args)]
pub struct Args {
    /// A model folder, or a Hub repo at a commit, branch or tag [default: main]
    #[arg(value_name = "DIR|REPO[@REV]")]
    model: PathBuf,
    /// The hotkey that will commit it
    #[arg(long, value_name = "SS58", value_parser = |text: &str| Hotkey::try_from(text.to_owned()))]
    hotkey: Hotkey,
    /// The model that it was trained from [default: for a repo, the one in its manifest]
    #[arg(long, value_name = "DIR|REPO[@REV]")]
    base: Option<PathBuf>,
    #[arg(long, value_enum, help = SANDBOX_HELP)]
    sandbox: Option<SandboxKind>,
    /// Also run the model there, and compare its weights with its base's [default: it is not run]
    #[arg(long, value_enum)]
    device: Option<DeviceChoice>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let report = until_done(check_package(&CheckOptions {
        model: args.model,
        hotkey: args.hotkey,
        base: args.base,
        sandbox: args.sandbox,
        device: args.device,
    }))?;
    if args.json {
        print_json(&report)?;
    } else {
        lines(&report).into_iter().try_for_each(print)?;
    }
    match report.findings.len() {
        0 => Ok(()),
        count => Err(exit::refused(anyhow!(
            "it would not be admitted; findings: {count}"
        ))),
    }
}

fn lines(report: &CheckReport) -> Vec<String> {
    let line =
        |finding: &Finding| format!("{}\n  fix: {}", sanitize(&finding.problem), finding.remedy);
    let mut lines: Vec<_> = report.findings.iter().map(line).collect();
    if let (true, Some(name), Some(count)) = (report.ok, &report.architecture, report.parameters) {
        lines.push(format!("No findings: {name}, {count} parameters."));
    }
    let hold = |why| format!("It would be held for the owner's review: {why}.");
    lines.extend(report.holds.iter().map(hold));
    lines.extend(report.notes.iter().map(|note| format!("Note: {note}.")));
    lines.extend(report.unchecked.map(|what| format!("Not checked: {what}.")));
    lines.extend(
        report
            .commitment
            .iter()
            .map(|text| format!("Commit: {text}")),
    );
    lines
}
