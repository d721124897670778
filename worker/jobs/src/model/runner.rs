//! The worker's side of the protocol: asking the runner to inspect, answer, tokenize, fingerprint
//! or probe, and for its card.

use std::net::{Ipv4Addr, SocketAddr};
use std::ops::ControlFlow;
use std::path::Path;
use std::time::Duration;

use reax_common::text::sanitize;
use reax_protocol::answer::{Abort, DeviceKind, MAX_REPLY_LINE_BYTES, QuestionFailure};
use reax_protocol::device::{Card, MAX_REPORT_BYTES, Report};
use reax_protocol::fingerprint::{self, Fingerprint};
use reax_protocol::inspect::{Inspection, MAX_INSPECTION_BYTES};
use reax_protocol::probe::{Attempt, Outcome};
use reax_protocol::tokenize;

use reax_rules::model::ProbeKey;
use serde::de::DeserializeOwned;

use super::error::RunError;
use super::questions::{Answered, Questions, json_lines};
use super::replies::Replies;
use super::samples;
use crate::sandbox::{Ending, Finished, Job, Sandbox};

const MAX_PROBE_LINE_BYTES: usize = 64 << 10;

/// The card that runs get, with its driver and cuBLAS as they are now; `None` on the CPU.
pub async fn card(sandbox: &Sandbox) -> Result<Option<Card>, RunError> {
    if sandbox.settings().device == DeviceKind::Cpu {
        return Ok(None);
    }
    if let Some(card) = sandbox.checked_card() {
        return Ok(Some(card));
    }
    let args = ["device", "--device", DeviceKind::Cuda.as_str()];
    let job = Job {
        computes: true,
        ..Job::for_one_line(&args, MAX_REPORT_BYTES)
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
    match sandbox.pin(&card) {
        Ok(()) => Ok(Some(card)),
        Err(pinned) => Err(RunError::OtherCard {
            given: card.uuid,
            pinned,
        }),
    }
}

/// So that no model is given its card by an index.
async fn pin_card(sandbox: &Sandbox) -> Result<(), RunError> {
    if sandbox.is_pinned() {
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

#[tracing::instrument(skip_all)]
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
    let threads = threads(sandbox);
    let mut args = vec!["answer", "--device", device, "--threads", &threads];
    if sandbox.settings().paired_products {
        args.push("--paired-products");
    }
    let job = Job {
        args: &args,
        model: Some(model),
        input: &questions.input,
        private: !questions.is_public,
        computes: true,
        max_line_bytes: MAX_REPLY_LINE_BYTES,
        max_lines: 2 * questions.asked() + 2,
        timeout: None,
    };
    let mut replies = Replies::to(questions);
    let mut on_line = |line: &[u8]| flow(replies.accept(line, &mut on_progress));
    let Finished { ending, stderr } = sandbox.run(&job, &mut on_line).await?;
    let answered = replies
        .finish(ending)
        .map_err(|error| error.saying(stderr))?;
    Ok(Answered {
        node: sandbox.settings().node().map(Into::into),
        card: sandbox.given_card(),
        ..answered
    })
}

fn threads(sandbox: &Sandbox) -> String {
    let settings = sandbox.settings();
    let cores = match settings.node() {
        Some(_) => usize::MAX,
        None => std::thread::available_parallelism().map_or(1, usize::from),
    };
    cores.min(settings.cpus.get() as usize).to_string()
}

#[tracing::instrument(skip_all)]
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
        timeout: None,
    };
    let mut reply: Option<fingerprint::Reply> = None;
    let mut on_line = |line: &[u8]| {
        flow(
            serde_json::from_slice(line)
                .ok()
                .map(|parsed| reply = Some(parsed)),
        )
    };
    match (sandbox.run(&job, &mut on_line).await?.ending, reply) {
        (Ending::Exited(0), Some(Ok(taken))) if taken.is_well_formed() => Ok(taken),
        (_, Some(Err(code))) => Err(with_cause(sandbox, model, RunError::Aborted(code)).await),
        (ending, _) => Err(RunError::Ended(ending)),
    }
}

pub async fn inspect(sandbox: &Sandbox, model: &Path) -> Result<Inspection, RunError> {
    inspection(sandbox, model, &["inspect"], None).await
}

/// Leaves out the hashes, which take a read of all weights and which only a stored result needs.
pub async fn inspect_unhashed(sandbox: &Sandbox, model: &Path) -> Result<Inspection, RunError> {
    inspection(sandbox, model, &["inspect", "--no-hashes"], None).await
}

