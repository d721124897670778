//! The stand-ins of `tests/gallery/cuda`: loaded into this process, or given to the runner.

use std::ffi::{CStr, CString, c_char};
use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::{Arc, LazyLock};

use candle_core::DType;
use libloading::Library;
use reax_protocol::answer::Reply;
use reax_runner::ops::Backend;
use reax_runner::ops::cuda::{Card, Fatbin, Gpu, Libraries};
use tempfile::TempDir;

pub const FATBIN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/kernels/kernels.fatbin");

pub static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/gallery/cuda/build");
    let built = Command::new(script)
        .arg(env!("CARGO_TARGET_TMPDIR"))
        .output()
        .unwrap();
    assert!(built.status.success(), "{}", stderr(&built));
    str::from_utf8(&built.stdout).unwrap().trim_end().into()
});

/// Once these are loaded, the loader gives them to whoever asks for their names.
static LOADED: LazyLock<[Library; 2]> = LazyLock::new(|| {
    // SAFETY: loading the stand-ins only reads their settings.
    ["libcuda.so", "libcublas.so"].map(|name| unsafe { Library::new(FOLDER.join(name)) }.unwrap())
});

pub fn fixture(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "tests/fixtures", name]
        .iter()
        .collect()
}

pub fn open(dtype: DType) -> Gpu {
    LazyLock::force(&LOADED);
    let card = Card::open(&Libraries::load().unwrap(), Fatbin::built_in()).unwrap();
    Gpu::new(Arc::new(card), dtype)
}

pub fn gpu(dtype: DType) -> Backend {
    Backend::gpu(open(dtype))
}

pub fn kernels() -> Vec<String> {
    type KernelName = unsafe extern "C" fn(usize) -> *const c_char;
    // SAFETY: api.h gives the function this type, and its names are static strings.
    unsafe {
        let name = LOADED[0].get::<KernelName>("standInKernelName").unwrap();
        let names = (0..)
            .map(|index| name(index))
            .take_while(|name| !name.is_null());
        names
            .map(|name| CStr::from_ptr(name).to_str().unwrap().into())
            .collect()
    }
}

/// How often this thread has launched a kernel, or a `product`.
pub fn launches(name: &str) -> usize {
    type Launches = unsafe extern "C" fn(*const c_char) -> usize;
    let name = CString::new(name).unwrap();
    // SAFETY: api.h gives the function this type.
    unsafe { LOADED[0].get::<Launches>("standInLaunches").unwrap()(name.as_ptr()) }
}

/// A machine whose libraries are the stand-ins.
pub struct Machine(TempDir);

impl Machine {
    /// With these lines in its `cards.conf`.
    pub fn new(settings: &str) -> Self {
        let folder = TempDir::new().unwrap();
        for entry in fs::read_dir(&*FOLDER).unwrap().map(Result::unwrap) {
            let copy = folder.path().join(entry.file_name());
            match fs::read_link(entry.path()) {
                Ok(target) => symlink(target, copy).unwrap(),
                Err(_) => drop(fs::copy(entry.path(), copy).unwrap()),
            }
        }
        fs::write(folder.path().join("cards.conf"), settings).unwrap();
        Self(folder)
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// Leaves a file that is no library in its place, so that none of this host's is found instead.
    pub fn without(self, library: &str) -> Self {
        fs::write(self.path().join(library), "").unwrap();
        self
    }

    pub fn runner(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_reax-runner"));
        command
            .args(args)
            .env_clear()
            .env("LD_LIBRARY_PATH", self.path());
        command
    }

    /// A confined run on a model and one short prompt.
    pub fn answer(&self, model: &Path, flags: &[&str]) -> Output {
        let input = self.path().join("prompt.jsonl");
        fs::write(&input, "{\"user\": \"Is it well?\", \"options\": 2}\n").unwrap();
        let mut command = self.runner(&["answer", "--confine", "--device", "cuda"]);
        command.args(flags).arg("--model").arg(model);
        command.stdin(File::open(input).unwrap()).output().unwrap()
    }
}

pub fn replies(output: &Output) -> Vec<Reply> {
    let lines = str::from_utf8(&output.stdout).unwrap().lines();
    lines
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

pub fn stderr(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into()
}
