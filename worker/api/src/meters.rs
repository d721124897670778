//! What the scheduler measures as it works: waits, the times of stages, and the use of each device.

use std::sync::atomic::AtomicU64;

use jiff::SignedDuration;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

type Label = [(&'static str, String); 1];
type Histograms = Family<Label, Histogram, fn() -> Histogram>;

#[derive(Clone, Copy)]
pub enum Stage {
    Download,
    Inspect,
    Fingerprint,
    Answer,
    EngineImage,
    EngineRun,
}

impl Stage {
    fn label(self) -> Label {
        let name = match self {
            Self::Download => "download",
            Self::Inspect => "inspect",
            Self::Fingerprint => "fingerprint",
            Self::Answer => "answer",
            Self::EngineImage => "engine_image",
            Self::EngineRun => "engine_run",
        };
        [("stage", name.into())]
    }
}

/// What was waited for.
#[derive(Clone, Copy)]
pub enum Waited {
    /// By a job.
    Device,
    /// By a timed engine run.
    Host,
    /// By an entry, from when the worker first saw it.
    Admission,
    FirstResult,
}

impl Waited {
    fn label(self) -> Label {
        let name = match self {
            Self::Device => "device",
            Self::Host => "host",
            Self::Admission => "admission",
            Self::FirstResult => "first_result",
        };
        [("for", name.into())]
    }
}

/// Its clones share their figures.
#[derive(Clone)]
pub struct Meters {
    waits: Histograms,
    stages: Histograms,
    busy: Family<Label, Counter<f64, AtomicU64>>,
    working: Family<Label, Gauge>,
    evaluating: Gauge,
}

impl Default for Meters {
    fn default() -> Self {
        // From a second to three days.
        let histograms = || {
            Histograms::new_with_constructor(|| Histogram::new(exponential_buckets(1.0, 4.0, 10)))
        };
        Self {
            waits: histograms(),
            stages: histograms(),
            busy: Family::default(),
            working: Family::default(),
            evaluating: Gauge::default(),
        }
    }
}

impl Meters {
    pub fn add_wait(&self, waited: Waited, span: SignedDuration) {
        self.waits
            .get_or_create(&waited.label())
            .observe(seconds(span));
    }

    pub fn add_stage(&self, stage: Stage, span: SignedDuration) {
        self.stages
            .get_or_create(&stage.label())
            .observe(seconds(span));
    }

    pub fn add_busy(&self, device: &str, span: SignedDuration) {
        self.busy
            .get_or_create(&[("device", device.into())])
            .inc_by(seconds(span));
    }

    pub fn set_working(&self, device: &str, is_working: bool) {
        self.working
            .get_or_create(&[("device", device.into())])
            .set(is_working.into());
    }

    pub fn set_evaluating(&self, is_evaluating: bool) {
        self.evaluating.set(is_evaluating.into());
    }

    pub(crate) fn register(&self, registry: &mut Registry) {
        let Self {
            waits,
            stages,
            busy,
            working,
            evaluating,
        } = self.clone();
        registry.register("evaluating", "1 during a task", evaluating);
        registry.register(
            "wait_seconds",
            "How long jobs and entries have waited",
            waits,
        );
        registry.register("stage_seconds", "How long each job has taken", stages);
        registry.register(
            "device_busy_seconds",
            "The time of the models' jobs on it",
            busy,
        );
        registry.register("device_working", "0 while it is left out", working);
    }
}

/// A clock that was set back gives a negative span.
fn seconds(span: SignedDuration) -> f64 {
    span.as_secs_f64().max(0.0)
}
