//! The benchmark's targets on the committed models, which need no training.

use std::path::{Path, PathBuf};

use reax_rules::model::CopyFindings;
use reax_rules::model::copies::{CopyRules, Flag, Likeness, Relation};

use crate::population::{Observer, Population};
use crate::weights::{COLUMNS, HEAD, Weights};
use crate::{repack, rewrite, trials};

/// Panics at the first target that is missed.
pub fn run() {
    every_disguise_computes_the_same_and_is_linked_by_its_weights_alone();
    fine_tunes_on_the_same_data_with_another_seed_are_left_alone();
    a_merge_is_flagged_with_the_share_of_each_source();
    a_changed_temperature_hides_no_answers_and_loud_noise_calls_for_a_review();
    a_light_fine_tune_under_noise_of_up_to_four_times_its_change_is_reviewed();
    rewrites_of_gemma_and_of_shared_experts_move_a_fingerprint_less_than_light_noise_does();
    println!("the committed models meet every target");
}

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/fixtures")
        .join(name)
}

fn populations() -> impl Iterator<Item = Population> {
    let read = |family| Population::read(&fixture("trained").join(family), [7; 32]).unwrap();
    ["llama", "qwen35", "moe"].into_iter().map(read)
}

fn every_disguise_computes_the_same_and_is_linked_by_its_weights_alone() {
    for population in populations() {
        for disguise in trials::disguises() {
            let trial = population
                .try_disguise(0, disguise, &CopyRules::default())
                .unwrap();
            let case = (
                &population.folder,
                disguise.name,
                trial.largest_difference,
                &trial.found,
            );
            assert!(trial.is_same_function && trial.found.by_weights, "{case:?}");
            assert!(trial.twins_on_draws || !disguise.is_exact, "{case:?}");
            assert_eq!(
                trial.found.relation,
                Relation::Derived,
                "a hash survived: {case:?}"
            );
        }
    }
}

fn fine_tunes_on_the_same_data_with_another_seed_are_left_alone() {
    let rules = CopyRules::default();
    for population in populations() {
        let [pair] = &population.honest_pairs(&rules)[..] else {
            panic!("not one pair")
        };
        assert!(
            pair.has_same_data && pair.cosine > 0.4,
            "too easy a case: {}",
            pair.cosine
        );
        assert!(!pair.is_linked && !pair.is_reviewed);
        assert_eq!(
            population
                .check_copies(1, &population.tunes[1].1, &rules)
                .unwrap(),
            CopyFindings::default()
        );
    }
}

fn a_merge_is_flagged_with_the_share_of_each_source() {
    for population in populations() {
        let merged = population.merge(0, 1).unwrap();
        let copies = population
            .check_copies(2, &merged, &CopyRules::default())
            .unwrap();
        let words = ["merge of 0.", "of UID 1", "of UID 2"];
        assert!(
            words.iter().all(|phrase| copies.flags[0].contains(phrase)),
            "{copies:?}"
        );
    }
}

fn a_changed_temperature_hides_no_answers_and_loud_noise_calls_for_a_review() {
    let population = populations().next().unwrap();
    let rules = CopyRules::default();
    let (tune, original) = &population.tunes[0];
    let mut hotter = population.weights(&tune.name, 0).unwrap();
    hotter.untie().unwrap();
    hotter.scale(HEAD, COLUMNS, &[0.3]).unwrap();
    let hotter = population.see(&hotter).unwrap();
    assert!(
        original
            .differences(&hotter)
            .iter()
            .any(|&difference| difference > 0.1)
    );
    assert!(population.compare(original, &hotter, &rules).by_answers);
    assert!(population.on_draws(original, &hotter)[0].is_of_twins(&rules));

    let mut loud = population.weights(&tune.name, 0).unwrap();
    repack::add_noise(&mut loud, population.change_of(0).unwrap()).unwrap();
    let found = population.compare(original, &population.see(&loud).unwrap(), &rules);
    assert!(
        matches!(found.review, Some(Flag::Carried { .. })),
        "{found:?}"
    );
}

fn a_light_fine_tune_under_noise_of_up_to_four_times_its_change_is_reviewed() {
    let sizes = [0.5, 1.0, 2.0, 3.0, 4.0];
    for population in populations() {
        let trials = population.try_noise(0, trials::LIGHT, &sizes, &CopyRules::default());
        for (found, size) in trials.unwrap().iter().zip(sizes) {
            let case = (&population.folder, size, found);
            assert!(trials::is_linked_or_reviewed(found), "{case:?}");
        }
    }
}

/// Random checkpoints stand in for the blocks that no trained model here has.
fn rewrites_of_gemma_and_of_shared_experts_move_a_fingerprint_less_than_light_noise_does() {
    let prompts = std::fs::read_to_string(fixture("prompts.jsonl")).unwrap();
    let prompts = prompts
        .lines()
        .take(3)
        .map(|line| serde_json::from_str(line).unwrap());
    let observer = Observer {
        key: [7; 32],
        draws: vec![prompts.collect()],
    };
    for name in ["gemma3", "qwen35-moe"] {
        let see = |weights: &Weights| observer.see(weights.save().unwrap().path()).unwrap();
        let mut weights = Weights::load(&fixture(name), 1).unwrap();
        let base = see(&weights);
        repack::add_noise(&mut weights, 0.05).unwrap();
        let earlier = see(&weights);
        for rewrite in [
            rewrite::permute_units,
            rewrite::permute_heads,
            rewrite::scale_pairs,
            rewrite::scale_norms,
        ] {
            rewrite(&mut weights).unwrap();
        }
        let later = see(&weights);
        assert!(
            earlier
                .differences(&later)
                .iter()
                .all(|&difference| difference < 1e-3),
            "{name}"
        );
        let likeness = Likeness::of(&base.fingerprint, &earlier.fingerprint, &later.fingerprint);
        assert!(
            likeness
                .as_ref()
                .unwrap()
                .parts
                .iter()
                .all(|part| part.cosine > 0.95),
            "{likeness:?}"
        );
    }
}
