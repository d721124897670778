//! An executor whose jobs take the time that a 27B model's would, and fail as a test says.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use futures_util::FutureExt;
use jiff::SignedDuration;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use reax_jobs::model::{
    Answered, CardIndex, Executor, Pending, Questions, RunError, Setup, SharedPins,
};
use reax_jobs::model_files::{FetchError, Fetched, Role, folder, path_in};
use reax_jobs::sandbox::Ending;
use reax_protocol::Prompt;
use reax_protocol::answer::{Abort, DeviceKind, Dtype, Summary};
use reax_protocol::device::Card;
use reax_protocol::fingerprint::{Fingerprint, Hashes, PART_VALUES, PROBE_QUESTIONS, Part, Sha256};
use reax_protocol::inspect::Inspection;
use reax_rules::model::admission::Listing;
use reax_rules::model::{DrawNumber, ProbeKey, SandboxKind};
use reax_rules::{Hotkey, ModelRef};
use reax_store::Store;
use reax_worker::config::{Config, paths};
use reax_worker::pools::Pools;
use sha2::Digest;

use super::timers::Timers;

pub const DOWNLOAD: SignedDuration = SignedDuration::from_mins(3);
pub const INSPECTION: SignedDuration = SignedDuration::from_mins(1);
pub const FINGERPRINT: SignedDuration = SignedDuration::from_mins(1);
pub const ANSWER: SignedDuration = SignedDuration::from_mins(2);
/// The longest that any job may take under the default settings.
pub const TIME_LIMIT: SignedDuration = SignedDuration::from_hours(1);
const INSPECTION_LIMIT: SignedDuration = SignedDuration::from_mins(20);
const MOMENT: SignedDuration = SignedDuration::from_secs(1);

/// What goes wrong with a model. A hang ends at the job's time limit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flaw {
    DownloadHangs,
    InspectionHangs,
    FingerprintHangs,
    RunHangs,
    Crashes,
    /// Our own disk refuses its files.
    CannotBeStored,
}

#[derive(Clone)]
pub struct Model {
    pub uid: u8,
    pub base: ModelRef,
    /// The share of questions that it gets right.
    pub skill: f64,
    pub flaw: Option<Flaw>,
}

pub struct FakeCard {
    pub kind: &'static str,
    pub is_broken: Cell<bool>,
    /// Only the small control still fits.
    pub is_filled: Cell<bool>,
    pub computes_wrongly: Cell<bool>,
    is_taken: Cell<bool>,
    pub busy: Cell<SignedDuration>,
}

/// All that outlasts a restart of the worker.
pub struct Machine {
    pub timers: Timers,
    pub config: Config,
    pub cards: Vec<FakeCard>,
    pub models: RefCell<BTreeMap<ModelRef, Model>>,
    pub is_link_down: Cell<bool>,
    /// Each job that has read a model's weights.
    pub reads: RefCell<Vec<(ModelRef, &'static str)>>,
    /// What the real runner finds in a sample's package.
    package: (Listing, Inspection),
    /// The right option of each prompt that was drawn.
    keys: RefCell<BTreeMap<String, Option<usize>>>,
    last_known_draw: Cell<u32>,
}

pub struct Fake(pub Rc<Machine>);

/// Frees a card, also if its job is dropped.
struct Taken<'a>(&'a FakeCard);

impl Drop for Taken<'_> {
    fn drop(&mut self) {
        self.0.is_taken.set(false);
    }
}

/// From 0 to 1.
fn chance(of: impl Hash) -> f64 {
    let mut hasher = DefaultHasher::new();
    of.hash(&mut hasher);
    hasher.finish() as f64 / u64::MAX as f64
}

fn hash_of(model: &ModelRef) -> Sha256 {
    Sha256(sha2::Sha256::digest(model.to_string()).into())
}

