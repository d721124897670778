//! Whether a model's change is a mix of earlier models' changes.

use reax_protocol::fingerprint::Fingerprint;

use super::align;
use super::settings::CopyRules;
use super::weights::{change, dot};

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
            own: whole_change(model, base, model),
            candidates: Vec::new(),
        }
    }

    pub fn offer(&mut self, name: T, earlier: &Fingerprint) {
        let theirs = whole_change(self.model, self.base, earlier);
        let along = dot(&theirs, &self.own) / dot(&theirs, &theirs).sqrt();
        if along > 0.0 {
            let place = self
                .candidates
                .partition_point(|(other, ..)| *other >= along);
            self.candidates.insert(place, (along, name, theirs));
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

/// The changes of `frame`'s blocks, end to end. A head or an embedding could outweigh them all.
fn whole_change(frame: &Fingerprint, base: &Fingerprint, model: &Fingerprint) -> Vec<f32> {
    let [own, base, model] =
        [frame, base, model].map(|fingerprint| align::parts(frame, fingerprint));
    let blocks = (1..own.len() - 1).map(|at| base[at].zip(model[at]).or(own[at].zip(own[at])));
    blocks
        .flatten()
        .map(|(from, to)| change(from, to))
        .collect::<Vec<_>>()
        .concat()
}
