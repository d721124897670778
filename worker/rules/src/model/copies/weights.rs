//! How alike two models' changes from a base are, part by part.

use reax_protocol::fingerprint::{Fingerprint, PART_VALUES, Part};
use serde::Serialize;

use super::align;
use super::products::dot;

/// A part that moved less than this, of its length of 1, was not trained.
pub(super) const LEAST_CHANGE: f64 = 1e-4;

/// Layers are those of the later model, counted from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case", tag = "part", content = "layer")]
pub enum Place {
    Embedding,
    Mixer(usize),
    FeedForward(usize),
    Head,
}

/// With `a` the earlier model's change and `b` the later one's.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct PartLikeness {
    #[serde(flatten)]
    pub place: Place,
    /// `|a|`
    pub change: f64,
    /// `a·b / |a||b|`
    pub cosine: f64,
    /// `a·b / |a|²`
    pub share: f64,
    /// `|a - b| / |a|`
    pub distance: f64,
}

/// Medians over the parts, so that wrecking a few parts hides nothing, and one shared part, such as a
/// head from the same recipe, links nothing.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Likeness {
    pub cosine: f64,
    pub share: f64,
    /// How far a part's share is from 1.
    pub share_error: f64,
    pub distance: f64,
    /// `|a - b|`
    pub gap: f64,
    /// Those that the earlier model changed.
    pub parts: Vec<PartLikeness>,
}

impl Likeness {
    /// `None` if the earlier model does not differ from the base.
    pub fn of(base: &Fingerprint, earlier: &Fingerprint, later: &Fingerprint) -> Option<Self> {
        let [base, earlier] = align::through(base, earlier, later);
        let own = align::parts(later, later);
        let blocks =
            (0..later.layers.len()).flat_map(|at| [Place::Mixer(at), Place::FeedForward(at)]);
        let places = [Place::Embedding]
            .into_iter()
            .chain(blocks)
            .chain([Place::Head]);
        let of_part = |(index, place): (usize, Place)| {
            let a = change(base[index]?, earlier[index]?);
            let b = change(base[index]?, own[index]?);
            let aa = dot(&a, &a);
            let ab = dot(&a, &b);
            let bb = dot(&b, &b);
            (aa.sqrt() >= LEAST_CHANGE).then(|| PartLikeness {
                place,
                change: aa.sqrt(),
                cosine: if bb > 0.0 { ab / (aa * bb).sqrt() } else { 0.0 },
                share: ab / aa,
                distance: ((aa - 2.0 * ab + bb).max(0.0) / aa).sqrt(),
            })
        };
        let parts: Vec<_> = places.enumerate().filter_map(of_part).collect();
        // A part that hardly changed counts for less, and none for more than the typical one.
        let typical = median(parts.iter().map(|part| (part.change, 1.0)))?;
        let of = |figure: fn(&PartLikeness) -> f64| {
            median(
                parts
                    .iter()
                    .map(|part| (figure(part), part.change.min(typical))),
            )
        };
        Some(Self {
            cosine: of(|part| part.cosine)?,
            share: of(|part| part.share)?,
            share_error: of(|part| (part.share - 1.0).abs())?,
            distance: of(|part| part.distance)?,
            gap: of(|part| part.distance * part.change)?,
            parts,
        })
    }
}

/// The first of the bases that lie nearest to a model.
pub fn nearest<T>(
    model: &Fingerprint,
    bases: impl IntoIterator<Item = (T, impl std::borrow::Borrow<Fingerprint>)>,
) -> Option<T> {
    let distances = bases
        .into_iter()
        .map(|(name, base)| (name, distance(model, base.borrow())));
    distances
        .min_by(|a, b| a.1.total_cmp(&b.1))
        .map(|(name, _)| name)
}

/// The root mean square of the parts' gaps.
pub(super) fn distance(model: &Fingerprint, base: &Fingerprint) -> f64 {
    let squares = pairs(model, base).map(|(a, b)| squared_gap(a, b));
    let (sum, count) = squares.fold((0.0, 0.0), |(sum, count), square| {
        (sum + square, count + 1.0)
    });
    (sum / count).sqrt()
}

/// The gap of the part that has moved most. `None` if layers were added or dropped.
pub(super) fn largest_gap(model: &Fingerprint, base: &Fingerprint) -> Option<f64> {
    let gaps = pairs(model, base).map(|(a, b)| squared_gap(a, b).sqrt());
    (model.layers.len() == base.layers.len()).then(|| gaps.fold(0.0, f64::max))
}

/// The cosine between the models themselves: about 0 unless they have a common ancestor.
pub(super) fn kinship(model: &Fingerprint, base: &Fingerprint) -> f64 {
    median(pairs(model, base).map(|(a, b)| (dot(a.values(), b.values()), 1.0)))
        .map_or(0.0, |cosine| cosine.max(0.0))
}

fn pairs<'a>(a: &'a Fingerprint, b: &'a Fingerprint) -> impl Iterator<Item = (&'a Part, &'a Part)> {
    align::parts(a, a)
        .into_iter()
        .zip(align::parts(a, b))
        .filter_map(|(a, b)| a.zip(b))
}

fn squared_gap(a: &Part, b: &Part) -> f64 {
    let difference = change(a, b);
    dot(&difference, &difference)
}

pub(super) fn change(from: &Part, to: &Part) -> [f32; PART_VALUES] {
    let mut change = [0.0; PART_VALUES];
    for ((change, to), from) in change.iter_mut().zip(to.values()).zip(from.values()) {
        *change = to - from;
    }
    change
}

/// Of values with weights.
fn median(values: impl Iterator<Item = (f64, f64)>) -> Option<f64> {
    let mut values: Vec<_> = values.collect();
    values.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut left = values.iter().map(|(_, weight)| weight).sum::<f64>() / 2.0;
    let passes_half = |(_, weight): &(f64, f64)| {
        left -= weight;
        left <= 0.0
    };
    values.into_iter().find(passes_half).map(|(value, _)| value)
}
