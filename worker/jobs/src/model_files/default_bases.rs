//! The public models that the subnet's FAQ names as starts. On a real chain they are known bases.

use std::fmt;

use reax_rules::model::copies::Shape;
use reax_rules::{ModelRef, Repo};

const QWEN: &str = "Qwen3_5ForCausalLM";
const GEMMA: &str = "Gemma4ForCausalLM";
/// As the FAQ gives the sizes, in BF16.
const BYTES_OF_27B: u64 = 54_000_000_000;
const BYTES_OF_31B: u64 = 62_000_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DefaultBase {
    repo: &'static str,
    /// `None` where the FAQ pins no commit. The head of `main` is then looked up once.
    revision: Option<&'static str>,
    architecture: &'static str,
    weight_bytes: u64,
}

impl DefaultBase {
    pub const OFFICIAL: Self = Self {
        repo: "decisionmodels/reax-1",
        revision: Some("ca2a0cc54a537c1f5cf24e5b09387cfb357b6518"),
        architecture: QWEN,
        weight_bytes: BYTES_OF_27B,
    };

    pub const ALL: [Self; 6] = [
        Self::OFFICIAL,
        Self {
            repo: "perplexity-ai/pplx-decider-v1.2",
            revision: None,
            architecture: QWEN,
            weight_bytes: BYTES_OF_27B,
        },
        // The FAQ pins 03007ab3, and says that this later commit has the same weights.
        Self {
            repo: "baselabs/mammoth-1",
            revision: Some("61cec44c281c693992e3d6ebeb44dd3402dfa186"),
            architecture: QWEN,
            weight_bytes: BYTES_OF_27B,
        },
        Self {
            repo: "Qwen/Qwen3.8-27B",
            revision: None,
            architecture: QWEN,
            weight_bytes: BYTES_OF_27B,
        },
        Self {
            repo: "google/gemma-4-31B-it",
            revision: None,
            architecture: GEMMA,
            weight_bytes: BYTES_OF_31B,
        },
        Self {
            repo: "tattrongvu/Jeffan-31b-1710",
            revision: Some("cebfa86c2bed2b5c83b12e44de4374b20c87fd79"),
            architecture: GEMMA,
            weight_bytes: BYTES_OF_31B,
        },
    ];

    pub fn repo(&self) -> Repo {
        self.repo.parse().expect("it is a valid name")
    }

    pub fn pinned(&self) -> Option<ModelRef> {
        Some(ModelRef {
            repo: self.repo(),
            revision: self.revision?.parse().expect("it is a full hash"),
        })
    }

    /// Stands in while the Hub does not tell the shape.
    pub fn assumed_shape(&self) -> Shape {
        Shape {
            architecture: Some(self.architecture.into()),
            weight_bytes: self.weight_bytes,
        }
    }
}

impl fmt::Display for DefaultBase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}", self.repo, self.revision.unwrap_or("main"))
    }
}
