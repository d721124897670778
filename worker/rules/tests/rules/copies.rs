//! Who owns a hash, and what an entry's likeness to earlier ones costs it. The fingerprints are
//! made up; the runner's `copy_bench` has real ones.

use std::collections::HashMap;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use reax_protocol::fingerprint::{Fingerprint, Hashes, PART_VALUES, PROBE_QUESTIONS, Part, Sha256};
use reax_rules::model::copies::*;
use reax_rules::model::{
    AdmissionOutcome, Admitted, Commitment, CopyFindings, EntryId, FingerprintHashes, Hold,
    NearestBase, Review, Stage, admission,
};
use reax_rules::*;

use crate::world::*;

mod bases;

const LAYERS: usize = 8;

fn hashes(tensors: u8, backbone: u8) -> Hashes {
    let tensors = Sha256([tensors; 32]);
    Hashes {
        named: tensors,
        unnamed: tensors,
        backbone: Sha256([backbone; 32]),
    }
}

/// A base with the sum of these random changes, each a seed and a length. Its answers are its own.
fn model(changes: &[(u64, f32)]) -> Fingerprint {
    let part = |place: usize| {
        let mut values = vec![0.0; PART_VALUES];
        for &(seed, length) in [(0, 1.0)].iter().chain(changes) {
            let mut rng = ChaCha8Rng::seed_from_u64(seed << 8 | place as u64);
            let bound = length * (3.0 / PART_VALUES as f32).sqrt();
            for number in &mut values {
                *number += bound * rng.random_range(-1.0..1.0);
            }
        }
        Part::try_from(values).unwrap()
    };
    let mut rng =
        ChaCha8Rng::seed_from_u64(changes.iter().fold(0, |all, change| 131 * all + change.0));
    Fingerprint {
        hashes: Hashes {
            named: Sha256(rng.random()),
            unnamed: Sha256(rng.random()),
            backbone: Sha256(rng.random()),
        },
        has_usual_tokenizer: true,
        has_early_rope_switch: false,
        embedding: part(0),
        head: part(1),
        layers: (1..=LAYERS)
            .map(|at| [part(2 * at), part(2 * at + 1)])
            .collect(),
        answers: (0..PROBE_QUESTIONS).map(|_| Some(rng.random())).collect(),
    }
}

/// A world whose entries have fingerprints. Each is kept with its base's.
struct Lab {
    world: World,
    prints: HashMap<EntryId, (Fingerprint, Fingerprint)>,
    is_base_trusted: bool,
    /// What the next entry declares.
    base_name: ModelRef,
}

impl Lab {
    fn new() -> Self {
        Self {
            world: World::with(0),
            prints: HashMap::new(),
            is_base_trusted: false,
            base_name: commitment(0).model,
        }
    }

    fn commit(&mut self, new: Commitment) -> u32 {
        self.world.chain.push(Commitment {
            block: self.world.block(),
            ..new
        });
        self.world.read_chain();
        self.world.state.model.entries.len() as u32
    }

    fn admit(&mut self, id: u32, own: Fingerprint, base: Fingerprint) -> CopyFindings {
        let nearest_base = NearestBase {
            model: self.base_name.clone(),
            hashes: base.hashes,
        };
        let package = Admitted {
            architecture: String::new(),
            parameters: 1,
            digest: id.to_string(),
            base: self.base_name.clone(),
            base_digest: String::new(),
            fingerprint: Some(
                FingerprintHashes {
                    hashes: own.hashes,
                    base_hashes: base.hashes,
                    nearest_base,
                }
                .into(),
            ),
        };
        self.world.report(Outcome::Model(model::Outcome::Admission(
            EntryId(id),
            AdmissionOutcome::Admitted(package),
        )));
        self.prints.insert(EntryId(id), (own, base));
        let state = self.world.state.model.clone();
        let rules = CopyRules::default();
        for entry in claims::affected_by(&state, &state.entries[&EntryId(id)]) {
            let (own, base) = &self.prints[&entry.id];
            let mut checker =
                CopyChecker::new(&state, &rules, entry, own, base, self.is_base_trusted);
            for earlier in claims::earlier(&state, entry) {
                let (theirs, their_base) = &self.prints[&earlier.id];
                checker.compare(earlier, theirs, their_base);
            }
            self.world.report(Outcome::Model(model::Outcome::Review(
                entry.id,
                Review::Copies(checker.finish()),
            )));
        }
        self.world.entry(id).copies.clone()
    }

