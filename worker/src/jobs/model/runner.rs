//! The worker's side of the protocol: asking the runner to inspect, answer, fingerprint or probe,
//! and for its card.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::path::Path;

use reax_protocol::answer::{
    Abort, DeviceKind, MAX_REPLY_LINE_BYTES, QuestionFailure, Reply, Summary,
};
use reax_protocol::device::{Card, MAX_REPORT_BYTES, Report};
use reax_protocol::fingerprint::Fingerprint;
use reax_protocol::inspect::{Inspection, MAX_INSPECTION_BYTES, ModelFacts};
use reax_protocol::probe::{Attempt, Outcome};
use reax_protocol::prompt::probabilities;
use reax_protocol::{Prompt, fingerprint};
use sealed_pools::{Answers, Item};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::samples;
use crate::common::text::sanitize;
use crate::jobs::sandbox::{Ending, Finished, Job, Sandbox, SandboxError, SandboxKind};

const MAX_PROBE_LINE_BYTES: usize = 64 << 10;

/// None of these can hold a word of a private prompt.
#[derive(Debug, thiserror::Error)]
pub enum RunError {
    #[error(transparent)]
    Sandbox(#[from] SandboxError),
    #[error(transparent)]
    Aborted(Abort),
    #[error(transparent)]
    Ended(Ending),
    #[error("{}: {:?}", .0.ending, .0.stderr)]
    EndedSaying(Finished),
    /// The text is the stderr of a run on public prompts.
    #[error("{0}: {1:?}")]
    AbortedSaying(Abort, String),
    #[error("the GPU cannot be opened")]
    NoCard(#[source] Box<RunError>),
    #[error("the sandbox was given the card {given:?} in place of {pinned:?}")]
    OtherCard { given: String, pinned: String },
}

impl RunError {
    pub fn abort(&self) -> Option<Abort> {
        match self {
            Self::Aborted(code) | Self::AbortedSaying(code, _) => Some(*code),
            _ => None,
        }
    }

    pub fn is_device_failure(&self) -> bool {
        self.abort() == Some(Abort::Device)
    }

    /// Whether it arose without any model.
    pub fn stops_every_run(&self) -> bool {
        matches!(
            self,
            Self::Sandbox(_) | Self::NoCard(_) | Self::OtherCard { .. }
        )
    }

    fn saying(self, stderr: String) -> Self {
        match self {
            _ if stderr.is_empty() => self,
            Self::Aborted(code) => Self::AbortedSaying(code, stderr),
            Self::Ended(ending) => Self::EndedSaying(Finished { ending, stderr }),
            other => other,
        }
    }
}

/// What made a result. All of it is public.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Provenance {
    pub file_sha256: BTreeMap<String, String>,
    pub runner_version: String,
    pub sandbox: SandboxKind,
    pub image: Option<String>,
    pub device: DeviceKind,
    /// As [`card`] reported it just before the run. Results from before version 0.2.0 have none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub card: Option<Card>,
    pub dtype: reax_protocol::answer::Dtype,
    pub pool_version: String,
}

/// One digest of all the files that decide a model's answers.
pub fn digest(model: &ModelFacts) -> String {
    digest_of(&model.file_sha256)
}

pub fn digest_of(file_sha256: &BTreeMap<String, String>) -> String {
    let lines = file_sha256
        .iter()
        .map(|(path, hash)| format!("{hash} {path:?}\n"));
    hex::encode(Sha256::digest(lines.collect::<String>()))
}

/// The questions of some items, in order, and the input that asks the ones that can be asked.
pub struct Questions {
    /// Each question's option count; `None` where it has too few or too many to be asked.
    options: Vec<Option<usize>>,
    input: Vec<u8>,
    is_public: bool,
}

impl Questions {
    pub fn of(items: &[Item]) -> Self {
        Self::new(
            items
                .iter()
                .flat_map(Item::prompts)
                .map(Result::ok)
                .collect(),
        )
    }

    pub fn new(prompts: Vec<Option<Prompt>>) -> Self {
        let options = prompts
            .iter()
            .map(|prompt| Some(prompt.as_ref()?.options))
            .collect();
        Self {
            options,
            input: json_lines(prompts.iter().flatten()),
            is_public: false,
        }
    }

    /// Questions that are no secret, so that a run on them may say why it fails.
    pub fn public(prompts: Vec<Option<Prompt>>) -> Self {
        Self {
            is_public: true,
            ..Self::new(prompts)
        }
    }

