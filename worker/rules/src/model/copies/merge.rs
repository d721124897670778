//! Whether a model's change is a mix of earlier models' changes.

use reax_protocol::fingerprint::{Fingerprint, PART_VALUES, Part};

use super::align;
use super::products::{Sum, dot};
use super::settings::CopyRules;
use super::weights::change;

const CANDIDATES: usize = 16;
const MAX_SOURCES: usize = 4;
const LEAST_SHARE: f64 = 0.1;
/// A further source must explain this much of what the others leave.
const LEAST_GAIN: f64 = 0.3;
const SWEEPS: usize = 200;

/// Holds only the earlier changes that are most like the model's own.
pub(super) struct Mix<'a, T> {
    base: &'a Fingerprint,
    model: &'a Fingerprint,
    own: Vec<f32>,
    candidates: Vec<(f64, T, Vec<f32>)>,
}

impl<'a, T: Copy> Mix<'a, T> {
    pub fn new(base: &'a Fingerprint, model: &'a Fingerprint) -> Self {
        Self {
            base,
            model,
            own: whole_change(&blocks(model, base, model)),
            candidates: Vec::new(),
        }
    }

    /// Few of many earlier models become candidates, so only their changes are put together.
    pub fn offer(&mut self, name: T, earlier: &Fingerprint) {
        let blocks = blocks(self.model, self.base, earlier);
        let mut with_own = Sum::default();
        let mut with_itself = Sum::default();
        for (&(from, to), own) in blocks.iter().zip(self.own.chunks(PART_VALUES)) {
            let theirs = change(from, to);
            with_own.add(&theirs, own);
            with_itself.add(&theirs, &theirs);
        }
        let along = with_own.total() / with_itself.total().sqrt();
        let place = (self.candidates).partition_point(|(other, ..)| *other >= along);
        if along > 0.0 && place < CANDIDATES {
            self.candidates
                .insert(place, (along, name, whole_change(&blocks)));
            self.candidates.truncate(CANDIDATES);
        }
    }

    /// Two or more sources with their shares, and the cosine of their mix with the model's change.
    pub fn sources(&self, rules: &CopyRules) -> Option<(Vec<(T, f64)>, f64)> {
        let changes = || self.candidates.iter().map(|(.., change)| change);
        let products = |one: &Vec<f32>| changes().map(|other| dot(one, other)).collect::<Vec<_>>();
        let gram = changes().map(products).collect::<Vec<_>>();
        let with_own = products(&self.own);
        let whole = dot(&self.own, &self.own);
        let mut mix = Vec::<(usize, f64)>::new();
        let mut left = whole;
        while mix.len() < MAX_SOURCES {
            let others =
                (0..gram.len()).filter(|other| mix.iter().all(|(source, _)| source != other));
            let fits =
                others.map(|other| fit(&gram, &with_own, [&mix[..], &[(other, 0.0)]].concat()));
            match fits.max_by(|a, b| a.1.total_cmp(&b.1)) {
                Some((wider, explained))
                    if mix.is_empty() || whole - explained < (1.0 - LEAST_GAIN) * left =>
                {
                    mix = wider;
                    left = whole - explained;
                }
                _ => break,
            }
        }
        mix.retain(|(_, share)| *share >= LEAST_SHARE);
        let cosine = (1.0 - left / whole).sqrt();
        let named = mix
            .iter()
            .map(|&(index, share)| (self.candidates[index].1, share));
        (mix.len() > 1 && cosine > rules.review_cosine).then(|| (named.collect(), cosine))
    }
}

/// Least squares with no negative share, by coordinate descent. Gives the squared length it explains.
fn fit(
    gram: &[Vec<f64>],
    with_own: &[f64],
    mut mix: Vec<(usize, f64)>,
) -> (Vec<(usize, f64)>, f64) {
    let of_mix = |mix: &[(usize, f64)], row: &[f64]| -> f64 {
        mix.iter().map(|&(index, share)| row[index] * share).sum()
    };
    for place in (0..mix.len()).cycle().take(SWEEPS * mix.len()) {
        let (index, share) = mix[place];
        let step = (with_own[index] - of_mix(&mix, &gram[index])) / gram[index][index];
        mix[place].1 = (share + step).max(0.0);
    }
    let explained = of_mix(&mix, with_own);
    (mix, explained)
}

/// For each of `frame`'s blocks, the base's part and the model's. A head or an embedding could
/// outweigh them all.
fn blocks<'a>(
    frame: &'a Fingerprint,
    base: &'a Fingerprint,
    model: &'a Fingerprint,
) -> Vec<(&'a Part, &'a Part)> {
    let [own, base, model] =
        [frame, base, model].map(|fingerprint| align::parts(frame, fingerprint));
    let blocks = (1..own.len() - 1).map(|at| base[at].zip(model[at]).or(own[at].zip(own[at])));
    blocks.flatten().collect()
}

/// The blocks' changes, end to end.
fn whole_change(blocks: &[(&Part, &Part)]) -> Vec<f32> {
    let changes: Vec<_> = blocks.iter().map(|&(from, to)| change(from, to)).collect();
    changes.into_flattened()
}
