//! An executor whose engines take the time that real ones would, and fail as a test says.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::PathBuf;
use std::rc::Rc;

use futures_util::FutureExt;
use jiff::SignedDuration;
use reax_jobs::engine::{EngineExecutor, ImageJob, RunJob, RunReport, ScreenReport};
use reax_jobs::model::Pending;
use reax_jobs::sandbox::SandboxError;
use reax_rules::engine::labels::Parent;
use reax_rules::engine::{LogRatios, Screened};
use reax_rules::{Blamed, Digest, ImageRef};

use super::fake::Machine;

pub const FETCH: SignedDuration = SignedDuration::from_mins(3);
pub const RUN: SignedDuration = SignedDuration::from_mins(25);
/// A download or a start that hangs ends at its time limit.
pub const HANG: SignedDuration = SignedDuration::from_mins(30);

pub fn image_of(uid: u8) -> ImageRef {
    format!("miner/engine@sha256:{uid:064x}").parse().unwrap()
}

/// How one run goes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Conduct {
    Sound,
    /// No faster than the reference.
    Slow,
    FailsGate,
    DoesNotStart,
    /// By the owner, with `docker kill`.
    IsKilled,
}

/// Whether an image can be had from its registry.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Supply {
    Public,
    /// Its miner has taken it off.
    Hidden,
    RegistryDown,
}

pub struct Engine {
    pub speed: f64,
    pub parent: Option<u8>,
    pub supply: Supply,
    /// Its next runs. All later ones are sound.
    pub script: VecDeque<Conduct>,
    pub is_rejected: bool,
    pub runs: usize,
}

impl Engine {
    pub fn sound(speed: f64) -> Self {
        Self {
            speed,
            parent: None,
            supply: Supply::Public,
            script: VecDeque::new(),
            is_rejected: false,
            runs: 0,
        }
    }
}

/// All that outlasts a restart of the worker.
pub struct Docker {
    machine: Rc<Machine>,
    /// By UID, which is also the number in the image's digest.
    pub engines: RefCell<BTreeMap<u8, Engine>>,
    pub images: RefCell<BTreeSet<Digest>>,
    pub is_down: Cell<bool>,
    /// Whether a run has containers, or has left them behind.
    pub has_containers: Cell<bool>,
}

pub struct FakeEngines(pub Rc<Docker>);

impl Docker {
    pub fn new(machine: Rc<Machine>) -> Self {
        Self {
            machine,
            engines: RefCell::default(),
            images: RefCell::default(),
            is_down: Cell::new(false),
            has_containers: Cell::new(false),
        }
    }

    pub fn with<T>(&self, uid: u8, change: impl FnOnce(&mut Engine) -> T) -> T {
        change(self.engines.borrow_mut().get_mut(&uid).unwrap())
    }

    async fn work(&self, span: SignedDuration) -> Result<(), Blamed> {
        let timers = &self.machine.timers;
        if !self.is_down.get() {
            timers.sleep(span).await;
        }
        match self.is_down.get() {
            true => Err(Blamed::host("Docker is down")),
            false => Ok(()),
        }
    }

    async fn download(&self, uid: u8) -> Result<(), Blamed> {
        let supply = self.with(uid, |engine| engine.supply);
        let span = if supply == Supply::Public {
            FETCH
        } else {
            HANG
        };
        self.work(span).await?;
        match supply {
            Supply::Public => Ok(()),
            Supply::Hidden => Err(Blamed::unknown("cannot get the image")),
            Supply::RegistryDown => Err(Blamed::host("the registry is out of reach")),
        }
    }

    async fn screen(&self, job: ImageJob) -> Result<ScreenReport, Blamed> {
        let uid = job.commitment.uid as u8;
        self.download(uid).await?;
        let parent = self.with(uid, |engine| engine.parent).map(|uid| Parent {
            uid: uid.into(),
            digest: image_of(uid).digest,
            files: vec!["/app/".into()],
        });
        let facts = Screened {
            declared: job.track.declared(None).unwrap(),
            parents: Vec::from_iter(parent),
            ..Screened::default()
        };
        Ok(ScreenReport {
            facts,
            ..ScreenReport::default()
        })
    }

    async fn pull(&self, job: ImageJob) -> Result<(), Blamed> {
        let digest = job.commitment.image.digest;
        if !self.images.borrow().contains(&digest) {
            self.download(job.commitment.uid as u8).await?;
            self.images.borrow_mut().insert(digest);
        }
        Ok(())
    }

    async fn measure(&self, job: RunJob) -> Result<LogRatios, Blamed> {
        let commitment = &job.image.commitment;
        let uid = commitment.uid as u8;
        assert!(
            !self.with(uid, |engine| engine.is_rejected),
            "UID {uid} runs though rejected"
        );
        assert!(
            self.machine.is_idle(),
            "a model's job runs beside a timed run"
        );
        if !self.images.borrow().contains(&commitment.image.digest) {
            return Err(Blamed::host("Docker has lost the image"));
        }
        self.has_containers.set(!self.is_down.get());
        let worked = self.work(RUN).await;
        self.has_containers.set(false);
        worked?;
        let speed = self.with(uid, |engine| {
            engine.runs += 1;
            match engine.script.pop_front().unwrap_or(Conduct::Sound) {
                Conduct::Sound => Ok(engine.speed),
                Conduct::Slow => Ok(1.0),
                Conduct::FailsGate => Err(Blamed::miner("a gate")),
                Conduct::DoesNotStart => Err(Blamed::unknown("it could not be started")),
                Conduct::IsKilled => Err(Blamed::host("it was stopped from outside")),
            }
        })?;
        Ok(LogRatios(vec![speed.ln(); 4]))
    }
}

impl EngineExecutor for FakeEngines {
    fn screen(&self, job: ImageJob) -> Pending<'_, Result<ScreenReport, Blamed>> {
        self.0.screen(job).boxed_local()
    }

    fn pull(&self, job: ImageJob) -> Pending<'_, Result<(), Blamed>> {
        self.0.pull(job).boxed_local()
    }

    fn measure(&self, job: RunJob) -> Pending<'_, RunReport> {
        let measured = self.0.measure(job);
        let report =
            measured.map(|ratios| ratios.map(|ratios| (ratios, Default::default())).into());
        report.boxed_local()
    }

    fn tidy(
        &self,
        _: PathBuf,
        kept: BTreeSet<Digest>,
    ) -> Pending<'_, Result<BTreeSet<Digest>, SandboxError>> {
        let docker = &self.0;
        async move {
            if docker.is_down.get() {
                return Err(std::io::Error::other("Docker is down").into());
            }
            docker.has_containers.set(false);
            docker
                .images
                .borrow_mut()
                .retain(|image| kept.contains(image));
            Ok(docker.images.borrow().clone())
        }
        .boxed_local()
    }
}
