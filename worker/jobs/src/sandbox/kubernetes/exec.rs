//! Runs the runner in a pod that waits. Unlike a main process's output, that of `exec` is in no log.

use std::io;
use std::path::Path;
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Status;
use kube::Api;
use kube::api::AttachParams;
use reax_protocol::device::{Card, MAX_REPORT_BYTES, Report};
use reax_protocol::folder;
use tokio_util::io::ReaderStream;

use super::cluster::in_time;
use super::spec::RUNNER;
use crate::sandbox::cluster_error::ClusterError;
use crate::sandbox::error::SandboxError;
use crate::sandbox::job::{Ending, Finished, Job, OnLine, keep_line_in};
use crate::sandbox::limits::{MAX_OPEN_FILES, MODEL_MOUNT};
use crate::sandbox::output::{Chunk, exchange};

const BUFFER_BYTES: usize = 64 << 10;
/// For a question to the pod that involves no model.
const QUESTION_LIMIT: Duration = Duration::from_secs(120);
const HEARTBEAT: Duration = Duration::from_secs(15);
const MAX_MISSED_BEATS: u32 = 3;

pub struct Shell {
    pub pods: Api<Pod>,
    pub pod: String,
}

impl Shell {
    /// The runner takes the network away from itself, since a NetworkPolicy binds only in some clusters.
    pub async fn run(
        &self,
        job: &Job<'_>,
        timeout: Duration,
        on_line: OnLine<'_>,
    ) -> Result<Finished, SandboxError> {
        let open_files = format!("--open-files={MAX_OPEN_FILES}");
        let mut command = vec![RUNNER, "pod", "run", &open_files, RUNNER];
        command.extend(job.args);
        command.push("--confine");
        command.extend(job.model.iter().flat_map(|_| ["--model", MODEL_MOUNT]));
        self.exec(command, job, timeout, on_line).await
    }

    pub async fn card(&self) -> Result<Card, SandboxError> {
        let args = [RUNNER, "device", "--device", "cuda", "--confine"];
        let (Finished { ending, stderr }, line) = self.ask(&args).await?;
        let report = serde_json::from_str::<Report>(&line).ok();
        let card = report.and_then(|report| report.card);
        Ok(card.ok_or(ClusterError::NoCard(format!("{ending}: {stderr}")))?)
    }

    /// A node that lacks the volume mounts an empty folder, and the model would be refused for that.
    pub async fn require_files_of(&self, model: &Path) -> Result<(), SandboxError> {
        let own = folder::summary(model)?;
        let (finished, line) = self.ask(&[RUNNER, "pod", "files", MODEL_MOUNT]).await?;
        if line == own {
            return Ok(());
        }
        let seen = line + &finished.stderr;
        Err(ClusterError::OtherFiles { seen, own }.into())
    }

    /// An answer also proves that the pod has outlived the run, so that nothing from outside has ended that.
    pub async fn has_run_out_of_memory(&self) -> Result<bool, SandboxError> {
        let (Finished { ending, stderr }, line) = self.ask(&[RUNNER, "pod", "oom-kills"]).await?;
        match line.parse::<u64>() {
            Ok(kills) => Ok(kills > 0),
            Err(_) => Err(ClusterError::Exec(format!("{ending}: {stderr}")).into()),
        }
    }

    /// A stream to a lost node can stay open and silent, while the pod's status stays as it was.
    pub async fn until_silent(&self) -> ClusterError {
        let mut missed = 0;
        while missed < MAX_MISSED_BEATS {
            tokio::time::sleep(HEARTBEAT).await;
            let answer = tokio::time::timeout(2 * HEARTBEAT, self.has_run_out_of_memory()).await;
            missed = if matches!(answer, Ok(Ok(_))) {
                0
            } else {
                missed + 1
            };
        }
        ClusterError::Lost("it no longer answers".into())
    }

    async fn ask(&self, command: &[&str]) -> Result<(Finished, String), SandboxError> {
        let job = Job::for_one_line(&[], MAX_REPORT_BYTES);
        let mut answer = String::new();
        let finished = self
            .exec(
                command.into(),
                &job,
                QUESTION_LIMIT,
                &mut keep_line_in(&mut answer),
            )
            .await?;
        Ok((finished, answer))
    }

    async fn exec(
        &self,
        command: Vec<&str>,
        job: &Job<'_>,
        timeout: Duration,
        on_line: OnLine<'_>,
    ) -> Result<Finished, SandboxError> {
        let streams = AttachParams::default()
            .stdin(!job.input.is_empty())
            .stderr(!job.private)
            .max_stdin_buf_size(BUFFER_BYTES)
            .max_stdout_buf_size(BUFFER_BYTES);
        let mut process = in_time(self.pods.exec(&self.pod, command, &streams)).await?;
        let (Some(stdout), Some(status)) = (process.stdout(), process.take_status()) else {
            return Err(io::Error::other("the exec has no streams").into());
        };
        let stderr = stream::iter(process.stderr()).flat_map(ReaderStream::new);
        let output = stream::select(
            ReaderStream::new(stdout).map_ok(Chunk::Stdout),
            stderr.map_ok(Chunk::Stderr),
        );
        let exit = async { Ok(ending_of(status.await)?) };
        match process.stdin() {
            Some(stdin) => exchange(job, timeout, stdin, output, exit, on_line).await,
            None => exchange(job, timeout, tokio::io::sink(), output, exit, on_line).await,
        }
    }
}

/// A stream that was cut ends with no status. One that could not start has a status with no exit code.
fn ending_of(status: Option<Status>) -> Result<Ending, ClusterError> {
    let status = status.ok_or(ClusterError::Exec("it was cut".into()))?;
    if status.status.as_deref() == Some("Success") {
        return Ok(Ending::Exited(0));
    }
    let causes = status.details.and_then(|details| details.causes);
    let mut causes = causes.into_iter().flatten();
    let exit = causes.find(|cause| cause.reason.as_deref() == Some("ExitCode"));
    let code = exit.and_then(|cause| cause.message?.parse().ok());
    let code = code.ok_or(ClusterError::Exec(status.message.unwrap_or_default()))?;
    Ok(Ending::Exited(code))
}