    fn enter_on(&mut self, uid: u8, own: Fingerprint, base: Fingerprint) -> CopyFindings {
        let id = self.commit(commitment(uid));
        self.admit(id, own, base)
    }

    fn enter(&mut self, uid: u8, own: Fingerprint) -> CopyFindings {
        self.enter_on(uid, own, model(&[]))
    }

    fn crown(&mut self) {
        self.world.all_win();
        self.world.pass_hours(12);
        self.world.all_win();
        self.world.now = time(THURSDAY);
        // Past the wait for any review.
        self.world.pass_hours(12);
        self.world.end_slot();
    }

    fn prune(&mut self, uid: u16) {
        self.world.chain.retain(|commitment| commitment.uid != uid);
        self.world.read_chain();
    }

    fn copy_of(&self, id: u32) -> Option<u32> {
        let owner = self.world.entry(id).copy_of.map(|owner| owner.0);
        assert_eq!(
            owner.is_some(),
            matches!(self.world.stage(id), Stage::Rejected { .. })
        );
        owner
    }

    fn flag(&self, id: u32) -> String {
        match &self.world.entry(id).hold {
            Some(Hold::Flagged(why)) => why.clone(),
            _ => String::new(),
        }
    }
}

fn ids(ids: &[u32]) -> Vec<EntryId> {
    ids.iter().copied().map(EntryId).collect()
}

fn hashed(hashes: Hashes, seed: u64) -> Fingerprint {
    Fingerprint {
        hashes,
        ..model(&[(seed, 0.1)])
    }
}

#[test]
fn any_one_hash_refuses_the_later_entry_but_no_head_owns_its_bases_backbone() {
    let mut lab = Lab::new();
    lab.enter(1, hashed(hashes(1, 1), 1));
    lab.enter(
        2,
        hashed(
            Hashes {
                unnamed: Sha256([1; 32]),
                ..hashes(2, 2)
            },
            2,
        ),
    );
    lab.enter(3, hashed(hashes(3, 1), 3));
    let backbone = model(&[]).hashes.backbone;
    lab.enter(
        4,
        hashed(
            Hashes {
                backbone,
                ..hashes(4, 0)
            },
            4,
        ),
    );
    lab.enter(
        5,
        hashed(
            Hashes {
                backbone,
                ..hashes(5, 0)
            },
            5,
        ),
    );
    assert_eq!(
        [1, 2, 3, 4, 5].map(|id| lab.copy_of(id)),
        [None, Some(1), Some(1), None, None]
    );

    lab.enter(6, model(&[]));
    assert_eq!(
        lab.world.stage(6),
        Stage::Rejected {
            reason: admission::NotAModel::SameAsBase.problem().into()
        }
    );
}

#[test]
fn an_earlier_commitment_that_is_admitted_late_takes_the_title_from_its_exact_copy() {
    let mut lab = Lab::new();
    lab.commit(commitment(1));
    let waits = AdmissionOutcome::BaseUnusable("gated".into());
    lab.world.rulebook = Rulebook::try_from(vec![Rules {
        faults: FaultRules {
            base_retry_s: u32::MAX,
            ..Default::default()
        },
        ..lab.world.rulebook.versions()[0].clone()
    }])
    .unwrap();
    lab.world
        .report(Outcome::Model(model::Outcome::Admission(EntryId(1), waits)));
    lab.enter(2, model(&[(1, 0.1)]));
    lab.enter(3, model(&[(1, 0.1), (2, 0.01)]));
    lab.world.report(Outcome::Model(model::Outcome::Review(
        EntryId(3),
        Review::Hold("the owner's".into()),
    )));
    lab.crown();
    assert_eq!(lab.world.holders(), [2]);

    lab.admit(1, model(&[(1, 0.1)]), model(&[]));
    assert_eq!((lab.copy_of(2), lab.world.holders()), (Some(1), vec![]));
    assert_eq!(lab.world.entry(3).copies.parents, ids(&[2, 1]));
}

