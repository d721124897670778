//! Downloads beside the worker's other work, and what the cache keeps meanwhile.

use std::fs;

use reax_common::clock::Clock;
use reax_jobs::model_files::folder::Watched;
use reax_jobs::model_files::path_in;
use reax_store::notes::Inspected;
use reax_store::{Access, Journal, Private};

use super::{enter_from, is_cached, room_for, site_with_hub};
use crate::support::*;

#[test]
fn the_chain_is_read_and_entries_are_downloaded_while_a_draw_has_the_card() {
    let (mut site, hub) = site_with_hub();
    site.misbehave("moody.sh");
    fs::write(site.path("on-hub/hang.json"), "{}").unwrap();
    let mut running = site.start();
    running.wait_for_log("answered in");
    enter_from(&hub, &mut site, 2, "second");
    eventually("the download", || is_cached(&site, "second").then_some(()));
    assert!(site.store().state().unwrap().model.open_draw.is_some());
}

#[test]
fn downloads_that_hang_keep_no_other_entry_from_its_draw() {
    let (mut site, hub) = site_with_hub();
    site.set("worker", "gather_s", 1);
    hub.change(|repos| {
        repos.cuts_after = Some(10);
        repos.stalls = true;
    });
    enter_from(&hub, &mut site, 2, "second");
    enter_from(&hub, &mut site, 3, "third");
    site.enter(4, "expert");
    let running = site.start();
    running.wait_for_status(4, "pending_confirm");
    assert_eq!(site.entry(1)["detail"], "waiting for admission");

    let metrics = running.text("/metrics");
    for line in [
        r#"reax_wait_seconds_count{for="first_result"} 1"#,
        r#"reax_stage_seconds_count{stage="fingerprint"} 2"#,
        r#"reax_device_working{device="cpu"} 1"#,
        "reax_draws_total 1",
        "reax_evaluating 1",
    ] {
        assert!(
            metrics.lines().any(|found| found == line),
            "{line}: {metrics}"
        );
    }
    let busy = metrics.split_once(r#"reax_device_busy_seconds_total{device="cpu"} "#);
    let busy_s: f64 = busy.unwrap().1.lines().next().unwrap().parse().unwrap();
    assert!(busy_s > 0.0);
}

#[test]
fn junk_evicts_no_confirmed_entry_which_is_then_crowned_although_its_repo_is_gone() {
    let (mut site, hub) = site_with_hub();
    let clock = Clock::default();
    site.set("models", "cache_gib", room_for(1, &site.path("on-hub")));
    site.cycle(&clock);
    site.cycle_when_due(&clock);
    enter_from(&hub, &mut site, 2, "junk");
    site.cycle(&clock);
    assert!(is_cached(&site, "remote") && !is_cached(&site, "junk"));

    site.withdraw(2);
    site.cycle(&clock);
    hub.change(|repos| repos.private = true);
    site.cycle_when_due(&clock);
    assert_eq!(site.entry(1)["status"], "champion");
}

#[test]
fn an_idle_worker_finds_a_file_that_the_disk_has_changed_and_downloads_it_again() {
    let (site, _hub) = site_with_hub();
    let clock = Clock::default();
    site.crown(&clock);
    let model = model_ref("remote");
    let dir = path_in(&site.path("cache"), &model);
    let weights = dir.join("model.safetensors");
    let sound = fs::read(&weights).unwrap();
    let mut damaged = sound.clone();
    *damaged.last_mut().unwrap() ^= 1;
    fs::write(&weights, &damaged).unwrap();
    // A disk would have left the file's times as they were.
    let name = model.to_string();
    let mut noted: Inspected = site.store().note(&name).unwrap().unwrap();
    noted.files = Watched::new(dir).unwrap().identity();
    let mut journal = Journal::open(&site.config().store_path(), Access::Private).unwrap();
    journal.commit(Private::set_note(&name, &noted)).unwrap();

    site.cycle(&clock);
    assert!(fs::read(&weights).unwrap() == damaged);
    clock.skip_to(noted.at + jiff::SignedDuration::from_hours(7 * 24));
    site.cycle(&clock);
    assert!(fs::read(&weights).unwrap() == sound);
}
