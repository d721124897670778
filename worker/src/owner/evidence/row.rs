//! One line of evidence, and what it is gathered from.

use jiff::Timestamp;
use reax_jobs::engine::Source;
use reax_rules::{Rules, State};
use reax_store::Store;
use sealed_pools::Gain;
use serde::Serialize;

use crate::config::Config;
use crate::owner::context::OwnerContext;

/// Standard errors by which one model is clearly worse than another.
const CLEARLY_SE: f64 = 2.0;

#[derive(Serialize)]
pub struct Evidence {
    pub topic: &'static str,
    pub text: String,
    /// Whether it calls for a closer look by the owner.
    pub is_concern: bool,
}

pub struct EvidenceSource<'a> {
    pub config: &'a Config,
    pub store: &'a Store,
    pub state: &'a State,
    pub rules: &'a Rules,
    pub source: Option<&'a Source>,
    pub now: Timestamp,
}

impl<'a> EvidenceSource<'a> {
    pub fn of(context: &'a OwnerContext, source: Option<&'a Source>) -> Self {
        Self {
            config: &context.config,
            store: context.store(),
            state: &context.state,
            rules: context.rules(),
            source,
            now: context.now,
        }
    }
}

pub fn fact(topic: &'static str, text: impl Into<String>) -> Evidence {
    Evidence {
        topic,
        text: text.into(),
        is_concern: false,
    }
}

pub fn concern(topic: &'static str, text: impl Into<String>) -> Evidence {
    Evidence {
        is_concern: true,
        ..fact(topic, text)
    }
}

/// A concern if the gain is clearly a loss.
pub fn gain_row(topic: &'static str, name: &str, &Gain { gain, se }: &Gain) -> Evidence {
    Evidence {
        is_concern: gain + CLEARLY_SE * se < 0.0,
        ..fact(topic, format!("{name}: {gain:+.1} ± {se:.1}"))
    }
}
