//! The jobs of the engine track, apart from where they run.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use reax_protocol::screen::Link;
use reax_rules::engine::{
    Commitment, EngineRules, Figures, LogRatios, Screened, ScreenedFile, Track,
};
use reax_rules::{Blamed, Digest};
use sealed_pools::DrawSeed;

use super::job::HostSettings;
use crate::model::Pending;
use crate::sandbox::SandboxError;

/// A committed image, and what it is judged by.
pub struct ImageJob {
    pub host: HostSettings,
    pub rules: EngineRules,
    pub track: Track,
    pub commitment: Commitment,
}

/// Only `facts` may be published.
#[derive(Default)]
pub struct ScreenReport {
    pub facts: Screened,
    pub files: Vec<ScreenedFile>,
    pub labels: BTreeMap<String, String>,
    pub links: Vec<Link>,
}

/// One model of an image that has been pulled.
pub struct RunJob {
    pub image: ImageJob,
    /// All the image's models.
    pub declared: Vec<String>,
    pub model: String,
    pub seed: DrawSeed,
    /// The scores that decide something, besides the track's minimum.
    pub bars: Vec<f64>,
    /// The pairs that the model has had in this session.
    pub earlier: Option<LogRatios>,
    pub holdout: Option<PathBuf>,
    /// The ids of the holdout's items that the model's reference is known to refuse.
    pub refused_items: BTreeSet<String>,
    pub limit_s: u32,
}

/// Only `measured` may be published.
pub struct RunReport {
    /// The ratios are this run's alone.
    pub measured: Result<(LogRatios, Figures), Blamed>,
    pub holdout_speedup: Option<f64>,
    /// The ids of the holdout's items that the reference has refused in this run.
    pub refused_items: Vec<String>,
}

impl From<Result<(LogRatios, Figures), Blamed>> for RunReport {
    fn from(measured: Result<(LogRatios, Figures), Blamed>) -> Self {
        Self {
            measured,
            holdout_speedup: None,
            refused_items: Vec::new(),
        }
    }
}

/// The caller runs one of these jobs at a time.
pub trait EngineExecutor {
    /// Checks an image and lists its files. Docker is not told of it.
    fn screen(&self, job: ImageJob) -> Pending<'_, Result<ScreenReport, Blamed>>;

    /// Gets the image and the references ready to run. The image stays until it is tidied away, and
    /// its registry is not asked for it again meanwhile.
    fn pull(&self, job: ImageJob) -> Pending<'_, Result<(), Blamed>>;

    fn measure(&self, job: RunJob) -> Pending<'_, RunReport>;

    /// Removes every engine that still runs, and every pulled image but `kept`. Gives those that stay.
    fn tidy(
        &self,
        workdir: PathBuf,
        kept: BTreeSet<Digest>,
    ) -> Pending<'_, Result<BTreeSet<Digest>, SandboxError>>;
}
