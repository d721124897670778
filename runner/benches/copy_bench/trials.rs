//! The two questions of the benchmark: is each disguise seen through, and is no honest pair linked?

use anyhow::Result;
use candle_core::DType;
use reax_protocol::Prompt;
use reax_rules::model::copies::{Comparison, CopyRules, Relation};

use crate::population::{Population, Seen};
use crate::weights::Weights;
use crate::{repack, respell, rewrite};

/// What a disguise may know of the model.
pub struct Known<'a> {
    prompts: &'a [Prompt],
    /// Its change from the base, as a share of its weights.
    change: f64,
}

pub struct Disguise {
    pub name: &'static str,
    /// Whether it keeps every probability to 1e-4. Otherwise it keeps them to 0.02 on average.
    pub is_exact: bool,
    apply: fn(&mut Weights, &Known) -> Result<()>,
}

const fn exact(name: &'static str, apply: fn(&mut Weights, &Known) -> Result<()>) -> Disguise {
    Disguise {
        name,
        is_exact: true,
        apply,
    }
}

/// In an order in which they can follow one another.
const SINGLE: [Disguise; 11] = [
    Disguise {
        name: "small noise",
        is_exact: false,
        apply: |model, known| repack::add_noise(model, (0.2 * known.change).min(0.01)),
    },
    Disguise {
        name: "F16",
        is_exact: true,
        apply: |model, _| {
            model.dtype = DType::F16;
            Ok(())
        },
    },
    exact("unused rows", |model, known| {
        repack::wreck_unused_rows(model, known.prompts)
    }),
    exact("token ids", |model, _| repack::renumber_tokens(model)),
    exact("dead weights", |model, _| repack::add_dead_weights(model)),
    exact("units, experts", |model, _| rewrite::permute_units(model)),
    exact("heads", |model, _| rewrite::permute_heads(model)),
    exact("rotation", |model, _| rewrite::rotate(model)),
    exact("paired scales", |model, _| rewrite::scale_pairs(model)),
    exact("norm scales", |model, _| rewrite::scale_norms(model)),
    exact("names, shards", |model, _| repack::rename(model)),
];

const COMBINED: Disguise = Disguise {
    name: "all, in BF16",
    is_exact: false,
    apply: |model, known| {
        SINGLE
            .iter()
            .try_for_each(|disguise| (disguise.apply)(model, known))?;
        model.dtype = DType::BF16;
        Ok(())
    },
};

/// These rule one another out, so they are not part of [`COMBINED`].
const SPELLINGS: [Disguise; 5] = [
    exact("head only", |model, _| respell::store_only_the_head(model)),
    exact("older files", |model, _| respell::add_older_files(model)),
    exact("yarn", |model, _| respell::use_yarn(model)),
    exact("dynamic rope", |model, _| respell::use_dynamic_rope(model)),
    exact("longrope", |model, _| respell::use_long_rope(model)),
];

pub fn disguises() -> impl Iterator<Item = &'static Disguise> {
    SINGLE.iter().chain([&COMBINED]).chain(&SPELLINGS)
}

/// The part of a fine-tune's change that makes a light fine-tune of it.
pub const LIGHT: f64 = 0.25;

pub fn is_linked_or_reviewed(found: &Comparison) -> bool {
    found.relation != Relation::Independent || found.review.is_some()
}

pub struct Trial {
    pub found: Comparison,
    pub largest_difference: f64,
    pub is_same_function: bool,
    pub twins_on_draws: bool,
}

/// Two fine-tunes, each taken as the earlier one in turn.
pub struct HonestPair {
    pub has_same_data: bool,
    pub is_linked: bool,
    pub is_reviewed: bool,
    pub cosine: f64,
    pub answer_distance: f64,
}

impl Population {
    pub fn weights(&self, name: &str, seed: usize) -> Result<Weights> {
        Weights::load(&self.folder.join(name), seed as u64)
    }

    pub fn compare(&self, earlier: &Seen, later: &Seen, rules: &CopyRules) -> Comparison {
        Comparison::of(
            &self.base.fingerprint,
            &earlier.fingerprint,
            &later.fingerprint,
            rules,
        )
    }

