//! The `check` command: prints a package's findings, each with its remedy.

use std::path::PathBuf;

use anyhow::anyhow;
use reax_common::text::sanitize;
use reax_rules::Hotkey;
use reax_rules::model::SandboxKind;
use reax_rules::model::admission::Finding;

use super::output::{print, print_json};
use super::signals::until_done;
use crate::exit;
use crate::miner::{CheckReport, DeviceChoice, check_package};

#[derive(clap::Args)]
pub struct Args {
    /// A model folder, or a Hub repo at a commit, branch or tag
    #[arg(value_name = "DIR|REPO@REV")]
    model: PathBuf,
    /// The hotkey that will commit it
    #[arg(long, value_name = "SS58", value_parser = |text: &str| Hotkey::try_from(text.to_owned()))]
    hotkey: Hotkey,
    #[arg(long, value_enum, default_value_t)]
    sandbox: SandboxKind,
    /// Also have the model answer a question there [default: it is not run]
    #[arg(long, value_enum)]
    device: Option<DeviceChoice>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let report = until_done(check_package(
        &args.model,
        &args.hotkey,
        args.sandbox,
        args.device,
    ))?;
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
    lines.extend(report.unchecked.map(|what| format!("Not checked: {what}.")));
    lines.extend(
        report
            .commitment
            .iter()
            .map(|text| format!("Commit: {text}")),
    );
    lines
}