    pub fn asked(&self) -> usize {
        self.options.iter().flatten().count()
    }

    pub fn sha256(&self) -> String {
        hex::encode(Sha256::digest(&self.input))
    }
}

pub type Answer = Result<Vec<f64>, QuestionFailure>;

pub struct Answered {
    /// One for each question.
    pub answers: Vec<Answer>,
    pub summary: Summary,
}

impl Answered {
    pub fn into_answers(self) -> Answers {
        self.answers.into_iter().map(Result::ok).collect()
    }
}

/// The largest difference of any one probability; 1 where only one side has an answer.
pub fn largest_difference(first: &Answers, second: &Answers) -> f64 {
    let of_question = |pair: (&Option<Vec<f64>>, &Option<Vec<f64>>)| match pair {
        (Some(a), Some(b)) => a
            .iter()
            .zip(b)
            .map(|(a, b)| (a - b).abs())
            .fold(0.0, f64::max),
        (a, b) => f64::from(a.is_some() != b.is_some()),
    };
    first
        .iter()
        .zip(second)
        .map(of_question)
        .fold(0.0, f64::max)
}

fn json_lines<'a, T: Serialize + 'a>(values: impl IntoIterator<Item = &'a T>) -> Vec<u8> {
    let lines = values
        .into_iter()
        .map(|value| format!("{}\n", serde_json::json!(value)));
    lines.collect::<String>().into_bytes()
}

/// The card that runs get, with its driver and cuBLAS as they are now; `None` on the CPU.
pub async fn card(sandbox: &Sandbox) -> Result<Option<Card>, RunError> {
    if sandbox.settings().device == DeviceKind::Cpu {
        return Ok(None);
    }
    let job = Job {
        args: &["device", "--device", DeviceKind::Cuda.as_str()],
        model: None,
        input: &[],
        private: false,
        computes: true,
        max_line_bytes: MAX_REPORT_BYTES,
        max_lines: 1,
    };
    let card = public_run::<Report>(sandbox, &job)
        .await
        .and_then(|mut reports| {
            reports
                .pop()
                .and_then(|report| report.card)
                .ok_or(RunError::Ended(Ending::OutputRefused))
        });
    let card = card.map_err(|error| RunError::NoCard(error.into()))?;
    match sandbox.card_choice().pin(&card.uuid) {
        pinned if pinned == card.uuid => Ok(Some(card)),
        pinned => Err(RunError::OtherCard {
            given: card.uuid,
            pinned: pinned.into(),
        }),
    }
}

/// So that no model is given its card by an index.
async fn pin_card(sandbox: &Sandbox) -> Result<(), RunError> {
    if sandbox.card_choice().is_pinned() {
        Ok(())
    } else {
        card(sandbox).await.map(drop)
    }
}

/// For people. Takes what [`card`] gives.
pub fn describe_device(card: Option<&Card>) -> String {
    let Some(Card {
        uuid,
        name,
        driver,
        cuda,
        cublas,
        ..
    }) = card
    else {
        return "the CPU".into();
    };
    let driver = driver.clone().unwrap_or_else(|| format!("for CUDA {cuda}"));
    sanitize(&format!(
        "{name} ({uuid}, driver {driver}, cuBLAS {cublas})"
    ))
}

pub async fn answer(
    sandbox: &Sandbox,
    model: &Path,
    questions: &Questions,
    on_progress: impl FnMut(usize),
) -> Result<Answered, RunError> {
    pin_card(sandbox).await?;
    match answer_once(sandbox, model, questions, on_progress).await {
        Err(error) if !questions.is_public => Err(with_cause(sandbox, model, error).await),
        answered => answered,
    }
}

/// A private run cannot say why it failed on a GPU. So the same model is asked public questions,
/// and if it fails alike, that run's error takes the place of `error`.
async fn with_cause(sandbox: &Sandbox, model: &Path, error: RunError) -> RunError {
    let is_on_gpu = sandbox.settings().device == DeviceKind::Cuda;
    if !(is_on_gpu && matches!(error.abort(), Some(Abort::Device | Abort::Compute))) {
        return error;
    }
    match answer_once(sandbox, model, &samples::questions(), |_| {}).await {
        Err(public) if public.abort() == error.abort() => public,
        _ => error,
    }
}

async fn answer_once(
    sandbox: &Sandbox,
    model: &Path,
    questions: &Questions,
    mut on_progress: impl FnMut(usize),
) -> Result<Answered, RunError> {
    let device = sandbox.settings().device.as_str();
    let job = Job {
        args: &["answer", "--device", device, "--threads", &threads(sandbox)],
        model: Some(model),
        input: &questions.input,
        private: !questions.is_public,
        computes: true,
        max_line_bytes: MAX_REPLY_LINE_BYTES,
        max_lines: 2 * questions.asked() + 2,
    };
    let mut replies = Replies::to(questions);
    let mut on_line = |line: &[u8]| flow(replies.accept(line, &mut on_progress));
    let Finished { ending, stderr } = sandbox.run(&job, &mut on_line).await?;
    replies.finish(ending).map_err(|error| error.saying(stderr))
}

/// What an `answer` run has written so far.
pub struct Replies<'a> {
    questions: &'a Questions,
    /// Each prompt's option count, and its answer.
    asked: Vec<(usize, Option<Answer>)>,
    end: Option<Result<Summary, Abort>>,
}

