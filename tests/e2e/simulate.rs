//! `simulate`, on a small pool.

use reax_rules::model::SandboxKind;
use serde_json::Value;

use crate::support::{Site, run};

fn simulate(site: &Site, args: &str) -> Value {
    let mut command = site.command(&["simulate", "--json", "--at", "2027-01-05T08:00:00Z"]);
    serde_json::from_str(&run(command.args(args.split(' '))).expect(0, "").stdout).unwrap()
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

#[test]
fn better_entries_are_crowned_more_often_and_equal_ones_hardly_ever() {
    let mut site = Site::new(SandboxKind::Process);
    let report = simulate(
        &site,
        "--null-attempts 1000 --attempts 60 --gains 8,20 --days 1",
    );
    assert!(
        number(&report["false_crowns"]["rate"]) < 0.005,
        "{report:#}"
    );
    let [small, large] = [0, 1].map(|place| &report["chances"][place]);
    assert!(
        (number(&small["measured_gain"]) - 8.0).abs() < 2.5,
        "{report:#}"
    );
    assert!(
        number(&small["interval"][1]) < number(&large["interval"][0]),
        "{report:#}"
    );

    site.set_rule("stage", "pass_z", 0.5);
    site.set_rule("stage", "confirm_z", 0.5);
    let lax = simulate(&site, "--null-attempts 100 --attempts 1 --gains 1 --days 1");
    assert!(
        number(&lax["false_crowns"]["interval"][0]) > 0.05,
        "{lax:#}"
    );
    assert_eq!(site.item_uses(), 0, "the real use counts are left alone");
}

#[test]
fn a_small_budget_lengthens_the_wait_and_many_entries_empty_the_pool() {
    let mut site = Site::new(SandboxKind::Process);
    let load = |site: &Site, per_day: u32| {
        let args = format!("--null-attempts 1 --attempts 1 --days 2 --entries-per-day {per_day}");
        simulate(site, &args)["load"].clone()
    };
    let few = load(&site, 5);
    let many = load(&site, 100);
    assert!(
        number(&many["pool_days"]) < number(&few["pool_days"]) / 4.0,
        "{few} {many}"
    );
    site.set_rule("queue", "runs_per_hour", 3);
    let slow = load(&site, 100);
    assert!(
        number(&slow["median_wait_h"]) > 4.0 * number(&many["median_wait_h"]),
        "{slow} {many}"
    );
    run(&mut site.command(&["simulate", "--disagreement", "0.9"])).expect(2, "--disagreement");
}
