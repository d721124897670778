//! Links that the owner must decide, and what a newly known base lifts.

use reax_rules::model::{Measured, OverParent, Recheck, RunResult};
use reax_rules::owner::{Act, Order, OrderError, Subject, Verdict};
use sealed_pools::Gain;

use super::*;

const PUBLIC: (u64, f32) = (1, 0.1);

fn derived(world: &World, id: u32) -> Order {
    let subject = Subject::Model(EntryId(id));
    let rules = world.rulebook.at(world.now);
    let (matter, since) = world.state.matter(subject, rules).unzip();
    Order {
        act: Act::Rule {
            subject,
            matter,
            since,
            verdict: Verdict::Derived,
        },
        reason: "its base is younger".into(),
    }
}

/// The public model has become a known base, and explains all that was found of this entry.
fn recheck(world: &mut World, id: u32, change: impl FnOnce(&mut Recheck)) {
    let mut recheck = Recheck {
        nearest_base: NearestBase {
            model: commitment(99).model,
            hashes: model(&[PUBLIC]).hashes,
        },
        found: CopyFindings::default(),
        refused: None,
        is_held_by_order: false,
    };
    change(&mut recheck);
    let outcome = model::Outcome::Recheck(EntryId(id), recheck.into());
    world.report(Outcome::Model(outcome));
}

/// Gains `over_base` on its base, and nothing on these parents.
fn level_with(parents: &[u32], over_base: f64) -> RunResult {
    let gain = |gain| Gain { gain, se: 1.0 };
    // A parent has gained 9 on the base, and scores 50.
    let behind = over_base - 9.0;
    let over_parents = parents.iter().map(|&parent| OverParent {
        parent: EntryId(parent),
        gain: gain(behind),
        competence: gain(0.0),
    });
    RunResult::Answered(Measured {
        over_base: Some(gain(over_base)),
        over_parents: over_parents.collect(),
        ..scoring(50.0 + behind)
    })
}

#[test]
fn the_owner_can_decide_that_a_disputed_link_is_real() {
    let mut lab = Lab::new();
    lab.enter(1, model(&[PUBLIC]));
    let copies = lab.enter_on(2, model(&[PUBLIC, (2, 0.005)]), model(&[PUBLIC]));
    assert!(copies.parents.is_empty() && copies.near.is_empty() && copies.disputes.len() == 1);
    let world = &mut lab.world;
    world.all_win();

    let order = derived(world, 2);
    world.report(Outcome::Order { order, block: 0 });
    let entry = world.entry(2);
    assert_eq!(
        (&entry.copies.parents, &entry.copies.near, &entry.hold),
        (&ids(&[1]), &ids(&[1]), &None)
    );
    assert_eq!(entry.stage, Stage::Queued, "its draw had no such bar");
    for id in [1, 2] {
        let rules = world.rulebook.at(world.now);
        let again = derived(world, id).events(&world.state, rules, world.now, 0);
        assert_eq!(again, Err(OrderError::NoDispute));
    }
}

#[test]
fn a_head_on_a_public_model_is_no_exact_copy_of_its_first_uploader() {
    let public = model(&[PUBLIC]);
    let with_head = |tensors| Fingerprint {
        hashes: Hashes {
            backbone: public.hashes.backbone,
            ..hashes(tensors, 0)
        },
        head: model(&[(u64::from(tensors), 0.5)]).head,
        ..public.clone()
    };
    let mut lab = Lab::new();
    lab.enter(1, public.clone());
    lab.enter_on(2, with_head(2), public.clone());
    assert!(lab.copy_of(2).is_none() && lab.flag(2).contains("has the weights of UID 1"));
    lab.enter(3, with_head(3));
    assert_eq!(lab.copy_of(3), Some(1));

    for id in [1, 2, 3] {
        recheck(&mut lab.world, id, |_| {});
    }
    assert_eq!(lab.flag(2), "");
    let entry = lab.world.entry(3);
    assert!(entry.stage == Stage::Queued && entry.package.is_none());

    let mut lab = Lab::new();
    lab.enter(1, public.clone());
    lab.base_name = commitment(1).model;
    lab.enter_on(2, with_head(2), public.clone());
    assert_eq!(lab.copy_of(2), Some(1), "it names that entry");
}

