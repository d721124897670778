//! Entries from the Hub.

mod blame;
mod cache;
mod scheduling;
mod shelf;
mod transfers;

use std::fs;

use axum::http::StatusCode;
use reax_common::clock::Clock;
use reax_jobs::model_files::{folder, path_in};
use reax_rules::Fault;
use reax_rules::model::admission::NotAModel;
use reax_rules::model::{Entry, SandboxKind};

use crate::support::mock_hub::{MockHub, Repos};
use crate::support::*;

type HubChange = fn(&mut Repos);
type SiteChange = fn(&Site, &MockHub);

/// UID 1 commits a sample that only the Hub has; its base is in the model folder.
fn site_with_hub() -> (Site, MockHub) {
    let mut site = Site::new(SandboxKind::Process);
    Site::package(1, "expert", &site.path("on-hub"));
    fs::write(site.path("on-hub/modeling.py"), "raise SystemExit").unwrap();
    let hub = MockHub::serving(model_ref("remote"), site.path("on-hub"));
    site.set("models", "hub", true);
    site.set("models", "hub_endpoint", hub.url.as_str());
    site.commit(1, &model_ref("remote").commitment_text());
    (site, hub)
}

/// A budget in GiB for so many models like the one in `dir`, and half of another.
fn room_for(models: u32, dir: &std::path::Path) -> f64 {
    let bytes: u64 = folder::listing(dir).unwrap().0.values().sum();
    (f64::from(models) + 0.5) * bytes as f64 / f64::from(1 << 30)
}

fn first_entry(site: &Site) -> Entry {
    site.store()
        .state()
        .unwrap()
        .model
        .entries
        .into_values()
        .next()
        .unwrap()
}

fn is_cached(site: &Site, name: &str) -> bool {
    path_in(&site.path("cache"), &model_ref(name)).exists()
}

#[track_caller]
fn assert_entry(site: &Site, status: &str, detail: &str) {
    let entry = site.entry(1);
    assert!(
        entry["status"] == status && entry["detail"].as_str().unwrap().contains(detail),
        "{entry}"
    );
}

#[test]
fn an_entry_is_fetched_once_at_its_revision_without_its_code() {
    let (mut site, hub) = site_with_hub();
    site.set_rule("stage", "confirm_after_s", 0);
    site.run_once().expect(0, "");
    let requests = hub.requests();
    assert!(
        requests.iter().all(|path| path.contains(&"ab".repeat(20))),
        "{requests:?}"
    );
    assert!(
        requests
            .iter()
            .any(|path| path.ends_with("model.safetensors"))
    );
    assert!(!requests.iter().any(|path| path.ends_with(".py")));

    site.run_once().expect(0, "");
    assert_entry(&site, "confirmed", "");
    assert_eq!(
        hub.requests().len(),
        requests.len() + 1,
        "it only asks if the repo is public"
    );
}

#[test]
fn a_cached_entry_outlasts_an_outage_but_is_not_confirmed_while_its_repo_is_private() {
    let (site, hub) = site_with_hub();
    let clock = Clock::default();
    site.admit();
    hub.change(|hub| hub.refusal = Some(StatusCode::SERVICE_UNAVAILABLE));
    site.cycle(&clock);
    assert_entry(&site, "pending_confirm", "");
    hub.change(|hub| (hub.refusal, hub.private) = (None, true));
    for _ in 0..3 {
        site.cycle_when_due(&clock);
    }
    assert_entry(&site, "awaiting_review", "");
    assert_eq!(site.item_uses(), 100, "only the first draw was spent");
}

#[test]
fn a_closed_repo_is_the_miners_wait_and_an_outage_is_ours() {
    let (site, hub) = site_with_hub();
    let miners = "waiting for the repo";
    let ours = "at no cost";
    let cases: [(HubChange, &str); 9] = [
        (|hub| hub.denial = Some(StatusCode::UNAUTHORIZED), miners),
        (|hub| hub.denial = Some(StatusCode::NOT_FOUND), miners),
        (|hub| hub.refusal = Some(StatusCode::UNAUTHORIZED), ours),
        (|hub| hub.refusal = Some(StatusCode::BAD_GATEWAY), ours),
        (
            |hub| hub.refusal = Some(StatusCode::TOO_MANY_REQUESTS),
            ours,
        ),
        (
            |hub| (hub.refusal, hub.denial, hub.private) = (None, None, true),
            miners,
        ),
        (|hub| (hub.private, hub.hides_sizes) = (false, true), ours),
        (|hub| (hub.hides_sizes, hub.gated) = (false, true), miners),
        (|hub| (hub.gated, hub.denies_files) = (false, true), miners),
    ];
    let clock = Clock::default();
    for (change, detail) in cases {
        hub.change(change);
        site.cycle(&clock);
        assert_entry(&site, "queued", detail);
        clock.skip_to(first_entry(&site).wait.unwrap().until);
    }
    let entry = first_entry(&site);
    assert!(entry.runs.is_empty() && !entry.not_a_model && hub.weight_ranges().is_empty());
}

#[test]
fn a_brief_rate_limit_is_ridden_out() {
    let (site, hub) = site_with_hub();
    hub.change(|hub| hub.throttled = 2);
    site.admit();
    assert_entry(&site, "queued", "waiting for its first draw");
}

