//! The `reax-runner` command line.

use std::fmt::Display;
use std::io::{self, Write};
use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::error::ErrorKind;
use clap::{CommandFactory, Parser, Subcommand};
use reax_protocol::answer::Abort;
use reax_protocol::device::Report;
use reax_runner::bench::BenchError;
use reax_runner::confine::Strictness;
use reax_runner::error::RunError;
use reax_runner::ops::{Backend, Device, Isa, cuda};
use reax_runner::package::Package;
use reax_runner::serve::ServeError;
use reax_runner::start::{Hardware, enter_sandbox};
use reax_runner::{
    VERSION, answer, bench, fingerprint, inspect, lines, pod, probe, screen, serve, tokenize,
};

const REFUSED: u8 = 1;
const BAD_INPUT: u8 = 2;
const HOST_FAULT: u8 = 3;

/// Opens and runs REAX model packages. Speaks JSON Lines on stdin and stdout.
#[derive(Parser)]
#[command(version)]
struct Cli {
    /// Give up the network, other programs and all files but the model's, before anything else.
    #[arg(long, global = true, require_equals = true, num_args = 0..=1)]
    #[arg(value_name = "HOW", default_missing_value = "required")]
    confine: Option<Strictness>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Answer the prompts on stdin.
    Answer {
        #[arg(long, value_name = "DIR")]
        model: PathBuf,
        #[command(flatten)]
        hardware: Hardware,
    },
    /// Time a model, and a bare matrix product beside it.
    Bench {
        #[command(flatten)]
        options: bench::Options,
        #[command(flatten)]
        hardware: Hardware,
    },
    /// Open the device, and report what it is.
    Device {
        #[command(flatten)]
        hardware: Hardware,
    },
    /// Hash a model, and take its responses to the words that the key on stdin picks.
    Fingerprint {
        #[arg(long, value_name = "DIR")]
        model: PathBuf,
        #[command(flatten)]
        hardware: Hardware,
    },
    /// Report what a model folder holds, or why it is refused.
    Inspect {
        #[arg(long, value_name = "DIR")]
        model: PathBuf,
        #[command(flatten)]
        options: inspect::Options,
    },
    /// List the CUDA libraries that an image needs, besides the driver's.
    Libraries,
    /// Serve a pod of the Kubernetes sandbox.
    #[command(subcommand)]
    Pod(pod::Action),
    /// Make the attempts on stdin, to show what the sandbox allows.
    Probe {
        /// The folder that stays readable under --confine.
        #[arg(long, value_name = "DIR")]
        model: Option<PathBuf>,
    },
    /// List the files of the image layers that stdin names.
    Screen {
        /// The folder that holds the layers.
        #[arg(long, value_name = "DIR")]
        model: PathBuf,
    },
    /// Answer the engine contract's requests on a Unix socket, until SIGTERM.
    Serve {
        #[command(flatten)]
        options: serve::Options,
        #[command(flatten)]
        hardware: Hardware,
    },
    /// Write the text and the tokens that `answer` would make of the prompts on stdin.
    Tokenize {
        #[arg(long, value_name = "DIR")]
        model: PathBuf,
    },
    /// Print the version.
    Version,
}

impl Command {
    fn hardware(&self) -> Option<&Hardware> {
        match self {
            Self::Answer { hardware, .. }
            | Self::Bench { hardware, .. }
            | Self::Device { hardware }
            | Self::Fingerprint { hardware, .. }
            | Self::Serve { hardware, .. } => Some(hardware),
            _ => None,
        }
    }
}