#[test]
fn a_withdrawn_entry_counts_against_strangers_and_its_miner_carries_it_over() {
    let mut lab = Lab::new();
    lab.enter(1, model(&[(1, 0.1)]));
    lab.world.all_win();
    lab.prune(1);
    lab.enter(2, model(&[(1, 0.1)]));
    assert_eq!(
        lab.enter(3, model(&[(1, 0.1), (2, 0.01)])).parents,
        ids(&[1])
    );
    assert!(lab.copy_of(2) == Some(1) && lab.flag(3).contains("UID 1's withdrawn entry"));

    let again = lab.commit(Commitment {
        coldkey: commitment(1).coldkey,
        ..commitment(4)
    });
    assert_eq!(
        lab.admit(again, model(&[(1, 0.1)]), model(&[])),
        CopyFindings::default()
    );
    assert!(matches!(
        lab.world.stage(again),
        Stage::PendingConfirm { .. }
    ));
    let taken = lab.commit(Commitment {
        coldkey: commitment(1).coldkey,
        ..commitment(5)
    });
    let copies = lab.admit(taken, model(&[(1, 0.1), (2, 0.01), (3, 0.001)]), model(&[]));
    assert!(
        copies.parents.contains(&EntryId(3)),
        "its child's own work is not the miner's"
    );
}

#[test]
fn likeness_raises_the_bar_or_asks_for_a_review_and_never_refuses() {
    let found = |changes: &[(u64, f32)]| {
        let mut lab = Lab::new();
        lab.enter(1, model(&[(1, 0.1)]));
        let copies = lab.enter(2, model(changes));
        assert_eq!(lab.world.stage(2), Stage::Queued);
        (copies.parents.len(), copies.near.len(), lab.flag(2))
    };
    assert_eq!(
        found(&[(1, 0.1), (2, 0.018)]),
        (1, 1, "".into()),
        "its change plus noise"
    );
    assert_eq!(
        found(&[(1, 0.15), (2, 0.001)]),
        (1, 1, "".into()),
        "its change, scaled"
    );
    assert_eq!(
        found(&[(1, 0.1), (2, 0.03)]),
        (1, 0, "".into()),
        "trained on"
    );
    assert_eq!(
        found(&[(1, 0.04), (2, 0.09)]),
        (0, 0, "".into()),
        "a sibling at a cosine of 0.4"
    );
    assert_eq!(
        found(&[(1, 0.06), (2, 0.14)]),
        (0, 0, "".into()),
        "the same, trained harder"
    );
    let (parents, _, flag) = found(&[(1, 0.1), (2, 0.1)]);
    assert!(
        parents == 0 && flag.contains("times the change of UID 1"),
        "{flag}"
    );
    assert!(found(&[(0, -1.0), (2, 1.0)]).2.contains("no known base"));
}

#[test]
fn neither_a_wrecked_layer_nor_a_shared_head_decides_and_shared_layers_are_reviewed() {
    let base = model(&[]);
    let rules = CopyRules::default();
    let original = model(&[(1, 0.01)]);
    let mut wrecked = model(&[(1, 0.01), (2, 0.001)]);
    wrecked.layers[3] = model(&[(3, 5.0)]).layers.remove(3);
    assert!(Comparison::of(&base, &original, &wrecked, &rules).near);

    let rounded = Comparison::of(
        &base,
        &model(&[(1, 0.004)]),
        &model(&[(1, 0.004), (2, 0.004)]),
        &rules,
    );
    assert!(rounded.by_weights && rounded.weights.unwrap().cosine < 0.8);

    let with_head = |seed| Fingerprint {
        head: model(&[(9, 1.0)]).head,
        ..model(&[(seed, 0.01)])
    };
    let found = Comparison::of(&base, &with_head(1), &with_head(2), &rules);
    assert_eq!(
        (found.relation, found.review),
        (Relation::Independent, None)
    );

    let mut spliced = model(&[(2, 0.01)]);
    spliced.layers[..2].clone_from_slice(&original.layers[..2]);
    let review = Comparison::of(&base, &original, &spliced, &rules).review;
    assert_eq!(
        review,
        Some(Flag::Spliced {
            blocks: 4,
            of: 2 * LAYERS
        })
    );

    let mut pruned = model(&[(1, 0.01), (2, 0.001)]);
    pruned.layers.drain(2..4);
    assert!(Comparison::of(&base, &original, &pruned, &rules).near);

    let mut decoyed = model(&[(1, 0.01), (2, 0.001)]);
    let pairs = decoyed.layers.iter().zip(&base.layers);
    decoyed.layers = pairs
        .flat_map(|(real, decoy)| [real.clone(), decoy.clone()])
        .collect();
    let found = Comparison::of(&base, &original, &decoyed, &rules);
    assert!(found.near && found.weights.unwrap().parts.len() == 2 + 2 * LAYERS);
    assert!(
        Comparison::obstacle(&base, &decoyed, &rules)
            .unwrap()
            .contains("16 layers")
    );
}

