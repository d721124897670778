//! What ops are told besides their matrices.

use std::ops::Range;

use candle_core::Tensor;

use crate::wave::Span;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activation {
    Silu,
    /// GELU by its tanh approximation.
    Gelu,
    Sigmoid,
}

/// Which positions of its prompt a token attends to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mask {
    Causal,
    /// The last so many, its own included.
    Window(usize),
    /// All of them, later ones too. The span is then a whole prompt.
    Open,
}

/// The last `count` rows of a span, which attend to the span's path.
pub struct Queries<'a> {
    pub span: &'a Span,
    pub count: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct AttentionShape {
    pub heads: usize,
    /// Divides `heads`.
    pub kv_heads: usize,
    pub head_dim: usize,
    pub mask: Mask,
    pub scale: f32,
}

#[derive(Clone, Copy, Debug)]
pub struct DeltaShape {
    /// Divides `value_heads`; consecutive value heads share one.
    pub key_heads: usize,
    pub value_heads: usize,
    pub key_dim: usize,
    pub value_dim: usize,
}

/// A batch's input to the gated delta rule.
pub struct DeltaInput<'a, M = Tensor> {
    /// Each row has all query heads, then all key heads, then all value heads.
    pub qkv: &'a M,
    /// A column per value head. The state decays by `exp(-exp(a_log) * softplus(a + dt_bias))`.
    pub a: &'a M,
    /// A column per value head. A token is written with strength `sigmoid(b)`.
    pub b: &'a M,
    /// F32, a value per value head.
    pub a_log: &'a M,
    /// F32, a value per value head.
    pub dt_bias: &'a M,
}

/// How a row's experts are chosen and weighted: by the softmax of their logits, in F32.
pub struct Routing<'a, M = Tensor> {
    /// A column per expert.
    pub logits: &'a M,
    /// The experts with the highest logits are used; of equal ones, the first.
    pub top_k: usize,
    /// Whether the chosen weights are scaled to sum to one.
    pub normalise: bool,
    /// F32, a last factor per expert.
    pub scales: Option<&'a M>,
}

/// An RMS norm of each group of as many values as `scale` has.
pub struct Norm<'a, M> {
    /// F32, one row.
    pub scale: &'a M,
    pub eps: f32,
}

/// The three matrices of a gated feed-forward block.
pub struct Gated<T> {
    pub gate: T,
    pub up: T,
    pub down: T,
}

impl Queries<'_> {
    pub fn positions(&self) -> Range<usize> {
        let end = self.span.positions().end;
        end - self.count..end
    }
}

impl Mask {
    /// The positions that the token at `position` attends to, on a path of `length` tokens.
    pub(super) fn visible(self, position: usize, length: usize) -> Range<usize> {
        match self {
            Self::Causal => 0..position + 1,
            Self::Window(window) => (position + 1).saturating_sub(window)..position + 1,
            Self::Open => 0..length,
        }
    }
}

impl DeltaShape {
    /// Added to the sum of squares when queries and keys are scaled to unit length.
    pub(super) const UNIT_EPS: f32 = 1e-6;

    pub fn key_width(&self) -> usize {
        self.key_heads * self.key_dim
    }

    pub fn value_width(&self) -> usize {
        self.value_heads * self.value_dim
    }

    pub fn qkv_width(&self) -> usize {
        2 * self.key_width() + self.value_width()
    }

    /// The values of one recurrent state: `[value_heads, key_dim, value_dim]`.
    pub fn state_len(&self) -> usize {
        self.key_dim * self.value_width()
    }
}

impl<'a, M> DeltaInput<'a, M> {
    pub(super) fn try_map<U, E>(
        &self,
        map: impl Fn(&'a M) -> Result<&'a U, E>,
    ) -> Result<DeltaInput<'a, U>, E> {
        Ok(DeltaInput {
            qkv: map(self.qkv)?,
            a: map(self.a)?,
            b: map(self.b)?,
            a_log: map(self.a_log)?,
            dt_bias: map(self.dt_bias)?,
        })
    }
}

impl<M> Routing<'_, M> {
    /// The same routing, with its matrices in another form.
    pub(super) fn with<'a, U>(&self, logits: &'a U, scales: Option<&'a U>) -> Routing<'a, U> {
        Routing {
            logits,
            top_k: self.top_k,
            normalise: self.normalise,
            scales,
        }
    }
}

impl<T> Gated<T> {
    pub fn try_map<U, E>(&self, mut map: impl FnMut(&T) -> Result<U, E>) -> Result<Gated<U>, E> {
        Ok(Gated {
            gate: map(&self.gate)?,
            up: map(&self.up)?,
            down: map(&self.down)?,
        })
    }
}

/// One row's experts and their weights, best first. A non-finite logit gives non-finite weights.
pub(super) fn route(
    logits: &[f32],
    top_k: usize,
    normalise: bool,
    scales: Option<&[f32]>,
) -> Vec<(usize, f32)> {
    let better = |a: &usize, b: &usize| logits[*b].total_cmp(&logits[*a]).then(a.cmp(b));
    let mut order: Vec<usize> = (0..logits.len()).collect();
    order.select_nth_unstable_by(top_k - 1, better);
    order[..top_k].sort_unstable_by(better);
    let odds = |expert: &usize| (logits[*expert] - logits[order[0]]).exp();
    let total: f32 = order[..if normalise { top_k } else { order.len() }]
        .iter()
        .map(odds)
        .sum();
    let total = if logits.iter().all(|logit| logit.is_finite()) {
        total
    } else {
        f32::NAN
    };
    let weight =
        |expert: &usize| odds(expert) / total * scales.map_or(1.0, |scales| scales[*expert]);
    order[..top_k]
        .iter()
        .map(|expert| (*expert, weight(expert)))
        .collect()
}