fn main() -> ExitCode {
    let Cli { confine, command } = Cli::parse();
    if command.hardware().is_some_and(Hardware::has_unused_kernels) {
        Cli::command()
            .error(ErrorKind::ArgumentConflict, "--kernels needs --device cuda")
            .exit();
    }
    let outcome = match command {
        Command::Answer { model, hardware } => {
            let outcome = run_private(confine, &model, hardware, answer_prompts);
            let reported = outcome.or_else(|code| answer::abort(code, io::stdout()));
            return exit_code(outcome.err(), reported);
        }
        Command::Fingerprint { model, hardware } => {
            let reply = run_private(confine, &model, hardware, |package, backend| {
                fingerprint::run(&model, package, backend, io::stdin().lock()).map_err(redacted)
            });
            return exit_code(
                reply.as_ref().err().copied(),
                lines::write(&mut io::stdout(), &reply),
            );
        }
        Command::Bench { options, hardware } => run_bench(confine, &options, hardware),
        Command::Device { hardware } => run_device(confine, hardware),
        Command::Libraries => run_libraries(),
        Command::Inspect { model, options } => run_inspect(confine, &model, options),
        Command::Pod(action) => pod::run(action),
        Command::Probe { model } => run_probe(confine, model.as_deref()),
        Command::Screen { model } => run_screen(confine, &model),
        Command::Serve { options, hardware } => run_serve(confine, &options, hardware),
        Command::Tokenize { model } => run_tokenize(confine, &model),
        Command::Version => writeln!(io::stdout(), "{VERSION}").map_err(Into::into),
    };
    let Err(cause) = outcome else {
        return ExitCode::SUCCESS;
    };
    eprintln!("reax-runner: {cause}");
    ExitCode::from(failure_code(&cause))
}

fn failure_code(cause: &anyhow::Error) -> u8 {
    let of_run = |cause: &RunError| match cause.code() {
        Abort::BadModel => REFUSED,
        _ => HOST_FAULT,
    };
    if let Some(cause) = cause.downcast_ref() {
        return match cause {
            BenchError::Run(cause) => of_run(cause),
            BenchError::BadPrompts(_) | BenchError::NoModel => BAD_INPUT,
            BenchError::Shape(_) => HOST_FAULT,
        };
    }
    if let Some(cause) = cause.downcast_ref() {
        return match cause {
            RunError::BadInput => BAD_INPUT,
            _ => of_run(cause),
        };
    }
    if let Some(ServeError::Run(cause)) = cause.downcast_ref() {
        return of_run(cause);
    }
    match cause.downcast_ref().map(io::Error::kind) {
        Some(io::ErrorKind::InvalidData | io::ErrorKind::UnexpectedEof) => BAD_INPUT,
        _ => HOST_FAULT,
    }
}

/// Opens the model for `work`, which will read something secret.
fn run_private<T>(
    strictness: Option<Strictness>,
    model: &Path,
    hardware: Hardware,
    work: impl FnOnce(&Package, Backend) -> Result<T, Abort>,
) -> Result<T, Abort> {
    let device = hardware
        .start(strictness, Some(model))
        .map_err(|cause| explain(cause.code())(cause))?;
    // No model has been read yet, so none can be the cause.
    let backend = Backend::open(&device).map_err(explain(Abort::Device))?;
    backend.check().map_err(explain(Abort::Device))?;
    hide_panic_messages();
    panic::catch_unwind(AssertUnwindSafe(|| {
        work(
            &Package::open(model)
                .map_err(RunError::Model)
                .map_err(shown)?,
            backend,
        )
    }))
    .unwrap_or(Err(Abort::Compute))
}

fn answer_prompts(package: &Package, backend: Backend) -> Result<(), Abort> {
    let engine = package.engine(backend).map_err(shown)?;
    answer::run(
        &engine,
        &package.tokenizer,
        io::stdin().lock(),
        io::stdout().lock(),
    )
    .map_err(redacted)
}

/// Only for a cause whose text cannot hold a secret.
fn shown(cause: RunError) -> Abort {
    explain(cause.code())(cause)
}

/// For a cause that arose after something secret was read. Only the card's failures are shown,
/// because their text cannot depend on that secret.
fn redacted(cause: RunError) -> Abort {
    match cause {
        RunError::Cuda(_) | RunError::SelfCheckFailed { .. } => shown(cause),
        RunError::SelfCheckDiffers { op, .. } => shown(RunError::SelfCheckDiffers {
            op,
            difference: "a wrong result after the run".into(),
        }),
        _ => cause.code(),
    }
}

