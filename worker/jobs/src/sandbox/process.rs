//! The process sandbox: the runner as a child with a clean environment and resource limits.
//!
//! The runner applies Landlock and seccomp to itself before it reads anything, because a filter
//! that denies `exec` cannot be installed before the `exec` that starts it.

use std::ffi::OsString;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::Stdio;

use futures_util::{StreamExt, TryStreamExt, stream};
use rustix::process::{
    Resource, Rlimit, Signal, getrlimit, set_parent_process_death_signal, setrlimit,
};
use tokio::process::Command;
use tokio_util::io::ReaderStream;

use super::card::{CardChoice, VISIBLE_CARDS};
use super::error::SandboxError;
use super::job::{Ending, Finished, Job, OnLine};
use super::limits::{MAX_OPEN_FILES, STOP_LIMIT};
use super::output::{Chunk, exchange};
use super::settings::SandboxSettings;

const CARD_ORDER: &str = "CUDA_DEVICE_ORDER";
const LIBRARY_PATH: &str = "LD_LIBRARY_PATH";

pub struct ProcessSandbox {
    pub settings: SandboxSettings,
    pub card: CardChoice,
    runner: PathBuf,
    confine_flag: &'static str,
}

impl ProcessSandbox {
    pub fn new(settings: &SandboxSettings) -> Result<Self, SandboxError> {
        Ok(Self {
            settings: settings.clone(),
            card: CardChoice::new(&settings.gpu),
            runner: settings.runner_path()?,
            confine_flag: "--confine",
        })
    }

    /// Lets the runner start on a kernel without Landlock. Only for runs with nothing to hide.
    pub fn allow_partial_confinement(&mut self) {
        self.confine_flag = "--confine=best-effort";
    }

    pub async fn run(&self, job: &Job<'_>, on_line: OnLine<'_>) -> Result<Finished, SandboxError> {
        let mut child = self.command(job)?.spawn()?;
        let (Some(stdin), Some(stdout)) = (child.stdin.take(), child.stdout.take()) else {
            return Err(io::Error::other("the runner has no pipes").into());
        };
        let stderr = stream::iter(child.stderr.take()).flat_map(ReaderStream::new);
        let output = stream::select(
            ReaderStream::new(stdout).map_ok(Chunk::Stdout),
            stderr.map_ok(Chunk::Stderr),
        );
        let exit = async {
            let status = child.wait().await?;
            let code = status
                .code()
                .unwrap_or_else(|| 128 + status.signal().unwrap_or(0));
            Ok(Ending::Exited(code.into()))
        };
        let finished = exchange(
            job,
            self.settings.timeout_of(job),
            stdin,
            output,
            exit,
            on_line,
        )
        .await;
        if child.try_wait()?.is_none() {
            let stuck = |_| io::Error::other("the runner does not stop");
            tokio::time::timeout(STOP_LIMIT, child.kill())
                .await
                .map_err(stuck)??;
        }
        finished
    }

    fn command(&self, job: &Job<'_>) -> Result<Command, SandboxError> {
        let mut command = Command::new(&self.runner);
        command.args(job.args).arg(self.confine_flag);
        if let Some(model) = job.model {
            command.arg("--model").arg(model.canonicalize()?);
        }
        command.env_clear().current_dir("/").kill_on_drop(true);
        let on_gpu = self.settings.uses_gpu(job);
        if on_gpu {
            command.env(VISIBLE_CARDS, self.card.name()?);
            // In this order an index means the same card as it does to `nvidia-smi` and to Docker.
            command.env(
                CARD_ORDER,
                std::env::var_os(CARD_ORDER).unwrap_or("PCI_BUS_ID".into()),
            );
            command.envs(library_path().map(|folders| (LIBRARY_PATH, folders)));
        }
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        command.stderr(if job.private {
            Stdio::null()
        } else {
            Stdio::piped()
        });
        // Ctrl-C then reaches only the worker, which does not take the runner's death for a fault.
        command.process_group(0);

        // The data limit leaves out read-only file mappings, as a container's limit in effect does.
        let limits = [
            (
                Resource::Data,
                Some(self.settings.memory_bytes().unsigned_abs()),
            ),
            (Resource::Nofile, Some(MAX_OPEN_FILES.into())),
            // A GPU driver may size files in memory. Landlock bars all others.
            (Resource::Fsize, (!on_gpu).then_some(0)),
            (Resource::Core, Some(0)),
        ];
        let limit_child = move || {
            for (resource, wanted) in limits {
                let lowest = getrlimit(resource).maximum.into_iter().chain(wanted).min();
                setrlimit(
                    resource,
                    Rlimit {
                        current: lowest,
                        maximum: lowest,
                    },
                )?;
            }
            Ok(set_parent_process_death_signal(Some(Signal::KILL))?)
        };
        // SAFETY: the closure makes only async-signal-safe system calls and allocates nothing.
        unsafe { command.pre_exec(limit_child) };
        Ok(command)
    }
}

/// Ours, with each folder made absolute, since the runner starts in `/`.
fn library_path() -> Option<OsString> {
    let folders = std::env::var_os(LIBRARY_PATH)?;
    let folders = std::env::split_paths(&folders).flat_map(std::path::absolute);
    std::env::join_paths(folders).ok()
}