impl<'a> Replies<'a> {
    pub fn to(questions: &'a Questions) -> Self {
        let asked = questions
            .options
            .iter()
            .flatten()
            .map(|&options| (options, None))
            .collect();
        Self {
            questions,
            asked,
            end: None,
        }
    }

    /// `None` refuses the line.
    pub fn accept(&mut self, line: &[u8], on_progress: impl FnOnce(usize)) -> Option<()> {
        let Self { asked, end, .. } = self;
        // The parser's error would quote the line, so it is dropped.
        let (index, answer) = match serde_json::from_slice(line)
            .ok()
            .filter(|_| end.is_none())?
        {
            Reply::Answer { index, logits } => {
                (asked.get(index)?.0 == logits.len()).then_some(())?;
                (
                    index,
                    probabilities(&logits).ok_or(QuestionFailure::NonFinite),
                )
            }
            Reply::Failed { index, code } => (index, Err(code)),
            Reply::Progress { prompts } => {
                on_progress(prompts.min(asked.len()));
                return Some(());
            }
            Reply::Aborted { code } => return end.replace(Err(code)).is_none().then_some(()),
            Reply::Done(summary) => return end.replace(Ok(summary)).is_none().then_some(()),
        };
        asked
            .get_mut(index)?
            .1
            .replace(answer)
            .is_none()
            .then_some(())
    }

    pub fn finish(self, ending: Ending) -> Result<Answered, RunError> {
        let Self {
            questions,
            asked,
            end,
        } = self;
        let summary = match (end, ending) {
            (Some(Ok(summary)), Ending::Exited(0)) => summary,
            (Some(Err(code)), _) => return Err(RunError::Aborted(code)),
            _ => return Err(RunError::Ended(ending)),
        };
        let mut replies = asked.into_iter().map(|(_, answer)| answer);
        let answers = questions.options.iter().map(|options| match options {
            Some(_) => replies.next().flatten(),
            None => Some(Err(QuestionFailure::OptionCount)),
        });
        let answers = answers
            .collect::<Option<_>>()
            .ok_or(RunError::Ended(Ending::OutputRefused))?;
        Ok(Answered { answers, summary })
    }
}

fn threads(sandbox: &Sandbox) -> String {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    cores
        .min(sandbox.settings().cpus.get() as usize)
        .to_string()
}

/// Picks a fingerprint's words and questions. The sandbox sees it, so it gives nothing else away.
pub struct ProbeKey([u8; 32]);

impl ProbeKey {
    pub fn of_secret(secret: &[u8; 32]) -> Self {
        Self(
            Sha256::new_with_prefix("reax-fingerprint-key")
                .chain_update(secret)
                .finalize()
                .into(),
        )
    }

    /// A key that anyone can repeat.
    pub fn from_number(number: u64) -> Self {
        Self(Sha256::digest(format!("reax-public-fingerprint-key {number}")).into())
    }

    /// Equal for fingerprints that can be compared.
    pub fn tag(&self) -> String {
        format!(
            "{}/{:.16}",
            fingerprint::METHOD,
            hex::encode(Sha256::digest(self.0))
        )
    }
}

