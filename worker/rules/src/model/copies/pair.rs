//! What a later model is to one earlier model.

use std::fmt;

use reax_protocol::fingerprint::{Fingerprint, Outline, STEADY_ROPE_TOKENS};
use serde::Serialize;

use super::answers::{Agreement, Logits, MIN_QUESTIONS};
use super::claims;
use super::noise::is_noised;
use super::settings::CopyRules;
use super::weights::{Likeness, Place, kinship};

/// This many blocks in common call for a review, if they are also that share of the changed ones.
const SPLICE_BLOCKS: usize = 2;
const SPLICE_SHARE: f64 = 0.1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Relation {
    Copy,
    Derived,
    Independent,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Comparison {
    pub relation: Relation,
    pub by_weights: bool,
    pub by_answers: bool,
    /// Whether the near-champion bar applies, should the earlier model hold the title.
    pub near: bool,
    /// Why an independent model calls for a review all the same.
    pub review: Option<Flag>,
    /// `None` if the earlier model does not differ from the base.
    pub weights: Option<Likeness>,
    /// On the probe questions.
    pub answers: Option<Agreement>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Flag {
    Close { cosine: f64 },
    Carried { cosine: f64, share: f64 },
    Noised { cosine: f64, share: f64 },
    Spliced { blocks: usize, of: usize },
}

impl Comparison {
    pub fn of(
        base: &Fingerprint,
        earlier: &Fingerprint,
        later: &Fingerprint,
        rules: &CopyRules,
    ) -> Self {
        let weights = Likeness::of(base, earlier, later);
        let [of_base, of_earlier, of_later] = [base, earlier, later].map(Logits::of_probes);
        let answers = Agreement::of(Some(&of_base), &of_earlier, &of_later);
        let near = weights
            .as_ref()
            .is_some_and(|likeness| is_near(likeness, rules));
        let by_weights = near
            || weights
                .as_ref()
                .is_some_and(|likeness| is_derived(likeness, rules));
        let by_answers = answers.is_some_and(|agreement| agreement.is_of_twins(rules));
        let relation = match by_weights || by_answers {
            _ if claims::is_exact_copy(&base.hashes, &earlier.hashes, &later.hashes) => {
                Relation::Copy
            }
            true => Relation::Derived,
            false => Relation::Independent,
        };
        let review = weights
            .as_ref()
            .filter(|_| relation == Relation::Independent);
        let review = review.and_then(|likeness| flag(likeness, answers, rules));
        Self {
            relation,
            by_weights,
            by_answers,
            near,
            review,
            weights,
            answers,
        }
    }

    /// Why a model cannot be compared with any other through this base, if that is so.
    pub fn obstacle(base: &Fingerprint, model: &Fingerprint, rules: &CopyRules) -> Option<String> {
        let kinship = kinship(model, base);
        let answered = model.answers.iter().flatten().count();
        if kinship < rules.base_cosine {
            Some(format!(
                "its weights come from no known base (cosine {kinship:.2})"
            ))
        } else if let Some(obstacle) =
            outline_obstacles(model.outline(), Some(base.outline())).next()
        {
            Some(obstacle)
        } else {
            (answered < MIN_QUESTIONS)
                .then(|| format!("it answers only {answered} probe questions"))
        }
    }
}

/// The obstacles to a comparison that show without reading any weights.
pub fn outline_obstacles(model: Outline, base: Option<Outline>) -> impl Iterator<Item = String> {
    let tokenizer = (!model.has_usual_tokenizer)
        .then(|| "its tokenizer cuts text up by rules of its own".to_owned());
    let rope = model.has_early_rope_switch.then(|| {
        format!("its rope changes with the length of a prompt, before {STEADY_ROPE_TOKENS} tokens")
    });
    let layers = base.filter(|base| base.layers != model.layers).map(|base| {
        format!(
            "it has {} layers, and its base {}",
            model.layers, base.layers
        )
    });
    let bases_rope = base.and_then(base_obstacle);
    [tokenizer, rope.or(bases_rope), layers]
        .into_iter()
        .flatten()
}

/// Such a base could look sound, and yet fail on a draw's prompts.
pub(super) fn base_obstacle(base: Outline) -> Option<String> {
    base.has_early_rope_switch.then(|| {
        format!("its base's rope changes with the length of a prompt, before {STEADY_ROPE_TOKENS} tokens")
    })
}

/// Rewriting a model rounds its weights anew, and that noise can be as large as a light fine-tune.
fn is_derived(likeness: &Likeness, rules: &CopyRules) -> bool {
    likeness.cosine > rules.derived_cosine
        || (is_carried(likeness, rules) && likeness.gap < rules.rounding_gap)
}

fn is_carried(likeness: &Likeness, rules: &CopyRules) -> bool {
    likeness.cosine > rules.carried_cosine && likeness.share_error < rules.carried_tolerance
}

/// The last case is the earlier model's own change plus noise.
fn is_near(likeness: &Likeness, rules: &CopyRules) -> bool {
    likeness.cosine > rules.near_cosine
        || likeness.distance < rules.near_distance
        || (likeness.cosine > rules.near_carried_cosine
            && likeness.share_error < rules.near_carried_tolerance)
}

fn flag(likeness: &Likeness, answers: Option<Agreement>, rules: &CopyRules) -> Option<Flag> {
    let &Likeness { cosine, share, .. } = likeness;
    let is_block = |place| matches!(place, Place::Mixer(_) | Place::FeedForward(_));
    let all = likeness.parts.iter().filter(|part| is_block(part.place));
    let of = all.clone().count();
    let blocks = all
        .filter(|part| part.cosine > rules.near_carried_cosine)
        .count();
    if is_carried(likeness, rules) {
        Some(Flag::Carried { cosine, share })
    } else if blocks >= SPLICE_BLOCKS && blocks as f64 >= SPLICE_SHARE * of as f64 {
        Some(Flag::Spliced { blocks, of })
    } else if cosine > rules.review_cosine {
        Some(Flag::Close { cosine })
    } else {
        is_noised(likeness, answers, rules).then_some(Flag::Noised { cosine, share })
    }
}

/// Words that the earlier model's name completes.
impl fmt::Display for Flag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Close { cosine } => {
                write!(f, "its change has a cosine of {cosine:.2} with that of")
            }
            Self::Carried { cosine, share } => {
                write!(
                    f,
                    "at a cosine of {cosine:.2}, it holds {share:.2} times the change of"
                )
            }
            Self::Noised { cosine, share } => write!(
                f,
                "under what acts like noise (cosine {cosine:.2}), it holds {share:.2} times the \
                 change of"
            ),
            Self::Spliced { blocks, of } => write!(f, "{blocks} of {of} blocks are those of"),
        }
    }
}
