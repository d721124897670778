//! An `engine-eval` result as a table for a terminal.

use comfy_table::{Table, presets};
use reax_common::text::sanitize;
use reax_jobs::engine::{Part, geometric_mean};
use reax_rules::engine::{Estimate, Track, TrackModel};

use crate::miner::engine_eval::EngineOutcome;

pub fn table(outcome: &EngineOutcome, track: &Track) -> String {
    let EngineOutcome {
        candidate,
        report,
        verdict,
        ..
    } = outcome;
    let mut lines = vec![format!("\n{candidate}")];
    for model in &track.models {
        let part = report.parts.iter().find(|part| part.model == model.name);
        lines.extend(
            part.filter(|part| part.timed.items > 0)
                .map(|part| part_table(track, model, part)),
        );
    }
    let mut add = |label: &str, text: &str| lines.push(format!("{label:<13} {}", sanitize(text)));
    add(
        "Verdict",
        serde_json::json!(verdict).as_str().unwrap_or_default(),
    );
    if let Some(estimate) = report.estimate() {
        add("Score", &with_interval(estimate));
        let least = track.min_score();
        let margin = 1.0 + track.margin();
        add(
            "Bars",
            &format!("valid from {least}; the title needs {margin:.4} times the champion"),
        );
    }
    let reason = outcome.reason();
    if !reason.is_empty() {
        add("Reason", &reason);
    }
    for text in &report.notes.warnings {
        add("Warning", text);
    }
    for text in &report.notes.review {
        add("For review", text);
    }
    for text in &report.notes.title_bars {
        add("Bars the title", text);
    }
    match outcome.source.as_deref() {
        Some([]) => add("Source", "nothing is missing or different"),
        findings => {
            for finding in findings.into_iter().flatten() {
                add("Source", &finding.to_string());
            }
        }
    }
    for text in &report.unmeasured {
        add("Not measured", text);
    }
    if let Some(seed) = outcome.seed {
        add("Seed", &seed.to_string());
    }
    add(
        "Commitment",
        &outcome
            .commitment
            .clone()
            .unwrap_or_else(|cause| format!("none: {cause}")),
    );
    lines.join("\n")
}

fn with_interval(
    Estimate {
        score,
        interval: [low, high],
    }: Estimate,
) -> String {
    format!("{score:.4} ({low:.4} to {high:.4})")
}

fn part_table(track: &Track, model: &TrackModel, part: &Part) -> String {
    let mut table = Table::new();
    table.load_preset(presets::NOTHING);
    table.set_header([&model.name, "Candidate", "Reference", "Limit"]);
    let mut row = |name: &str, digits: usize, cells: [Option<f64>; 3]| {
        let cell = |figure: Option<f64>| {
            figure
                .map(|figure| format!("{figure:.digits$}"))
                .unwrap_or_default()
        };
        if cells[0].is_some_and(f64::is_finite) {
            table.add_row([name.to_owned()].into_iter().chain(cells.map(cell)));
        }
    };
    let params = &model.params;
    let timed = &part.timed;
    let rate = |rates| Some(geometric_mean(rates));
    row(
        "Decisions/s",
        1,
        [rate(&part.rates), rate(&part.reference_rates), None],
    );
    row(
        "Speed-up",
        4,
        [
            part.estimate().map(|estimate| estimate.score),
            None,
            track.floor(model),
        ],
    );
    row(
        "Reference slowed to",
        4,
        [part.reference_slowdown, None, None],
    );
    let [latency, reference] =
        [part.latency_s, part.reference_latency_s].map(|seconds| Some(seconds? * 1e3));
    row(
        "Latency, ms",
        2,
        [
            latency,
            reference,
            reference.map(|millis| millis * params.max_latency_ratio),
        ],
    );
    row(
        "Mean distance",
        4,
        [Some(timed.mean_distance()), None, Some(params.mean_tau)],
    );
    row(
        "Largest distance",
        4,
        [Some(timed.max_distance), None, Some(params.item_tau)],
    );
    row(
        "Top agreement",
        4,
        [
            Some(timed.top_agreement()),
            None,
            Some(params.min_top_agreement),
        ],
    );
    row(
        "Largest on a probe",
        4,
        [part.probe_max_distance, None, Some(params.item_tau)],
    );
    row(
        "Largest on a repeat",
        4,
        [
            part.determinism_max_distance,
            None,
            Some(params.determinism_tau),
        ],
    );
    row(
        "Speed-up on the holdout",
        4,
        [part.holdout_speedup, None, None],
    );
    let memory = [part.memory_mib, part.reference_memory_mib, model.memory_mib];
    row("GPU memory, MiB", 0, memory.map(|mib| Some(mib? as f64)));
    if let Some(passed) = part.holdout_passed {
        table.add_row(["Holdout", if passed { "pass" } else { "fail" }]);
    }
    table.trim_fmt()
}
