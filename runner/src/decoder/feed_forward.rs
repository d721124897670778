//! The half of a layer that takes each position alone: an MLP, routed experts, or both.

use super::scope::Scope;
use super::weights::{ExpertSet, Linear, RmsNorm, Vector, Weights};
use crate::config::{ExpertsConfig, FeedForwardConfig, MlpConfig};
use crate::error::Result;
use crate::ops::{Activation, Gated, Matrix, Routing};

pub enum FeedForward {
    Dense(Mlp),
    Sparse {
        experts: Mixture,
        shared: Option<(Mlp, Linear)>,
    },
    Both(SideBySide),
}

pub struct Mlp {
    gate_proj: Linear,
    up_proj: Linear,
    down_proj: Linear,
    activation: Activation,
}

pub struct Mixture {
    config: ExpertsConfig,
    router: Linear,
    scales: Option<Vector>,
    experts: ExpertSet,
    activation: Activation,
}

/// The experts and their router each normalise the residual in their own way.
pub struct SideBySide {
    mlp: Mlp,
    mlp_output_norm: RmsNorm,
    router_norm: RmsNorm,
    experts_input_norm: RmsNorm,
    experts: Mixture,
    experts_output_norm: RmsNorm,
}

impl FeedForward {
    pub fn new(layer: &mut Scope, config: &FeedForwardConfig) -> Self {
        let hidden = layer.model.hidden_size;
        match *config {
            FeedForwardConfig::Dense(mlp) => Self::Dense(Mlp::new(layer.child("mlp"), mlp)),
            FeedForwardConfig::Sparse { experts, shared } => {
                let mut scope = layer.child("mlp");
                let experts = Mixture::new(&mut scope, "gate", experts);
                let shared = shared.map(|mlp| {
                    let gate = scope.linear("shared_expert_gate", hidden, 1, false);
                    (Mlp::new(scope.child("shared_expert"), mlp), gate)
                });
                Self::Sparse { experts, shared }
            }
            FeedForwardConfig::Both { dense, experts } => {
                let scale =
                    layer.factors("router.scale", hidden, 0.0, (hidden as f32).sqrt().recip());
                let scales = layer.factors("router.per_expert_scale", experts.count, 0.0, 1.0);
                let experts = Mixture::new(layer, "router.proj", experts);
                Self::Both(SideBySide {
                    mlp: Mlp::new(layer.child("mlp"), dense),
                    mlp_output_norm: layer.rms_norm("post_feedforward_layernorm_1", hidden),
                    router_norm: layer.norm_by(scale),
                    experts_input_norm: layer.rms_norm("pre_feedforward_layernorm_2", hidden),
                    experts: Mixture {
                        scales: Some(scales),
                        ..experts
                    },
                    experts_output_norm: layer.rms_norm("post_feedforward_layernorm_2", hidden),
                })
            }
        }
    }

    /// `input` is `residual` after the layer's norm.
    pub fn forward(&self, weights: &Weights, residual: &Matrix, input: &Matrix) -> Result<Matrix> {
        let backend = &weights.backend;
        match self {
            Self::Dense(mlp) => mlp.forward(weights, input),
            Self::Sparse { experts, shared } => {
                let routed = experts.forward(weights, input, input)?;
                let Some((mlp, gate)) = shared else {
                    return Ok(routed);
                };
                let gate = gate.forward(weights, input)?;
                let output = mlp.forward(weights, input)?;
                backend.add(&routed, &backend.gate(Activation::Sigmoid, &gate, &output)?)
            }
            Self::Both(both) => {
                let dense = both.mlp.forward(weights, input)?;
                let routed = both.experts.forward(
                    weights,
                    &both.router_norm.forward(weights, residual)?,
                    &both.experts_input_norm.forward(weights, residual)?,
                )?;
                backend.add(
                    &both.mlp_output_norm.forward(weights, &dense)?,
                    &both.experts_output_norm.forward(weights, &routed)?,
                )
            }
        }
    }
}

impl Mlp {
    fn new(mut scope: Scope, MlpConfig { width, bias }: MlpConfig) -> Self {
        let hidden = scope.model.hidden_size;
        Self {
            gate_proj: scope.linear("gate_proj", hidden, width, bias),
            up_proj: scope.linear("up_proj", hidden, width, bias),
            down_proj: scope.linear("down_proj", width, hidden, bias),
            activation: scope.model.activation,
        }
    }

    fn forward(&self, weights: &Weights, input: &Matrix) -> Result<Matrix> {
        let layers = Gated {
            gate: weights.counted(input, self.gate_proj),
            up: weights.counted(input, self.up_proj),
            down: weights.counted(input, self.down_proj),
        };
        weights.backend.mlp(input, &layers, self.activation)
    }
}

impl Mixture {
    fn new(scope: &mut Scope, router: &str, config: ExpertsConfig) -> Self {
        Self {
            config,
            router: scope.linear(router, scope.model.hidden_size, config.count, false),
            scales: None,
            experts: scope.child("experts").experts(config.count, config.width),
            activation: scope.model.activation,
        }
    }

    fn forward(&self, weights: &Weights, router_input: &Matrix, input: &Matrix) -> Result<Matrix> {
        let routing = Routing {
            logits: &self.router.forward(weights, router_input)?,
            top_k: self.config.top_k,
            normalise: self.config.normalise,
            scales: self.scales.map(|scales| scales.get(weights)),
        };
        self.experts
            .forward(weights, input, &routing, self.activation)
    }
}