pub async fn fingerprint(
    sandbox: &Sandbox,
    model: &Path,
    key: &ProbeKey,
) -> Result<Fingerprint, RunError> {
    let device = sandbox.settings().device.as_str();
    pin_card(sandbox).await?;
    let job = Job {
        args: &[
            "fingerprint",
            "--device",
            device,
            "--threads",
            &threads(sandbox),
        ],
        model: Some(model),
        input: &json_lines([&fingerprint::Request {
            key: key.0,
            is_whole: true,
        }]),
        private: true,
        computes: true,
        max_line_bytes: fingerprint::MAX_REPLY_BYTES,
        max_lines: 1,
    };
    let mut reply: Option<fingerprint::Reply> = None;
    let mut on_line =
        |line: &[u8]| flow(serde_json::from_slice(line).ok().map(|it| reply = Some(it)));
    match (sandbox.run(&job, &mut on_line).await?.ending, reply) {
        (Ending::Exited(0), Some(Ok(taken))) if taken.is_well_formed() => Ok(taken),
        (_, Some(Err(code))) => Err(with_cause(sandbox, model, RunError::Aborted(code)).await),
        (ending, _) => Err(RunError::Ended(ending)),
    }
}

pub async fn inspect(sandbox: &Sandbox, model: &Path) -> Result<Inspection, RunError> {
    inspection(sandbox, model, &["inspect"]).await
}

/// Leaves out the hashes, which take a read of all weights and which only a stored result needs.
pub async fn inspect_unhashed(sandbox: &Sandbox, model: &Path) -> Result<Inspection, RunError> {
    inspection(sandbox, model, &["inspect", "--no-hashes"]).await
}

/// Also identifies the licence files, which only admission needs.
pub async fn inspect_entry(sandbox: &Sandbox, model: &Path) -> Result<Inspection, RunError> {
    inspection(sandbox, model, &["inspect", "--licences"]).await
}

async fn inspection(
    sandbox: &Sandbox,
    model: &Path,
    args: &[&str],
) -> Result<Inspection, RunError> {
    let job = Job {
        args,
        model: Some(model),
        input: &[],
        private: false,
        computes: false,
        max_line_bytes: MAX_INSPECTION_BYTES,
        max_lines: 1,
    };
    public_run(sandbox, &job)
        .await?
        .pop()
        .ok_or(RunError::Ended(Ending::OutputRefused))
}

/// Has a model that is known to be sound answer a public question.
pub async fn control(sandbox: &Sandbox, model: &Path) -> Result<(), RunError> {
    inspect(sandbox, model).await?;
    answer_public_question(sandbox, model).await
}

pub async fn answer_public_question(sandbox: &Sandbox, model: &Path) -> Result<(), RunError> {
    let prompt = Prompt::new("null", "Is the host well?", ["Yes", "No"].into_iter());
    answer(
        sandbox,
        model,
        &Questions::public(vec![prompt.ok()]),
        |_| {},
    )
    .await
    .map(drop)
}

/// One outcome for each attempt.
pub async fn probe(
    sandbox: &Sandbox,
    model: Option<&Path>,
    attempts: &[Attempt],
) -> Result<Vec<Outcome>, RunError> {
    let job = Job {
        args: &["probe"],
        model,
        input: &json_lines(attempts),
        private: false,
        computes: false,
        max_line_bytes: MAX_PROBE_LINE_BYTES,
        max_lines: attempts.len(),
    };
    public_run(sandbox, &job).await
}

/// Whether the runner starts in this sandbox and then cannot read `file`, which must exist.
pub async fn hides(sandbox: &Sandbox, file: &Path) -> Result<bool, RunError> {
    let outcomes = probe(sandbox, None, &[Attempt::Read(file.into())]).await?;
    Ok(outcomes.iter().all(Result::is_err))
}

/// A run that is given nothing private and must write exactly `max_lines` lines.
async fn public_run<T: DeserializeOwned>(
    sandbox: &Sandbox,
    job: &Job<'_>,
) -> Result<Vec<T>, RunError> {
    let mut values = Vec::new();
    let mut on_line = |line: &[u8]| flow(serde_json::from_slice(line).ok().map(|v| values.push(v)));
    let finished = sandbox.run(job, &mut on_line).await?;
    if finished.ending == Ending::Exited(0) && values.len() == job.max_lines {
        Ok(values)
    } else {
        Err(RunError::Ended(finished.ending).saying(finished.stderr))
    }
}

fn flow(accepted: Option<()>) -> ControlFlow<()> {
    accepted.map_or(ControlFlow::Break(()), ControlFlow::Continue)
}