/// A panic's message can quote a prompt; its place in the source cannot.
fn hide_panic_messages() {
    panic::set_hook(Box::new(|info| {
        info.location()
            .inspect(|place| eprintln!("reax-runner: panic at {place}"));
    }));
}

fn explain<E: Display>(code: Abort) -> impl Fn(E) -> Abort {
    move |cause| {
        eprintln!("reax-runner: {cause}");
        code
    }
}

fn exit_code(abort: Option<Abort>, reported: io::Result<()>) -> ExitCode {
    ExitCode::from(match (reported, abort) {
        (Ok(()), None) => 0,
        (Err(_), _) | (_, Some(Abort::Io | Abort::Device | Abort::Confinement)) => HOST_FAULT,
        (Ok(()), Some(Abort::BadModel | Abort::BadInput | Abort::TooLarge | Abort::Compute)) => {
            REFUSED
        }
    })
}

fn run_inspect(
    strictness: Option<Strictness>,
    model: &Path,
    options: inspect::Options,
) -> anyhow::Result<()> {
    Hardware::default().start(strictness, Some(model))?;
    let line = serde_json::to_string(&inspect::inspect(model, options)?)?;
    Ok(writeln!(io::stdout(), "{line}")?)
}

fn run_tokenize(strictness: Option<Strictness>, model: &Path) -> anyhow::Result<()> {
    enter_sandbox(strictness, Some(model), &Device::Cpu(Isa::best()))?;
    let package = Package::open(model).map_err(RunError::Model)?;
    Ok(tokenize::run(
        &package.tokenizer,
        io::stdin().lock(),
        io::stdout().lock(),
    )?)
}

fn run_bench(
    strictness: Option<Strictness>,
    options: &bench::Options,
    hardware: Hardware,
) -> anyhow::Result<()> {
    if let Some(shape) = options.shape.filter(|_| options.print_config) {
        return Ok(writeln!(
            io::stdout(),
            "{:#}",
            serde_json::Value::from(shape.config())
        )?);
    }
    let prompts = options.read_prompts()?;
    let device = hardware.start(strictness, options.model.as_deref())?;
    let line = serde_json::to_string(&bench::run(options, prompts.as_deref(), &device)?)?;
    Ok(writeln!(io::stdout(), "{line}")?)
}

fn run_device(strictness: Option<Strictness>, hardware: Hardware) -> anyhow::Result<()> {
    let backend = Backend::open(&hardware.start(strictness, None)?)?;
    let card = backend.card().map(|card| card.description.clone());
    Ok(lines::write(
        &mut io::stdout(),
        &Report {
            runner_version: VERSION.into(),
            card,
        },
    )?)
}

fn run_libraries() -> anyhow::Result<()> {
    let files = cuda::load_blas()?;
    Ok(files
        .iter()
        .try_for_each(|file| writeln!(io::stdout(), "{}", file.display()))?)
}

fn run_probe(strictness: Option<Strictness>, model: Option<&Path>) -> anyhow::Result<()> {
    enter_sandbox(strictness, model, &Device::Cpu(Isa::best()))?;
    Ok(probe::run(io::stdin().lock(), io::stdout().lock())?)
}

fn run_screen(strictness: Option<Strictness>, folder: &Path) -> anyhow::Result<()> {
    enter_sandbox(strictness, Some(folder), &Device::Cpu(Isa::best()))?;
    Ok(screen::run(
        folder,
        io::stdin().lock(),
        io::stdout().lock(),
    )?)
}

fn run_serve(
    strictness: Option<Strictness>,
    options: &serve::Options,
    hardware: Hardware,
) -> anyhow::Result<()> {
    if strictness.is_some() {
        let reason = "serve needs a socket, which --confine forbids";
        Cli::command()
            .error(ErrorKind::ArgumentConflict, reason)
            .exit();
    }
    hide_panic_messages();
    Ok(serve::run(options, &hardware.start(None, None)?)?)
}