#[test]
fn a_revision_that_a_public_repo_lacks_is_no_model_but_may_still_come() {
    let (mut site, _hub) = site_with_hub();
    site.withdraw(1);
    site.commit(
        1,
        &model_ref("remote").commitment_text().replace("ab", "cd"),
    );
    site.run_once().expect(0, "");
    assert_entry(&site, "queued", "waiting for the repo");
    assert!(first_entry(&site).not_a_model);
}

#[test]
fn what_the_listing_shows_is_refused_without_a_download() {
    fn remove_weights(site: &Site) {
        for name in ["model.safetensors", Site::OWN_TENSOR] {
            fs::remove_file(site.path("on-hub").join(name)).unwrap();
        }
    }
    let cases: [(SiteChange, &str, bool); 5] = [
        (
            |site, _| fs::write(site.path("on-hub/args.BIN"), "").unwrap(),
            "args.BIN",
            false,
        ),
        (
            |site, _| fs::remove_file(site.path("on-hub/LICENSE")).unwrap(),
            "no licence",
            false,
        ),
        (
            |_, hub| hub.change(|repos| repos.false_size = Some(69 << 30)),
            "over 68 GiB",
            false,
        ),
        (
            |site, _| remove_weights(site),
            NotAModel::NoWeights.problem(),
            true,
        ),
        // A branch that is named like a commit.
        (
            |_, hub| hub.change(|repos| repos.head = Some("cd".repeat(20))),
            NotAModel::OtherRevision.problem(),
            true,
        ),
    ];
    for (change, reason, is_no_model) in cases {
        let (site, hub) = site_with_hub();
        change(&site, &hub);
        site.run_once().expect(0, "");
        assert_entry(&site, "rejected", reason);
        assert_eq!(first_entry(&site).not_a_model, is_no_model, "{reason}");
        assert!(!hub.requests().iter().any(|path| path.contains("/resolve/")));
    }
}

#[test]
fn the_bases_own_weights_are_no_model() {
    let (site, _hub) = site_with_hub();
    Site::package(1, "base", &site.path("on-hub"));
    site.run_once().expect(0, "");
    assert_entry(&site, "rejected", NotAModel::SameAsBase.problem());
    assert!(first_entry(&site).not_a_model);
}

#[test]
fn a_file_that_is_not_the_listed_one_is_never_cached_and_is_no_strike() {
    let cases: [(HubChange, &str); 2] = [
        (|hub| hub.false_size = Some(10), "which it lists at 10"),
        (|hub| hub.corrupts = true, "does not have the hash"),
    ];
    for (change, cause) in cases {
        let (site, hub) = site_with_hub();
        hub.change(change);
        site.run_once().expect(0, cause);
        assert!(!is_cached(&site, "remote"));
        assert_eq!(first_entry(&site).runs, [Some(Fault::Unknown)]);
    }
}

#[test]
fn a_damaged_copy_is_mended_at_no_cost() {
    let (site, _hub) = site_with_hub();
    let clock = Clock::default();
    site.admit();
    let weights = path_in(&site.path("cache"), &model_ref("remote")).join("model.safetensors");
    let mut bytes = fs::read(&weights).unwrap();
    *bytes.last_mut().unwrap() ^= 1;
    fs::write(weights, bytes).unwrap();
    site.cycle(&clock);
    assert_entry(&site, "queued", "at no cost");
    site.cycle_when_due(&clock);
    assert_entry(&site, "pending_confirm", "");
}

/// Puts a sample on the Hub as `miner/<name>`, and commits it.
fn enter_from(hub: &MockHub, site: &mut Site, uid: u8, name: &str) {
    Site::package(uid, "adept", &site.path(name));
    hub.add(model_ref(name), site.path(name));
    site.commit(uid, &model_ref(name).commitment_text());
}

#[test]
fn a_title_holder_is_never_evicted_and_a_full_cache_is_our_fault() {
    let (mut site, hub) = site_with_hub();
    let clock = Clock::default();
    site.set("models", "cache_gib", room_for(1, &site.path("on-hub")));
    site.crown(&clock);
    enter_from(&hub, &mut site, 2, "second");
    site.cycle(&clock);
    assert_entry(&site, "champion", "");
    assert!(
        site.entry(2)["detail"]
            .as_str()
            .unwrap()
            .contains("at no cost")
    );
    assert!(is_cached(&site, "remote") && !is_cached(&site, "second"));
}

#[test]
fn a_parent_is_not_evicted_for_a_new_entry_while_it_is_a_bar() {
    let (mut site, hub) = site_with_hub();
    let clock = Clock::default();
    site.set("models", "cache_gib", room_for(1, &site.path("on-hub")));
    site.admit();
    let child = site.enter(3, "novice");
    let manifest = child.join("reax-specialist.json");
    let declared = fs::read_to_string(&manifest).unwrap();
    fs::write(manifest, declared.replace("miner/base@", "miner/remote@")).unwrap();
    site.admit();
    site.withdraw(1);
    enter_from(&hub, &mut site, 2, "junk");
    site.admit();
    assert!(is_cached(&site, "remote") && !is_cached(&site, "junk"));

    site.cycle(&clock);
    assert_eq!(site.entry(3)["status"], "not_better");
}

#[test]
fn an_entry_is_not_evicted_for_its_own_base() {
    let (mut site, hub) = site_with_hub();
    fs::rename(site.model_dir("base"), site.path("base")).unwrap();
    hub.add(model_ref("base"), site.path("base"));
    site.set("models", "cache_gib", room_for(1, &site.path("on-hub")));
    site.run_once().expect(0, "models.cache_gib");
    assert_entry(&site, "queued", "at no cost");
    assert!(is_cached(&site, "remote"));
}
