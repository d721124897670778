//! `simulate`, on a small pool.

use std::collections::BTreeSet;
use std::fs;

use reax_rules::model::SandboxKind;
use serde_json::{Value, json};

use crate::support::browser::Browser;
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

/// Models this alike need only draws that the site's small pool can supply.
const ALIKE: &str = "--disagreement 0.01 --entries-per-day 12";

#[test]
fn the_advice_is_a_version_that_reaches_its_power_on_another_seed_and_keeps_the_pool_longer() {
    let mut site = Site::new(SandboxKind::Process);
    site.set_rule("score", "resamples", 50);
    fs::remove_file(site.path("store.sqlite")).unwrap();
    let check = format!("{ALIKE} --seed 2 --gains 3 --attempts 500 --null-attempts 1 --days 30");
    let before = simulate(&site, &check);
    let line = format!(
        "simulate --advise --at 2027-01-05T08:00:00Z --power 0.3 --max-wait-hours 16 {ALIKE}"
    );
    let advice = site
        .owner(&line, "")
        .expect(0, "GPU time")
        .expect(0, "Items drawn a day");
    let mut printed: toml::Table = advice.stdout.parse().unwrap();
    let version = printed.remove("rulebook").unwrap()[0].clone();
    let keys = |value: &toml::Value| BTreeSet::from_iter(value.as_table().unwrap().keys().cloned());
    assert_eq!(
        keys(&version),
        ["starts", "draw", "queue"].map(String::from).into()
    );
    assert_eq!(
        keys(&version["draw"]),
        ["t_items", "n_items"].map(String::from).into()
    );

    site.add_rules(&toml::to_string(&version).unwrap());
    let after = simulate(&site, &check);
    let [power_before, power] = [&before, &after].map(|of| number(&of["chances"][0]["rate"]));
    assert!(
        power_before < 0.2 && (0.3..0.45).contains(&power),
        "{power_before} {power}"
    );
    let [life_before, life] = [&before, &after].map(|of| number(&of["load"]["pool_days"]));
    assert!(life > 1.5 * life_before, "{life_before} {life}");
    assert!(number(&after["load"]["median_wait_h"]) < 16.0, "{after:#}");
}

#[test]
fn advice_that_the_pool_cannot_supply_is_refused_with_the_size_that_it_needs() {
    let site = Site::new(SandboxKind::Process);
    let ran = site
        .owner("simulate --advise", "")
        .expect(1, "add items, or lower --power");
    assert!(ran.stdout.is_empty());
    site.owner("simulate --advise --power 85", "")
        .expect(2, "--power must be from 0.1 to 0.99");
    site.owner("simulate --html missing/page.html", "")
        .expect(2, "cannot write missing/page.html");
}

#[test]
fn items_that_are_alike_in_threes_give_no_more_false_crowns() {
    let site = Site::new(SandboxKind::Process);
    for file in ["T", "N"].map(|part| site.path(&format!("pools/v51.{part}.jsonl"))) {
        let text = fs::read_to_string(&file).unwrap();
        // A type keeps 18 groups, so that draws that ignored them would often take one twice.
        let rows = text
            .lines()
            .enumerate()
            .filter(|(place, _)| place % 80 < 54);
        let with_group = |(place, line): (usize, &str)| {
            let mut row: Value = line.parse().unwrap();
            row["group"] = format!("{}-{}", row["task_type"], place % 80 / 3).into();
            format!("{row}\n")
        };
        fs::write(file, rows.map(with_group).collect::<String>()).unwrap();
    }
    let report = simulate(
        &site,
        "--null-attempts 2000 --attempts 1 --gains 1 --days 1",
    );
    assert!(
        number(&report["false_crowns"]["rate"]) < 0.005,
        "{report:#}"
    );
}

#[test]
fn the_page_draws_the_power_and_the_trade_and_fits_a_phone() {
    let Some(mut browser) = Browser::start() else {
        return;
    };
    let mut site = Site::new(SandboxKind::Process);
    site.set_rule("score", "resamples", 20);
    let config = site.path("pools/v51.config.json");
    let version = site.owner("pool status --json", "").json()["pool_version"].take();
    for file in [config, site.path("pools/v51.panel.json")] {
        let text = fs::read_to_string(&file).unwrap();
        fs::write(
            file,
            text.replace(version.as_str().unwrap(), "<b id=planted>"),
        )
        .unwrap();
    }
    let line = "simulate --html page.html --gains 5,10 --attempts 20 --null-attempts 20 --days 1 --entries-per-day 1";
    site.owner(line, "").expect(0, "").says("False crowns");

    let phone = json!({"width": 340, "height": 700, "deviceScaleFactor": 1, "mobile": true});
    browser.call("Emulation.setDeviceMetricsOverride", phone);
    browser.open(&format!("file://{}", site.path("page.html").display()));
    assert_eq!(
        browser.evaluate("document.documentElement.scrollWidth"),
        340
    );
    assert_eq!(
        browser.evaluate("document.querySelectorAll('#planted').length"),
        0
    );
    let dots = "[...document.querySelectorAll('svg')].map(chart => chart.querySelectorAll('circle').length)";
    assert_eq!(browser.evaluate(dots), json!([3, 16, 16]));
    let heights = "[...document.querySelector('svg').querySelectorAll('circle')].map(dot => dot.cy.baseVal.value)";
    let heights = browser.evaluate(heights);
    assert!(
        number(&heights[2]) < number(&heights[0]),
        "a larger gain is higher: {heights}"
    );
}
