//! Uploads of known bases, public models that somebody has entered, and bases that are listed late.

use reax_rules::model::{Entry, Hold, Stage};

use super::*;

pub fn entry(site: &Site, id: u32) -> Entry {
    site.store().state().unwrap().model.entries[&EntryId(id)].clone()
}

/// Independent noise stands in for a light fine-tune of the sample.
pub fn enter_fine_tune(site: &mut Site, uid: u8, sample: &str) -> std::path::PathBuf {
    let dir = site.enter(uid, sample);
    add_seeded_noise(&dir, 0.03, uid.into());
    dir
}

pub fn enter_unchanged(site: &mut Site, uid: u8, sample: &str) {
    fs::remove_file(site.enter(uid, sample).join(Site::OWN_TENSOR)).unwrap();
}

/// The expert is also the public model `miner/public`.
fn site_with_public_model() -> (Site, Clock) {
    let (site, clock) = site(SandboxKind::Process);
    samples::write("expert", &site.model_dir("public")).unwrap();
    (site, clock)
}

fn list_public_model(site: &mut Site) {
    let listed = vec![model_ref("public").to_string()];
    site.set("models", "known_bases", listed);
}

#[test]
fn an_upload_of_a_known_base_is_refused_whatever_it_declares_and_a_fine_tune_of_it_is_held() {
    let (mut site, clock) = site_with_public_model();
    let public = model_ref("public");
    site.set("models", "official_base", public.to_string());
    enter_unchanged(&mut site, 1, "expert");
    site.enter(2, "expert");
    add_noise(&site.enter(3, "expert"), 0.0002);
    enter_fine_tune(&mut site, 4, "expert");
    declare_base(&enter_fine_tune(&mut site, 5, "expert"), "public");
    site.cycle(&clock);

    let refusal = format!("it has the weights of the known base {public}");
    expect(&site, 1, "rejected", &refusal);
    expect(
        &site,
        2,
        "rejected",
        &format!("{refusal}, stored in another way"),
    );
    expect(
        &site,
        3,
        "rejected",
        &format!("{refusal}, but for rounding"),
    );
    assert_eq!([1, 2].map(|id| entry(&site, id).not_a_model), [true, false]);
    expect(
        &site,
        4,
        "awaiting_review",
        &format!("nearest known base is {public}"),
    );
    site.owner("review 4", "")
        .says(&format!("but it declares {}", model_ref("base")))
        .says("needs a closer look");
    assert_eq!(entry(&site, 5).copies, CopyFindings::default());

    site.owner("correct requeue 3", "its miner showed a real change")
        .expect(0, "");
    site.cycle(&clock);
    expect(&site, 3, "awaiting_review", "nearest known base");
}

#[test]
fn an_upload_of_a_base_that_an_earlier_entry_declares_is_refused() {
    let (mut site, clock) = site_with_public_model();
    declare_base(&enter_fine_tune(&mut site, 1, "expert"), "public");
    enter_unchanged(&mut site, 2, "expert");
    site.cycle(&clock);
    expect(&site, 2, "rejected", "the known base miner/public");
}

#[test]
fn the_owner_decides_whether_the_first_uploader_of_a_declared_model_is_a_parent() {
    let (mut site, clock) = site(SandboxKind::Process);
    samples::write("adept", &site.model_dir("public")).unwrap();
    enter_unchanged(&mut site, 1, "adept");
    for uid in [2, 3] {
        declare_base(&enter_fine_tune(&mut site, uid, "expert"), "public");
    }
    site.admit();
    for uid in [2, 3] {
        expect(&site, uid, "awaiting_review", "has the weights of UID 1");
        assert!(
            !entry(&site, uid.into())
                .copies
                .parents
                .contains(&EntryId(1))
        );
    }
    site.owner("review 2", "")
        .says("in dispute with UID 1")
        .says("review derived");
    site.owner("review 1", "")
        .says("it may owe its weights to miner/public");

    site.owner("review derived 2", "that repo is younger")
        .expect(0, "");
    assert_eq!(entry(&site, 2).copies.parents, [EntryId(1)]);
    assert_eq!(entry(&site, 2).hold, None);

    list_public_model(&mut site);
    site.cycle(&clock);
    expect(&site, 1, "rejected", "the known base miner/public");
    assert_eq!(entry(&site, 2).copies, CopyFindings::default());
    let copy_of_second = entry(&site, 3);
    assert_eq!(
        (copy_of_second.copies.parents, copy_of_second.hold),
        (vec![EntryId(2)], None)
    );
}

#[test]
fn a_champion_that_is_an_upload_of_a_newly_listed_base_is_held_and_keeps_its_title() {
    let (mut site, clock) = site_with_public_model();
    enter_unchanged(&mut site, 1, "expert");
    site.crown(&clock);
    list_public_model(&mut site);
    site.cycle(&clock);
    let champion = entry(&site, 1);
    assert_eq!(champion.stage, Stage::Champion);
    assert!(matches!(champion.hold, Some(Hold::Flagged(why)) if why.contains("(gap 0.000)")));
}

#[test]
fn listing_a_base_lifts_the_link_that_it_explains_and_gives_the_loser_a_new_attempt() {
    let (mut site, clock) = site_with_public_model();
    enter_fine_tune(&mut site, 1, "expert");
    site.cycle(&clock);
    enter_fine_tune(&mut site, 2, "expert");
    enter_fine_tune(&mut site, 3, "expert");
    let copy = site.enter(4, "expert");
    add_seeded_noise(&copy, 0.03, 1);
    add_seeded_noise(&copy, 0.003, 4);
    site.cycle(&clock);
    for uid in [2, 3, 4] {
        expect(&site, uid, "not_better", "it is derived");
    }

    list_public_model(&mut site);
    site.cycle(&clock);
    // These two share their new draw, and answer much alike.
    for id in [2, 3] {
        let freed = entry(&site, id);
        assert!(
            matches!(freed.stage, Stage::PendingConfirm { .. }),
            "{freed:?}"
        );
        assert_eq!(freed.copies.links().count(), 0);
    }
    expect(&site, 4, "not_better", "it is derived");
    assert_eq!(entry(&site, 4).copies.parents, [EntryId(1)]);

    let draws = site.status()["draws"].clone();
    site.cycle(&clock);
    assert_eq!(site.status()["draws"], draws, "the listing acts once");
    assert_eq!(site.verify(&site.start())["older_logic"], 0);
}
