//! The closed sets by which rows are classed, each in the order that breaks ties.

use serde::{Deserialize, Serialize};

/// A closed set whose members have a name in row files.
pub(crate) trait Named: Copy + 'static {
    const ALL: &[Self];

    fn name(self) -> &'static str;

    fn from_name(name: &str) -> Option<Self> {
        Self::ALL
            .iter()
            .copied()
            .find(|member| member.name() == name)
    }
}

macro_rules! named {
    ($set:ident { $($member:ident = $name:literal),+ $(,)? }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub(crate) enum $set { $(#[serde(rename = $name)] $member),+ }

        impl Named for $set {
            const ALL: &[Self] = &[$(Self::$member),+];

            fn name(self) -> &'static str {
                match self { $(Self::$member => $name),+ }
            }
        }
    };
}

named!(Part { T = "T", N = "N", Public = "pub" });

named!(Area {
    Knowledge = "knowledge",
    Language = "language",
    Retrieval = "retrieval",
    Tools = "tools",
    Arts = "arts",
});

named!(Tier {
    ProcSealed = "proc_sealed",
    SameFamily = "same_family",
    NewDomain = "new_domain",
    NewFamily = "new_family",
    CrossAuthor = "cross_author",
});

named!(Category {
    Math = "math_quant",
    Knowledge = "knowledge_reasoning",
    Rules = "rules_policy_law",
    Finance = "finance_commerce_insurance",
    Support = "support_ops_logistics",
    Coding = "coding_data_it",
    Tools = "tools_agent_routing",
    Safety = "safety_security_harm",
    Language = "language_taste",
    Forecasting = "forecasting_risk_science",
});

named!(Kind { Choice = "choice", Noul = "noul", Score = "score" });

/// The `tier` of every v5 row.
pub(crate) const V5_TIER: &str = "mirror";
pub(crate) const OMNISCIENCE: &str = "omniscience";
pub(crate) const WILDGUARD: &str = "wildguard";

impl Tier {
    pub fn from_name_or_alias(name: &str) -> Option<Self> {
        if name == "award_realdata" {
            Some(Self::CrossAuthor)
        } else {
            Self::from_name(name)
        }
    }

    /// Whether v5 takes its public items from this tier.
    pub fn is_public(self) -> bool {
        matches!(self, Self::ProcSealed | Self::SameFamily)
    }
}

/// One weight for each of [`Area::ALL`].
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct AreaWeights(pub [f64; 5]);

impl AreaWeights {
    pub const PUBLISHED: Self = Self([0.2585, 0.2585, 0.2002, 0.1828, 0.10]);

    pub fn of(&self, area: Area) -> f64 {
        self.0[area as usize]
    }
}

/// What all v5 rows of one type share.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct TaskType {
    pub name: String,
    pub part: Part,
    pub area: Area,
    pub gold: bool,
}

impl TaskType {
    pub fn weight(&self, gold_weight: f64) -> f64 {
        if self.gold { gold_weight } else { 1.0 }
    }
}

/// How a v4 row is classed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct V4Class {
    pub category: Category,
    pub tier: Tier,
    pub kind: Kind,
}
