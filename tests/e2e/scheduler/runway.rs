//! The pool's days left, and what `simulate --advise` takes from a history.

use serde_json::Value;

use super::world::*;

/// The pace's name, and its draws a day.
fn pace(world: &mut World) -> (String, f64) {
    let status: Value = world.command("pool status --json").parse().unwrap();
    let [draws, days] = ["draws_left", "days_left"].map(|name| status[name].as_f64().unwrap());
    (status["pace"].as_str().unwrap().into(), draws / days)
}

#[test]
fn the_runway_rests_on_the_expected_load_until_a_week_has_had_the_same_cycle() {
    let mut world = World::with_settings(&["a"], |site| {
        site.set("pools", "expected_entries_per_day", 30);
        site.set_rule("queue", "cycle_s", 3600);
        site.add_rules("starts = '2030-01-15T00:00:00Z'\nstage = { min_gain = 1.5 }");
        site.add_rules("starts = '2030-01-17T00:00:00Z'\nqueue = { cycle_s = 86400 }");
    });
    world.poll = hours(12);
    let mut expect = |at: &str, name: &str, range: std::ops::Range<f64>| {
        world.enter(1, WEAK);
        world.run_until(time(at));
        let (pace, draws_per_day) = pace(&mut world);
        assert!(
            pace == name && range.contains(&draws_per_day),
            "{at}: {pace} {draws_per_day}"
        );
    };
    expect("2030-01-07T00:00Z", "expected", 21.0..25.0);
    expect("2030-01-12T00:00Z", "expected", 21.0..25.0);
    expect("2030-01-16T00:00Z", "recent", 1.0..1.1);
    expect("2030-01-18T00:00Z", "expected", 2.4..3.2);
}

#[test]
fn the_advice_takes_the_arrivals_and_the_models_from_the_store() {
    let mut world = World::new(&["a"]);
    world.poll = hours(3);
    world.enter(1, 0.7);
    world.run_until(time(MONDAY) + hours(1));
    for uid in 2..14 {
        world.enter(uid, 0.64);
        world.run_for(hours(3));
    }
    world.site.set_time(world.now());
    // The pool is too small for this power, so the search ends at once.
    let line = "simulate --advise --power 0.99 --accuracy 0.8";
    let text = world.site.owner(line, "").expect(1, "add items").stderr;
    let assumed = |text: &str, flag: &str| {
        let line = text
            .lines()
            .find_map(|line| line.strip_prefix(&format!("Assumed: {flag} ")));
        let (value, source) = line
            .unwrap_or_else(|| panic!("{text}"))
            .split_once(' ')
            .unwrap();
        (value.parse::<f64>().unwrap(), source.to_owned())
    };
    let (entries_per_day, source) = assumed(&text, "--entries-per-day");
    assert!(
        (3.0..9.0).contains(&entries_per_day) && source == "(from the store)",
        "{text}"
    );
    let (disagreement, source) = assumed(&text, "--disagreement");
    assert!(
        (0.01..0.08).contains(&disagreement) && source == "(from the store)",
        "{text}"
    );
    assert_eq!(assumed(&text, "--accuracy"), (0.8, "(as given)".into()));
}