impl Machine {
    pub fn new(
        timers: Timers,
        config: Config,
        kinds: &[&'static str],
        package: (Listing, Inspection),
    ) -> Self {
        let card = |&kind| FakeCard {
            kind,
            is_broken: Cell::new(false),
            is_filled: Cell::new(false),
            computes_wrongly: Cell::new(false),
            is_taken: Cell::new(false),
            busy: Cell::default(),
        };
        Self {
            timers,
            config,
            cards: kinds.iter().map(card).collect(),
            models: RefCell::default(),
            is_link_down: Cell::new(false),
            reads: RefCell::default(),
            package,
            keys: RefCell::default(),
            last_known_draw: Cell::new(0),
        }
    }

    pub fn is_idle(&self) -> bool {
        self.cards.iter().all(|card| !card.is_taken.get())
    }

    pub fn dir_of(&self, model: &ModelRef) -> PathBuf {
        path_in(&self.config.models.folder, model)
    }

    /// `None` for the worker's own sample model.
    fn read(&self, dir: &Path, job: &'static str) -> Option<(ModelRef, Model)> {
        let models = self.models.borrow();
        let (name, model) = models.iter().find(|(name, _)| self.dir_of(name) == dir)?;
        self.reads.borrow_mut().push((name.clone(), job));
        Some((name.clone(), model.clone()))
    }

    async fn occupy(&self, card: CardIndex, span: SignedDuration) -> Result<(), RunError> {
        let card = &self.cards[card.0];
        assert!(!card.is_taken.replace(true), "a card has two jobs");
        let _taken = Taken(card);
        self.timers.sleep(span).await;
        card.busy.set(card.busy.get() + span);
        match card.is_broken.get() || (card.is_filled.get() && span > MOMENT) {
            true => Err(RunError::Aborted(Abort::Device)),
            false => Ok(()),
        }
    }

    async fn fetch(&self, name: ModelRef) -> Result<Fetched, FetchError> {
        let dir = self.dir_of(&name);
        if !dir.exists() {
            let flaw = self.models.borrow()[&name].flaw;
            let hangs = flaw == Some(Flaw::DownloadHangs);
            self.timers
                .sleep(if hangs { TIME_LIMIT } else { DOWNLOAD })
                .await;
            if self.is_link_down.get() || flaw == Some(Flaw::CannotBeStored) {
                return Err(io::Error::other("the host has failed").into());
            } else if hangs {
                return Err(FetchError::TimedOut);
            }
            folder::write_readable(&dir.join("weights"), b"sound")?;
        }
        let listing = self.package.0.clone();
        Ok(Fetched { dir, listing })
    }

    async fn inspect(&self, dir: PathBuf) -> Result<Inspection, RunError> {
        let mut inspection = self.package.1.clone();
        let Some((name, model)) = self.read(&dir, "inspect") else {
            return Ok(inspection);
        };
        if model.flaw == Some(Flaw::InspectionHangs) {
            self.timers.sleep(INSPECTION_LIMIT).await;
            return Err(RunError::Ended(Ending::TimedOut));
        }
        self.timers.sleep(INSPECTION).await;
        let facts = inspection.model.as_mut().unwrap();
        facts.file_sha256 = [("model.safetensors".into(), hex::encode(hash_of(&name).0))].into();
        let manifest = inspection.manifest.as_mut().unwrap();
        manifest.hotkey = Hotkey::from_account(&[model.uid; 32]).as_str().into();
        manifest.base_model = model.base.to_string();
        Ok(inspection)
    }

    async fn fingerprint(&self, card: CardIndex, dir: PathBuf) -> Result<Fingerprint, RunError> {
        let (name, model) = self.read(&dir, "fingerprint").unwrap();
        if model.flaw == Some(Flaw::FingerprintHangs) {
            self.occupy(card, TIME_LIMIT).await?;
            return Err(RunError::Ended(Ending::TimedOut));
        }
        self.occupy(card, FINGERPRINT).await?;
        let hash = hash_of(&name);
        let rng = &mut StdRng::from_seed(hash.0);
        let mut part = || {
            let size = (PART_VALUES as f32).sqrt().recip();
            let value = |_| if rng.random() { size } else { -size };
            Part::try_from((0..PART_VALUES).map(value).collect::<Vec<_>>()).unwrap()
        };
        Ok(Fingerprint {
            hashes: Hashes {
                named: hash,
                unnamed: hash,
                backbone: hash,
            },
            has_usual_tokenizer: true,
            has_early_rope_switch: false,
            embedding: part(),
            layers: vec![[part(), part()]],
            head: part(),
            answers: vec![None; PROBE_QUESTIONS],
        })
    }

    async fn answer(
        &self,
        card: CardIndex,
        dir: PathBuf,
        questions: Questions,
    ) -> Result<Answered, RunError> {
        let found = self.read(&dir, "answer");
        match found.as_ref().map(|(_, model)| model.flaw) {
            None => self.occupy(card, MOMENT).await?,
            Some(Some(Flaw::RunHangs)) => {
                self.occupy(card, TIME_LIMIT).await?;
                return Err(RunError::Ended(Ending::TimedOut));
            }
            Some(Some(Flaw::Crashes)) => {
                self.occupy(card, MOMENT).await?;
                return Err(RunError::Ended(Ending::Exited(139)));
            }
            Some(_) => self.occupy(card, ANSWER).await?,
        }
        self.learn_keys();
        let keys = self.keys.borrow();
        let answer = |prompt: Prompt| {
            let right = keys.get(&prompt.user).copied().flatten().unwrap_or(0);
            let skill = found.as_ref().map_or(1.0, |(_, model)| model.skill);
            let chosen = (right + usize::from(chance(&prompt.user) >= skill)) % prompt.options;
            let chosen = if self.cards[card.0].computes_wrongly.get() {
                1
            } else {
                chosen
            };
            let rest = 0.1 / (prompt.options - 1) as f64;
            let probability = |option| if option == chosen { 0.9 } else { rest };
            Ok((0..prompt.options).map(probability).collect())
        };
        let prompts = serde_json::Deserializer::from_slice(questions.input()).into_iter();
        Ok(Answered {
            node: None,
            card: None,
            answers: prompts.map(Result::unwrap).map(answer).collect(),
            summary: Summary {
                device: DeviceKind::Cuda,
                dtype: Dtype::Bf16,
                prompt_tokens: 0,
                computed_tokens: 0,
            },
        })
    }

    /// Reads the draws that are new from the store, as no real sandbox could.
    fn learn_keys(&self) {
        let config = &self.config;
        let store = &Store::open_read_only(&config.store_path()).unwrap();
        let secret = paths::read_secret(config).unwrap();
        for number in (self.last_known_draw.get() + 1..).map(DrawNumber) {
            let Some(record) = store.draw(number).unwrap() else {
                return;
            };
            let rebuilt =
                Pools { config, store }.rebuild(&secret, number, &record, config.rules_now());
            for item in rebuilt.unwrap().unwrap().draw.items() {
                let prompts = item
                    .prompts()
                    .into_iter()
                    .map(|prompt| prompt.unwrap().user);
                let keys = item.questions.iter().map(|question| question.expected());
                self.keys.borrow_mut().extend(prompts.zip(keys));
            }
            self.last_known_draw.set(number.0);
        }
    }
}

impl Executor for Fake {
    fn setup(&self) -> Setup {
        Setup {
            kind: SandboxKind::Process,
            image: None,
            identity: "fake".into(),
        }
    }

