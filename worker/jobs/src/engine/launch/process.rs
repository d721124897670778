//! An engine as a plain process group, paused by signal.

use std::collections::HashMap;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Stdio;

use futures_util::stream;
use futures_util::stream::StreamExt;
use rustix::process::{Pid, Signal, kill_process_group, set_parent_process_death_signal};
use tokio::process::Command;
use tokio_util::io::ReaderStream;
use tracing::Instrument;

use super::contract::Launch;
use super::watchers::Watch;
use crate::engine::error::EngineError;

pub struct Running {
    group: Pid,
}

pub fn start(
    commands: &HashMap<String, Vec<String>>,
    launch: &Launch,
    run: &Path,
    watch: Watch,
) -> Result<Running, EngineError> {
    let command = commands
        .get(launch.image)
        .and_then(|command| command.split_first());
    let unmapped =
        || EngineError::NotStarted(format!("the map has no command for {}", launch.image));
    let (program, arguments) = command.ok_or_else(unmapped)?;
    let mut command = Command::new(program);
    command
        .args(arguments)
        .envs(launch.environment(run, launch.snapshot, launch.pins));
    command.envs(launch.gpu.map(|gpu| ("CUDA_VISIBLE_DEVICES", &gpu.uuid)));
    command
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .process_group(0);
    // SAFETY: the closure makes one async-signal-safe system call and allocates nothing.
    unsafe { command.pre_exec(|| Ok(set_parent_process_death_signal(Some(Signal::KILL))?)) };
    let mut child = command
        .spawn()
        .map_err(|error| EngineError::NotStarted(format!("{program}: {error}")))?;
    let group = child
        .id()
        .and_then(|id| Pid::from_raw(id.try_into().ok()?))
        .ok_or(EngineError::Exited(0))?;

    let stdout = stream::iter(child.stdout.take()).flat_map(ReaderStream::new);
    let stderr = stream::iter(child.stderr.take()).flat_map(ReaderStream::new);
    watch.watchers.spawn(
        watch
            .log
            .clone()
            .record(stream::select(stdout, stderr))
            .in_current_span(),
    );
    watch
        .watchers
        .spawn(watch.failures.clone().note(async move {
            match child.wait().await {
                Ok(status) => EngineError::Exited(
                    status
                        .code()
                        .unwrap_or(128 + status.signal().unwrap_or(0))
                        .into(),
                ),
                Err(error) => EngineError::host("cannot watch a process", error),
            }
        }));
    Ok(Running { group })
}

impl Running {
    pub fn set_paused(&self, paused: bool) -> Result<(), EngineError> {
        let sent = kill_process_group(self.group, if paused { Signal::STOP } else { Signal::CONT });
        sent.map_err(|error| EngineError::host("cannot pause or resume a process", error))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // It fails only if the whole group has gone already.
        kill_process_group(self.group, Signal::KILL).ok();
    }
}