#[test]
fn only_an_entry_that_lost_to_lifted_bars_alone_gets_a_new_attempt() {
    let mut lab = Lab::new();
    for uid in 1..=4 {
        lab.enter(uid, model(&[PUBLIC, (10 + u64::from(uid), 0.01)]));
    }
    let world = &mut lab.world;
    world.run_draw([
        (1, over_base(9.0, 1.0)),
        (2, level_with(&[1], 9.0)),
        (3, level_with(&[1], 0.0)),
        (4, level_with(&[1, 2], 9.0)),
    ]);
    assert!([2, 3, 4].into_iter().all(|id| world.is_not_better(id)));
    for id in [1, 2, 3] {
        recheck(world, id, |_| {});
    }
    recheck(world, 4, |recheck| recheck.found.linked = ids(&[2]));

    assert_eq!(world.stage(2), Stage::Queued);
    assert_eq!(world.entry(2).copies, CopyFindings::default());
    assert!(world.is_not_better(3), "it did not beat its base");
    assert!(world.is_not_better(4) && world.entry(4).copies.parents == ids(&[2]));
    let auditor = world.public_log.audit(audit::LOGIC_VERSION).unwrap();
    assert_eq!(auditor.state, world.state);
}

#[test]
fn a_dropped_flag_ends_no_other_hold_and_a_listed_base_ends_no_title() {
    let mut lab = Lab::new();
    lab.enter(1, model(&[PUBLIC]));
    lab.crown();
    for uid in 2..=4 {
        let id = lab.commit(commitment(uid));
        let hold = model::Outcome::Review(EntryId(id), Review::Hold("the owner's".into()));
        if uid == 2 {
            lab.world.report(Outcome::Model(hold));
        }
        lab.admit(id, model(&[PUBLIC, (uid.into(), 0.05)]), model(&[PUBLIC]));
    }
    let refuse = |recheck: &mut Recheck| recheck.refused = Some("an upload".into());
    recheck(&mut lab.world, 1, refuse);
    recheck(&mut lab.world, 2, |_| {});
    recheck(&mut lab.world, 3, |recheck| recheck.is_held_by_order = true);
    recheck(&mut lab.world, 4, refuse);
    assert_eq!(lab.world.holders(), [1]);
    assert_eq!(lab.flag(2), "the owner's");
    assert!(lab.world.entry(3).hold.is_some() && lab.world.entry(3).copies.flags.is_empty());
    assert!(matches!(lab.world.stage(4), Stage::Rejected { .. }));
}

#[test]
fn a_known_base_plus_noise_that_another_entry_declares_is_not_the_nearest() {
    let world = World::with(1);
    let rules = CopyRules::default();
    let own = model(&[(1, 0.1)]);
    let nearest_with = |share: f32| {
        let mut search = BaseSearch::new(&world.state.model, &rules, world.entry(1), &own);
        search.offer(&commitment(0).model, &model(&[]), NamedBy::Owner);
        let other = model(&[(1, share * 0.1)]);
        search.offer(&commitment(9).model, &other, NamedBy::EarlierEntry);
        search.finish().0.unwrap().model
    };
    assert_eq!(nearest_with(0.01), commitment(0).model);
    assert_eq!(nearest_with(0.5), commitment(9).model);
}

#[test]
fn a_shape_fits_every_model_of_its_family_that_is_large_enough() {
    let shape = Shape {
        architecture: Some("Qwen3_5ForConditionalGeneration".into()),
        weight_bytes: 54_000_000_000,
    };
    assert!(shape.fits("Qwen3_5Model", 24_000_000_000));
    assert!(shape.fits("Qwen3_5MoeForCausalLM", 36_000_000_000));
    assert!(!shape.fits("Qwen3_5Model", 9_000_000_000));
    assert!(!shape.fits("Gemma4ForCausalLM", 31_000_000_000));
}

#[test]
fn a_champion_with_a_listed_bases_weights_is_flagged_for_that_once() {
    let mut lab = Lab::new();
    lab.enter(1, model(&[PUBLIC]));
    lab.crown();
    let refuse = |recheck: &mut Recheck| recheck.refused = Some("an upload".into());
    recheck(&mut lab.world, 1, refuse);
    assert_eq!(lab.flag(1), "an upload");
    recheck(&mut lab.world, 1, |_| {});
    assert_eq!(lab.flag(1), "", "the base is no longer listed");

    recheck(&mut lab.world, 1, refuse);
    lab.world.rule(1, Verdict::Clear).unwrap();
    recheck(&mut lab.world, 1, refuse);
    assert_eq!((lab.world.holders(), lab.flag(1)), (vec![1], String::new()));
}
