//! What the tests share.

pub mod arena;
pub mod bad_replies;
pub mod browser;
pub mod built_image;
pub mod driver;
pub mod engines;
pub mod forger;
pub mod image_builder;
pub mod mock_hub;
pub mod mock_node;
pub mod mock_site;
pub mod mock_webhook;
pub mod registry;
pub mod relay;
mod running;
mod site;
mod toolkit;

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::{Duration, Instant};

use reax_jobs::sandbox::OWNER_LABEL;
use reax_rules::model::SandboxKind;
use sha2::{Digest, Sha256};

pub use running::Running;
pub use site::{Site, model_ref, runner_image};

/// Nothing listens on this loopback port, so no test can reach a real Hub.
pub const NO_HUB: &str = "http://127.0.0.1:1";

/// For `follow` and `audit` on a log whose clock has skipped ahead.
pub const ANY_DATE: &str = "--max-ahead-s=9999999999";

pub fn worker() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_reax-worker"));
    command.env("HF_ENDPOINT", NO_HUB).env("RUST_LOG", "trace");
    // So that `--device auto` means the CPU on any machine.
    command.env("CUDA_VISIBLE_DEVICES", "");
    command
}

pub fn runner_path() -> PathBuf {
    let path = Path::new(env!("CARGO_BIN_EXE_reax-worker")).with_file_name("reax-runner");
    assert!(path.exists(), "the runner is not built; use scripts/test");
    path
}

pub fn repo_path(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("..")
        .join(path)
        .canonicalize()
        .unwrap()
}

/// A C file of `tests/gallery` as a shared library. It is built once for all the tests.
pub fn library(source: &str) -> PathBuf {
    let source = repo_path("tests/gallery").join(source);
    let hash = hex::encode(Sha256::digest(fs::read(&source).unwrap()));
    let built = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("gallery-{hash:.16}.so"));
    let lock = File::create(built.with_extension("lock")).unwrap();
    lock.lock().unwrap();
    if !built.exists() {
        let partial = built.with_extension("partial");
        let mut compile = Command::new("cc");
        compile.args(["-shared", "-fPIC", "-o"]);
        run(compile.arg(&partial).arg(source)).expect(0, "");
        fs::rename(partial, &built).unwrap();
    }
    built
}

pub fn install_library(source: &str, path: &Path) {
    fs::copy(library(source), path).unwrap();
}

pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    #[track_caller]
    pub fn expect(self, code: i32, in_stderr: &str) -> Self {
        assert!(
            self.code == code && self.stderr.contains(in_stderr),
            "{}: {}",
            self.code,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn says(self, in_stdout: &str) -> Self {
        assert!(
            self.stdout.contains(in_stdout),
            "{}{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).expect(&self.stderr)
    }
}

pub fn run(command: &mut Command) -> Ran {
    let Output {
        status,
        stdout,
        stderr,
    } = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran {
        code: status.code().unwrap(),
        stdout: text(stdout),
        stderr: text(stderr),
    }
}

/// Without it this fails in CI, and elsewhere says so past the test harness's capture.
#[expect(clippy::explicit_write, reason = "the harness captures `eprintln!`")]
pub fn has_program(probe: &mut Command, name: &str) -> bool {
    let answers = probe.output().is_ok_and(|output| output.status.success());
    if !answers {
        assert!(std::env::var_os("CI").is_none(), "no {name} answers");
        let test = std::thread::current().name().unwrap_or("a test").to_owned();
        writeln!(
            std::io::stderr(),
            "!!! NOT RUN WITH {name}, as none answers: {test}"
        )
        .unwrap();
    }
    answers
}

pub fn has_docker() -> bool {
    has_program(Command::new("docker").arg("info"), "Docker")
}

pub fn sandbox_kinds() -> Vec<SandboxKind> {
    let docker = has_docker().then_some(SandboxKind::Docker);
    [SandboxKind::Process].into_iter().chain(docker).collect()
}

/// The ids of this owner's containers, running or not.
pub fn containers(owner: &str) -> Vec<String> {
    let filter = format!("label={OWNER_LABEL}={owner}");
    let listing =
        run(Command::new("docker").args(["ps", "-aq", "--filter", &filter])).expect(0, "");
    listing.stdout.lines().map(Into::into).collect()
}

/// The whole response. Each of `headers` ends its line.
pub fn request(address: &str, method_and_path: &str, headers: &str) -> String {
    let mut stream = TcpStream::connect(address).unwrap();
    stream
        .set_read_timeout(Some(Duration::from_secs(60)))
        .unwrap();
    stream
        .write_all(format!("{method_and_path} HTTP/1.0\r\n{headers}\r\n").as_bytes())
        .unwrap();
    // A refusal may end in a reset.
    let mut response = String::new();
    drop(stream.read_to_string(&mut response));
    response
}

/// The status code and the body.
pub fn http(address: &str, method: &str, path: &str) -> (u16, String) {
    let response = request(address, &format!("{method} {path}"), "");
    let (head, body) = response.split_once("\r\n\r\n").unwrap();
    (
        head.split(' ').nth(1).unwrap().parse().unwrap(),
        body.into(),
    )
}

/// Polls until `probe` gives a value. The deadline only keeps a broken build from hanging.
#[track_caller]
pub fn eventually<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(180);
    loop {
        if let Some(value) = probe() {
            return value;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}