/// Judges only the files that the model uses, and leaves out their hashes.
pub async fn inspect_model_only(sandbox: &Sandbox, model: &Path) -> Result<Inspection, RunError> {
    inspection(
        sandbox,
        model,
        &["inspect", "--no-hashes", "--model-only"],
        None,
    )
    .await
}

/// Also identifies the licence files, which only admission needs.
pub async fn inspect_entry(
    sandbox: &Sandbox,
    model: &Path,
    timeout: Option<Duration>,
) -> Result<Inspection, RunError> {
    inspection(sandbox, model, &["inspect", "--licences"], timeout).await
}

#[tracing::instrument(name = "inspect", skip_all)]
async fn inspection(
    sandbox: &Sandbox,
    model: &Path,
    args: &[&str],
    timeout: Option<Duration>,
) -> Result<Inspection, RunError> {
    let job = Job {
        model: Some(model),
        timeout,
        ..Job::for_one_line(args, MAX_INSPECTION_BYTES)
    };
    public_run(sandbox, &job)
        .await?
        .pop()
        .ok_or(RunError::Ended(Ending::OutputRefused))
}

/// One reply for each question. Only for a miner's own items, since a failure may quote one.
pub async fn tokenize(
    sandbox: &Sandbox,
    model: &Path,
    questions: &Questions,
) -> Result<Vec<tokenize::Reply>, RunError> {
    let job = Job {
        args: &["tokenize"],
        model: Some(model),
        input: &questions.input,
        private: false,
        computes: false,
        max_line_bytes: tokenize::MAX_REPLY_BYTES,
        max_lines: questions.asked(),
        timeout: None,
    };
    let mut replies = public_run(sandbox, &job).await?.into_iter();
    let reply = |options: &Option<usize>| {
        let reply = options.and_then(|_| replies.next());
        reply.unwrap_or(Err(QuestionFailure::OptionCount))
    };
    Ok(questions.options.iter().map(reply).collect())
}

/// Has a model that is known to be sound answer a public question.
pub async fn control(sandbox: &Sandbox, model: &Path) -> Result<(), RunError> {
    inspect(sandbox, model).await?;
    answer_public_question(sandbox, model).await
}

pub async fn answer_public_question(sandbox: &Sandbox, model: &Path) -> Result<(), RunError> {
    answer(sandbox, model, &samples::one_question(), |_| {})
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
        timeout: None,
    };
    public_run(sandbox, &job).await
}

/// Whether the runner starts in this sandbox and then cannot read `file`, which must exist.
pub async fn hides(sandbox: &Sandbox, file: &Path) -> Result<bool, RunError> {
    let outcomes = probe(sandbox, None, &[Attempt::Read(file.into())]).await?;
    Ok(outcomes.iter().all(Result::is_err))
}

/// What a runner in a pod can do that it must not, if anything. A pod has a network, so a failure to connect
/// proves nothing: the kernel must refuse to make the socket. Each address is the pod's own.
pub async fn breach_in_pod(sandbox: &Sandbox) -> Result<Option<&'static str>, RunError> {
    let own = SocketAddr::from((Ipv4Addr::LOCALHOST, 9));
    let (names, attempts): (Vec<_>, Vec<_>) = [
        ("open a TCP socket", Attempt::ConnectTcp(own)),
        ("open a UDP socket", Attempt::SendUdp(own)),
        ("open a Unix socket", Attempt::ConnectUnix("/absent".into())),
        ("start a program", Attempt::Exec("/reax-runner".into())),
        (
            "write its pod's status",
            Attempt::Write("/dev/termination-log".into()),
        ),
        ("write its pod's log", Attempt::Write("/proc/1/fd/1".into())),
        ("read outside its model", Attempt::Read("/etc/hosts".into())),
    ]
    .into_iter()
    .unzip();
    let is_denied = |outcome: &Outcome| {
        let codes = [libc::EPERM, libc::EACCES].map(|code| format!("(os error {code})"));
        (outcome.as_ref()).is_err_and(|error| codes.iter().any(|code| error.ends_with(code)))
    };
    let outcomes = probe(sandbox, None, &attempts).await?;
    let mut named = names.into_iter().zip(outcomes);
    Ok(named
        .find(|(_, outcome)| !is_denied(outcome))
        .map(|(name, _)| name))
}

/// A run that is given nothing private and must write exactly `max_lines` lines.
async fn public_run<T: DeserializeOwned>(
    sandbox: &Sandbox,
    job: &Job<'_>,
) -> Result<Vec<T>, RunError> {
    let mut values = Vec::new();
    let mut on_line = |line: &[u8]| {
        flow(
            serde_json::from_slice(line)
                .ok()
                .map(|value| values.push(value)),
        )
    };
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