    fn sleep(&self, span: Duration) -> Pending<'_, ()> {
        self.0.timers.sleep(span.try_into().unwrap()).boxed_local()
    }

    fn tidy(&self) -> Pending<'_, Result<(), RunError>> {
        async { Ok(()) }.boxed_local()
    }

    fn fetch(
        &self,
        model: ModelRef,
        _: Role,
        _: SharedPins,
    ) -> Pending<'_, Result<Fetched, FetchError>> {
        self.0.fetch(model).boxed_local()
    }

    fn is_closed(&self, _: ModelRef) -> Pending<'_, bool> {
        async { false }.boxed_local()
    }

    fn inspect(&self, dir: PathBuf) -> Pending<'_, Result<Inspection, RunError>> {
        self.0.inspect(dir).boxed_local()
    }

    fn describe(&self, card: CardIndex) -> Pending<'_, Result<Option<Card>, RunError>> {
        async move {
            let described = self.0.occupy(card, MOMENT).await;
            described.map_err(|error| RunError::NoCard(error.into()))?;
            Ok(Some(Card {
                uuid: format!("GPU-{}", card.0),
                name: self.0.cards[card.0].kind.into(),
                capability: "12.0".into(),
                memory_mib: 96 << 10,
                driver: None,
                cuda: "13.0".into(),
                cublas: "13.1.0".into(),
            }))
        }
        .boxed_local()
    }

    fn fingerprint(
        &self,
        card: CardIndex,
        dir: PathBuf,
        _: ProbeKey,
    ) -> Pending<'_, Result<Fingerprint, RunError>> {
        self.0.fingerprint(card, dir).boxed_local()
    }

    fn answer(
        &self,
        card: CardIndex,
        dir: PathBuf,
        questions: Questions,
    ) -> Pending<'_, Result<Answered, RunError>> {
        self.0.answer(card, dir, questions).boxed_local()
    }
}