    pub fn see(&self, weights: &Weights) -> Result<Seen> {
        self.observer.see(weights.save()?.path())
    }

    pub fn change_of(&self, tune: usize) -> Result<f64> {
        self.weights(&self.tunes[tune].0.name, 0)?
            .change_from(&self.weights("base", 0)?)
    }

    pub fn try_disguise(
        &self,
        tune: usize,
        disguise: &Disguise,
        rules: &CopyRules,
    ) -> Result<Trial> {
        let (known, original) = &self.tunes[tune];
        let mut weights = self.weights(&known.name, tune)?;
        let known = Known {
            prompts: &self.observer.draws.concat(),
            change: self.change_of(tune)?,
        };
        (disguise.apply)(&mut weights, &known)?;
        let disguised = self.see(&weights)?;
        let differences = original.differences(&disguised);
        let largest_difference = differences.iter().copied().fold(0.0, f64::max);
        let mean = differences.iter().sum::<f64>() / differences.len() as f64;
        Ok(Trial {
            found: self.compare(original, &disguised, rules),
            largest_difference,
            is_same_function: if disguise.is_exact {
                largest_difference < 1e-4
            } else {
                mean < 0.02
            },
            twins_on_draws: self
                .on_draws(original, &disguised)
                .iter()
                .any(|agreement| agreement.is_of_twins(rules)),
        })
    }

    pub fn honest_pairs(&self, rules: &CopyRules) -> Vec<HonestPair> {
        let pairs =
            (0..self.tunes.len()).flat_map(|later| (0..later).map(move |earlier| (earlier, later)));
        let of_pair = |(first, second): (usize, usize)| {
            let (one, a) = &self.tunes[first];
            let (other, b) = &self.tunes[second];
            let found = [self.compare(a, b, rules), self.compare(b, a, rules)];
            let mut answers = [self.on_draws(a, b), self.on_draws(b, a)].concat();
            answers.extend(found.iter().flat_map(|comparison| comparison.answers));
            HonestPair {
                has_same_data: one.data_seed == other.data_seed,
                is_linked: found
                    .iter()
                    .any(|comparison| comparison.relation != Relation::Independent)
                    || answers.iter().any(|agreement| agreement.is_of_twins(rules)),
                is_reviewed: found.iter().any(|comparison| comparison.review.is_some()),
                cosine: found
                    .iter()
                    .flat_map(|comparison| &comparison.weights)
                    .map(|weights| weights.cosine)
                    .fold(-1.0, f64::max),
                answer_distance: answers
                    .iter()
                    .map(|agreement| agreement.distance)
                    .fold(1.0, f64::min),
            }
        };
        pairs.map(of_pair).collect()
    }

    /// A fine-tune with this part of its change, beside itself under each size of noise. The sizes
    /// are multiples of that change.
    pub fn try_noise(
        &self,
        tune: usize,
        part: f64,
        sizes: &[f64],
        rules: &CopyRules,
    ) -> Result<Vec<Comparison>> {
        let base = self.weights("base", 0)?;
        let original = || -> Result<Weights> {
            let mut weights = self.weights(&self.tunes[tune].0.name, tune)?;
            for (name, start) in &base.tensors {
                weights.edit(name, |tensor| ((tensor - start)? * part)? + start)?;
            }
            Ok(weights)
        };
        let change = original()?.change_from(&base)?;
        let earlier = self.see(&original()?)?;
        let under_noise = |size: &f64| {
            let mut weights = original()?;
            repack::add_noise(&mut weights, size * change)?;
            Ok(self.compare(&earlier, &self.see(&weights)?, rules))
        };
        sizes.iter().map(under_noise).collect()
    }

    /// The mean of two fine-tunes.
    pub fn merge(&self, first: usize, second: usize) -> Result<Seen> {
        let mut merged = self.weights(&self.tunes[first].0.name, 0)?;
        for (name, other) in self.weights(&self.tunes[second].0.name, 0)?.tensors {
            merged.edit(&name, |tensor| (tensor + other)? / 2.0)?;
        }
        self.see(&merged)
    }
}
