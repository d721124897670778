//! The FAQ's models, which are known bases on a real chain. A mock Hub serves samples under their names.

use jiff::SignedDuration;
use reax_jobs::model_files::DefaultBase;
use reax_rules::ModelRef;
use reax_worker::scheduler::{Scheduler, reasons};

use super::bases::{enter_fine_tune, enter_unchanged, entry};
use super::*;
use crate::support::mock_hub::MockHub;

const JEFFAN: &str = "tattrongvu/Jeffan-31b-1710";
const GEMMA: &str = "google/gemma-4-31B-it";
const MAMMOTH: &str = "baselabs/mammoth-1";

fn on_hub(repo: &str) -> ModelRef {
    let mut bases = DefaultBase::ALL.into_iter();
    let base = bases.find(|base| base.repo().to_string() == repo).unwrap();
    (base.pinned()).unwrap_or_else(|| format!("{repo}@{}", "cd".repeat(20)).parse().unwrap())
}

/// Jeffan is the expert, Gemma its base, and mammoth of another family. The others are not there.
fn site_with_hub() -> (Site, Clock, MockHub) {
    let (mut site, clock) = site(SandboxKind::Process);
    let hub = MockHub::serving(on_hub(JEFFAN), repo_path("samples/expert"));
    hub.add(on_hub(GEMMA), repo_path("samples/base"));
    hub.add(on_hub(MAMMOTH), repo_path("runner/tests/fixtures/qwen35"));
    site.set("models", "hub", true);
    site.set("models", "min_free_gib", 0);
    site.set("models", "hub_endpoint", hub.url.as_str());
    (site, clock, hub)
}

/// A cycle with the bases of a real chain. The commitments still come from the file.
fn cycle(site: &Site, clock: &Clock) {
    let mut config = site.config();
    config.models.settle_bases(true);
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let mut worker = Scheduler::open(config, clock.clone()).await.unwrap();
        assert_eq!(reasons(&worker.cycle().await), Vec::<String>::new());
    });
}

fn count(requests: &[String], part: &str) -> usize {
    let requests = requests.iter();
    requests.filter(|request| request.contains(part)).count()
}

#[test]
fn a_real_chain_has_the_faqs_bases_unless_the_config_says_otherwise() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let load = |text: &str| {
        fs::write(&file, text).unwrap();
        reax_worker::config::Config::load(file.path()).map(|config| config.models)
    };
    let on_chain = |line: &str| {
        load(&format!(
            "chain.endpoints = ['ws://127.0.0.1:1']\nmodels = {{ {line} }}"
        ))
    };
    let trial = load("").unwrap();
    assert!(trial.default_bases.is_empty() && trial.official_base.is_none());

    let usual = on_chain("").unwrap();
    assert_eq!(usual.default_bases, DefaultBase::ALL);
    assert_eq!(usual.official_base, Some(on_hub("decisionmodels/reax-1")));
    assert_eq!(usual.listed_bases(), []);

    let own = model_ref("own");
    let listed = on_chain(&format!("known_bases = ['{own}']")).unwrap();
    assert_eq!(listed.default_bases, DefaultBase::ALL);
    let none = on_chain("known_bases = []").unwrap();
    assert_eq!(none.default_bases, [DefaultBase::OFFICIAL]);
    let named = on_chain(&format!("known_bases = [], official_base = '{own}'")).unwrap();
    assert!(named.default_bases.is_empty() && named.official_base.as_ref() == Some(&own));
    assert_eq!(named.listed_bases(), [own]);

    for line in [
        format!("ignored_bases = ['{GEMMA}']"),
        format!("known_bases = ['{}']", on_hub(GEMMA)),
    ] {
        assert_eq!(on_chain(&line).unwrap().default_bases.len(), 5);
    }
    assert!(on_chain("ignored_bases = ['no/such']").is_err());
}

#[test]
fn fine_tunes_of_jeffan_are_not_linked_and_only_bases_of_their_shape_are_fetched() {
    let (mut site, clock, hub) = site_with_hub();
    cycle(&site, &clock);
    assert_eq!(hub.requests(), [""; 0]);

    enter_fine_tune(&mut site, 1, "expert");
    enter_fine_tune(&mut site, 2, "expert");
    enter_unchanged(&mut site, 3, "expert");
    cycle(&site, &clock);
    for uid in [1, 2] {
        assert_eq!(entry(&site, uid.into()).copies.links().count(), 0);
        let flag = format!("held for review: its nearest known base is {JEFFAN}");
        expect(&site, uid, "awaiting_review", &flag);
    }
    expect(&site, 3, "rejected", &format!("the known base {JEFFAN}"));

    let downloads = hub.repo.lock().unwrap().downloads.clone();
    let weights_of = |repo| format!("{repo}/resolve/{}/model.", on_hub(repo).revision.as_str());
    assert_eq!(
        [JEFFAN, GEMMA].map(|repo| count(&downloads, &weights_of(repo))),
        [1, 1]
    );
    assert_eq!(count(&downloads, MAMMOTH), 0);
    assert_eq!(count(&hub.requests(), &format!("{GEMMA}/revision/main")), 1);
}

#[test]
fn entries_are_held_and_not_linked_while_a_default_base_of_their_shape_cannot_be_fetched() {
    let (mut site, clock, hub) = site_with_hub();
    hub.change(|hub| hub.denies_files = true);
    enter_fine_tune(&mut site, 1, "expert");
    enter_fine_tune(&mut site, 2, "expert");
    enter_unchanged(&mut site, 3, "expert");
    cycle(&site, &clock);
    for uid in 1..=3 {
        expect(&site, uid, "awaiting_review", "cannot be fetched");
    }
    let second = entry(&site, 2);
    assert!(second.passed.is_some() && second.copies.disputes_with(EntryId(1)));

    hub.change(|hub| hub.denies_files = false);
    clock.skip_to(clock.now() + SignedDuration::from_mins(11));
    cycle(&site, &clock);
    expect(&site, 3, "rejected", &format!("the known base {JEFFAN}"));
    assert_eq!(entry(&site, 2).copies.links().count(), 0);
    for uid in [1, 2] {
        let entry = site.entry(uid);
        assert!(!entry["detail"].to_string().contains("fetched"), "{entry}");
    }
}

#[test]
fn a_default_base_that_the_hub_does_not_list_has_the_shape_that_the_faq_gives() {
    let fitting = |architecture, parameters| {
        let bases = DefaultBase::ALL.iter();
        let shapes = bases.map(DefaultBase::assumed_shape);
        shapes
            .filter(|shape| shape.fits(architecture, parameters))
            .count()
    };
    assert_eq!(fitting("Qwen3_5Model", 26_000_000_000), 4);
    assert_eq!(fitting("Gemma4ForConditionalGeneration", 31_000_000_000), 2);
    assert_eq!(fitting("Qwen3_5Model", 4_000_000_000), 0);
}