#[test]
fn twins_by_answers_are_derived_unless_both_answer_as_their_base_does() {
    let base = model(&[]);
    let earlier = model(&[(1, 0.1)]);
    let answering = |like: &Fingerprint, seed| {
        let mut twin = model(&[(seed, 0.1)]);
        for (ours, theirs) in twin
            .answers
            .iter_mut()
            .flatten()
            .zip(like.answers.iter().flatten())
        {
            (0..ours.len())
                .for_each(|at| ours[at] = 3.0 * theirs[at] + at as f32 + 0.05 * ours[at]);
        }
        twin
    };
    let found = Comparison::of(
        &base,
        &earlier,
        &answering(&earlier, 2),
        &CopyRules::default(),
    );
    assert!(found.relation == Relation::Derived && !found.by_weights);
    let found = Comparison::of(
        &base,
        &answering(&base, 1),
        &answering(&base, 2),
        &CopyRules::default(),
    );
    assert!(found.relation == Relation::Independent && found.answers.unwrap().distance < 0.05);
}

#[test]
fn of_many_parents_the_earliest_the_closest_and_each_holder_count() {
    let mut lab = Lab::new();
    for uid in 1..=4 {
        lab.enter(uid, model(&[(1, 0.1), (10 + u64::from(uid), 0.005)]));
    }
    let title = Event::Model(model::Event::Crowned {
        slot: time(THURSDAY),
        holders: ids(&[2, 3]),
    });
    lab.world.state.apply(lab.world.now, &title);
    lab.enter(5, model(&[(1, 0.1), (2, 0.008)]));
    let copies = lab.enter(6, model(&[(1, 0.1), (2, 0.008), (3, 0.0001)]));
    assert_eq!(copies.linked, copies.near);
    assert_eq!(
        (copies.parents, copies.near),
        (ids(&[1, 5, 2, 3]), ids(&[1, 2, 3, 4, 5]))
    );
}

#[test]
fn a_base_that_may_be_an_entry_or_a_public_model_makes_a_review() {
    let champion = model(&[(1, 0.1)]);
    let posing = model(&[(1, 0.1), (2, 0.002)]);
    let entered_on = |base: &Fingerprint, is_base_trusted| {
        let mut lab = Lab {
            is_base_trusted,
            ..Lab::new()
        };
        lab.enter(1, champion.clone());
        (
            lab.enter_on(2, model(&[(1, 0.1), (2, 0.002), (3, 0.02)]), base.clone())
                .parents,
            lab.flag(2),
        )
    };
    let (parents, flag) = entered_on(&champion, false);
    assert!(
        parents.is_empty() && flag.contains("has the weights of UID 1"),
        "{flag}"
    );
    let (parents, flag) = entered_on(&posing, false);
    assert!(
        parents.is_empty() && flag.contains("first declared after UID 1"),
        "{flag}"
    );
    assert_eq!(entered_on(&posing, true), (vec![], "".into()));
}

#[test]
fn a_parent_that_is_found_late_sends_its_child_back_and_a_cleared_flag_stays_cleared() {
    let mut world = World::with(2);
    world.all_win();
    let copies = CopyFindings {
        parents: ids(&[1]),
        flags: vec!["a merge".into()],
        ..CopyFindings::default()
    };
    let review = |world: &mut World, review| {
        world.report(Outcome::Model(model::Outcome::Review(EntryId(2), review)))
    };
    review(&mut world, Review::Copies(copies.clone()));
    assert_eq!(
        (world.stage(2), &world.entry(2).hold),
        (Stage::Queued, &Some(Hold::Flagged("a merge".into())))
    );
    review(&mut world, Review::Clear);
    review(&mut world, Review::Copies(copies));
    assert_eq!(world.entry(2).hold, None);
}

#[test]
fn declaring_the_champion_as_base_escapes_no_bar() {
    let mut lab = Lab::new();
    let champion = model(&[(1, 0.1)]);
    lab.enter(1, champion.clone());
    lab.base_name = commitment(1).model;
    let copies = lab.enter_on(2, model(&[(1, 0.1), (2, 0.005)]), champion);
    assert_eq!(
        (copies.parents, copies.near, lab.flag(2)),
        (ids(&[1]), ids(&[1]), "".into())
    );
}

