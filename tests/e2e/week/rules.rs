//! `rules diff`.

use std::fs;

use serde_json::json;

use super::*;

#[test]
fn an_edit_is_shown_with_its_start_its_entries_and_its_shares_and_changes_nothing() {
    let (mut site, clock) = with_champion(|site| drop(site.enter(2, "novice")));
    site.enter(3, "adept");
    site.admit();
    site.owner("rules diff", "")
        .expect(0, "")
        .says("would change nothing");
    let logged = site.store().log_length().unwrap();

    let later = clock.now() + jiff::SignedDuration::from_hours(48);
    let config = fs::read_to_string(site.path("worker.toml")).unwrap();
    let version = format!("[[rulebook]]\nstarts = '{later:.0}'\nshares = {{ generalist = 0.1 }}\n");
    fs::write(site.path("edited.toml"), format!("{config}\n{version}")).unwrap();
    let changes = site
        .owner("rules diff edited.toml --json", "")
        .expect(0, "")
        .json();
    let change = &changes[0];
    let share = &change["shares"][0];
    let is_right = changes[1].is_null()
        && change["from"] == format!("{later:.0}")
        && change["settings"][0]["name"] == "shares.generalist"
        && change["entries"] == json!([])
        && share["uid"] == 1
        && share["edited"].as_f64() < share["logged"].as_f64();
    assert!(is_right, "{changes:#}");

    site.set_rule("stage", "min_gain", 4.0);
    let said = site
        .owner("rules diff", "")
        .expect(0, "")
        .says("From the worker's next start:\n  stage.min_gain: 1.0 -> 4.0")
        .stdout;
    let uids = Vec::from_iter(
        said.lines()
            .filter_map(|line| line.strip_prefix("  UID ")?.split(' ').next()),
    );
    assert_eq!(uids, ["1", "3"], "{said}");
    site.set_rule("draw", "t_items", 54_000);
    site.owner("rules diff", "")
        .says("the pool could not supply one draw");
    assert_eq!(site.store().log_length().unwrap(), logged);
}
