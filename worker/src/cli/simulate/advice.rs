//! Prints the advised rulebook version, and what it costs.

use jiff::Timestamp;
use sealed_pools::{Evaluation, Usage};

use super::assumptions::Resolved;
use crate::cli::output::print;
use crate::config::Config;
use crate::owner::simulate::{ADVISED_GAIN, Advice, Chance, Goal, Load, Scenario};

/// Stdout gets only the version, so that it can be appended to the config.
pub fn report(
    config: &Config,
    assumed: &Resolved,
    present: &Scenario,
    advice: &Advice,
    goal: &Goal,
) -> anyhow::Result<()> {
    // A version must start after the one before it.
    let starts = present
        .start
        .as_second()
        .max(present.rules.starts.as_second() + 1);
    let starts = Timestamp::from_second(starts)?;
    print(version(&advice.scenario, starts))?;

    eprintln!("\n{}\n", costs(present, advice));
    for warning in warnings(config, advice, goal, starts) {
        eprintln!("warning: {warning}");
    }
    let flags = assumed
        .inputs()
        .map(|input| format!("{} {:.3}", input.flag, input.value));
    eprintln!(
        "Add the version to the config. Then check it on another seed:\n  \
         reax-worker simulate --at {starts} --seed {} {} --run-seconds {}",
        present.champion.seed.wrapping_add(1),
        flags.join(" "),
        advice.scenario.arrivals.run_time.as_secs(),
    );
    Ok(())
}

fn version(advised: &Scenario, starts: Timestamp) -> String {
    let draw = &advised.rules.draw;
    let queue = &advised.rules.queue;
    let size = match advised.rules.evaluation {
        Evaluation::V5 => format!("t_items = {}, n_items = {}", draw.t_items, draw.n_items),
        Evaluation::V4 => format!("v4_items_per_category = {}", draw.v4_items_per_category),
    };
    format!(
        "\n[[rulebook]]\nstarts = \"{starts}\"\ndraw = {{ {size} }}\nqueue = {{ cycle_s = {}, runs_per_hour = {} }}",
        queue.cycle_s, queue.runs_per_hour
    )
}

fn costs(present: &Scenario, advice: &Advice) -> String {
    let names = [
        &format!("Crowned at +{ADVISED_GAIN} points"),
        "Items in a draw",
        "One model's time on a draw, s",
        "GPU time, hours a day",
        "Median wait for a first result, h",
        "One in twenty waits over, h",
        "Draws a day",
        "Items drawn a day",
        "Life of an unused pool, days",
        "Life of what is left of it, days",
    ];
    let column = |scenario: &Scenario, power: &Chance, load: &Load| {
        let rules = &scenario.rules;
        let draws_left = |usage| scenario.pool.runway(&rules.draw, usage).draws_left as f64;
        let share_left = draws_left(&scenario.usage) / draws_left(&Usage::new());
        [
            power.in_percent(0),
            rules.draw.all_items(rules.evaluation).to_string(),
            scenario.arrivals.run_time.as_secs().to_string(),
            format!("{:.1}", load.gpu_hours_per_day),
            Load::figure(load.median_wait_h),
            Load::figure(load.p95_wait_h),
            format!("{:.1}", load.draws_per_day),
            format!("{:.0}", load.items_per_day),
            Load::figure(load.pool_days),
            Load::figure(load.pool_days.map(|days| days * share_left)),
        ]
    };
    let now = column(present, &advice.present_power, &advice.present_load);
    let advised = column(&advice.scenario, &advice.power, &advice.load);
    let mut table = comfy_table::Table::new();
    table.load_preset(comfy_table::presets::NOTHING);
    table.set_header(["", "Now", "Advised"]);
    for ((name, now), advised) in names.into_iter().zip(now).zip(advised) {
        table.add_row([name.to_owned(), now, advised]);
    }
    table.trim_fmt()
}

fn warnings(config: &Config, advice: &Advice, goal: &Goal, starts: Timestamp) -> Vec<String> {
    let mut warnings = Vec::new();
    if advice.load.median_wait_h > Some(goal.max_wait_h) {
        warnings.push(format!(
            "no cycle keeps the median wait under {} h, and this one comes closest. Lower --power, or add a GPU and divide --run-seconds",
            goal.max_wait_h
        ));
    }
    let run_s = advice.scenario.arrivals.run_time.as_secs();
    if 2 * run_s > config.sandbox.timeout_s.get().into() {
        warnings.push(format!(
            "a run will take about {run_s} s. Raise `sandbox.timeout_s` to twice that, or slower models will fail"
        ));
    }
    let mut versions = config.rulebook.versions().iter();
    if let Some(later) = versions.find(|later| later.starts >= starts) {
        warnings.push(format!(
            "the config has a version that starts at {}. Put this one before it",
            later.starts
        ));
    }
    warnings
}