#[test]
fn a_change_that_is_whole_under_noise_of_any_size_up_to_six_times_is_reviewed() {
    let base = model(&[]);
    let rules = CopyRules::default();
    let original = model(&[(1, 0.02)]);
    for times in [2.0, 3.0, 4.0, 5.0, 6.0] {
        let noised = model(&[(1, 0.02), (2, times * 0.02)]);
        let found = Comparison::of(&base, &original, &noised, &rules);
        assert!(
            matches!(found.review, Some(Flag::Noised { .. })),
            "{times}: {found:?}"
        );
    }

    // Trained harder on the same task, it holds much of the change in some layers and little in others.
    let mut honest = model(&[(1, 0.032), (2, 0.04)]);
    let others = model(&[(1, 0.008), (2, 0.04)]);
    honest.layers[..LAYERS / 2].clone_from_slice(&others.layers[..LAYERS / 2]);
    let whole = model(&[(1, 0.02), (2, 0.04)]);
    honest.head = whole.head;
    honest.embedding = whole.embedding;
    let found = Comparison::of(&base, &original, &honest, &rules);
    assert!(found.review.is_none() && found.weights.unwrap().share > 0.8);
}

#[test]
fn a_model_with_few_layers_is_reviewed_for_noise_only_if_it_still_answers_alike() {
    let small = |changes: &[(u64, f32)]| {
        let mut small = model(changes);
        small.layers.truncate(3);
        small
    };
    let review = |later: &Fingerprint| {
        let rules = CopyRules::default();
        Comparison::of(&small(&[]), &small(&[(1, 0.1)]), later, &rules).review
    };
    let mut later = small(&[(1, 0.088), (2, 0.16)]);
    assert_eq!(review(&later), None);
    let original = small(&[(1, 0.1)]).answers;
    let both = (later.answers.iter_mut().flatten()).zip(original.iter().flatten());
    for (ours, theirs) in both {
        *ours = std::array::from_fn(|option| theirs[option] + 0.4 * ours[option]);
    }
    assert!(matches!(review(&later), Some(Flag::Noised { .. })));
}

#[test]
fn a_copy_with_a_mistyped_low_block_is_flagged_and_ends_no_title() {
    for is_holder_missing in [false, true] {
        let mut lab = Lab::new();
        lab.world.pass_hours(1);
        lab.enter(1, model(&[(1, 0.1)]));
        lab.crown();
        lab.world.chain.push(commitment(2));
        lab.world.read_chain();
        if is_holder_missing {
            lab.world.read_chain_without(1);
        }
        lab.admit(2, model(&[(1, 0.1)]), model(&[]));
        lab.world.read_chain();
        assert_eq!((lab.world.holders(), lab.copy_of(1)), (vec![1], None));
        assert!(lab.flag(2).contains("weights of UID 1"), "{}", lab.flag(2));
    }
}

#[test]
fn a_copy_with_a_mistyped_low_block_that_is_admitted_first_refuses_nobody() {
    let mut lab = Lab::new();
    lab.world.pass_hours(1);
    lab.commit(commitment(1));
    lab.world.chain.push(commitment(2));
    lab.world.read_chain();
    for id in [2, 1] {
        lab.admit(id, model(&[(1, 0.1)]), model(&[]));
    }
    assert_eq!(lab.copy_of(1), None);
    assert!(lab.flag(2).contains("weights of UID 1"), "{}", lab.flag(2));
}

#[test]
fn a_rope_that_changes_early_is_an_obstacle_in_a_model_and_in_its_base() {
    let rules = CopyRules::default();
    let switching = |steady: &Fingerprint| Fingerprint {
        has_early_rope_switch: true,
        ..steady.clone()
    };
    let base = model(&[]);
    let tuned = model(&[(1, 0.1)]);
    assert_eq!(Comparison::obstacle(&base, &tuned, &rules), None);
    let of_model = Comparison::obstacle(&base, &switching(&tuned), &rules);
    assert!(of_model.unwrap().starts_with("its rope"));
    let of_base = Comparison::obstacle(&switching(&base), &tuned, &rules);
    assert!(of_base.unwrap().starts_with("its base's rope"));
}
