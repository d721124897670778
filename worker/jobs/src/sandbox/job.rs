//! One run of the runner: what goes in, and how it ends.

use std::ops::ControlFlow;
use std::path::Path;
use std::time::Duration;

/// One run of the runner.
pub struct Job<'a> {
    /// The runner's subcommand and its flags, less `--model`.
    pub args: &'a [&'a str],
    /// The only folder that the run can read.
    pub model: Option<&'a Path>,
    pub input: &'a [u8],
    /// Whether the input may be sealed. If so, stderr is never read.
    pub private: bool,
    /// Whether it computes on the sandbox's device. No other run is given the GPU.
    pub computes: bool,
    pub max_line_bytes: usize,
    pub max_lines: usize,
    /// If it is shorter than the sandbox's. A wait for the sandbox does not count.
    pub timeout: Option<Duration>,
}

impl<'a> Job<'a> {
    /// It has no model, no input and no card, and writes one line.
    pub fn for_one_line(args: &'a [&'a str], max_line_bytes: usize) -> Self {
        Self {
            args,
            model: None,
            input: &[],
            private: false,
            computes: false,
            max_line_bytes,
            max_lines: 1,
            timeout: None,
        }
    }
}

/// Takes each line of stdout. `Break` refuses the line and ends the run.
pub type OnLine<'a> = &'a mut dyn FnMut(&[u8]) -> ControlFlow<()>;

/// For a job that writes one line of text.
pub fn keep_line_in(text: &mut String) -> impl FnMut(&[u8]) -> ControlFlow<()> {
    |line| {
        *text = String::from_utf8_lossy(line).into();
        ControlFlow::Continue(())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Ending {
    /// A death by signal reads 128 plus the signal.
    #[error("the runner exited with code {0}")]
    Exited(i64),
    #[error("the runner ran out of memory")]
    OutOfMemory,
    #[error("the runner ran out of time")]
    TimedOut,
    #[error("the runner wrote something that is not allowed out")]
    OutputRefused,
}

#[derive(Debug)]
pub struct Finished {
    pub ending: Ending,
    /// The start of stderr; empty for a private job.
    pub stderr: String,
}
