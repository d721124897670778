//! A machine with the stand-in for NVIDIA's driver, cuBLAS and container toolkit.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use reax_jobs::model_files::folder;
use reax_rules::model::SandboxKind;

use super::relay::Relay;
use super::{Site, repo_path, run};

pub const FIRST_CARD: &str = "GPU-00000000-0000-0000-0000-000000000001";
pub const SECOND_CARD: &str = "GPU-00000000-0000-0000-0000-000000000002";
/// A line of `cards.conf`. With it, the self-check starts threads in the sandbox, as on a real card.
pub const ALL_THREADS: &str = "candle_threads auto";
const RELEASE: &str = "580.0.0";

/// The folder of the stand-in's libraries.
pub static BUILT: LazyLock<PathBuf> = LazyLock::new(|| {
    let mut build = Command::new(repo_path("tests/gallery/cuda/build"));
    run(build.arg(env!("CARGO_TARGET_TMPDIR")))
        .expect(0, "")
        .stdout
        .trim()
        .into()
});

pub struct Driver {
    /// Holds the driver alone, so a container has cuBLAS only if its image does.
    folder: PathBuf,
    pub toolkit: Option<Relay>,
}

impl Driver {
    /// In the folder `driver` of `parent`. For Docker it comes with the toolkit.
    pub fn install(parent: &Path, kind: SandboxKind) -> Self {
        let folder = parent.join("driver");
        let toolkit = (kind == SandboxKind::Docker)
            .then(|| Relay::with_toolkit(&parent.join("toolkit.sock"), &folder));
        let driver = Self { folder, toolkit };
        driver.upgrade_to(RELEASE);
        driver
    }

    /// Also makes the site's models run on it, on draws that the emulator gets through quickly.
    pub fn of(site: &mut Site) -> Self {
        site.set("sandbox", "device", "cuda");
        for (key, count) in [
            ("t_items", 9),
            ("n_items", 6),
            ("public_items", 1),
            ("min_per_type", 1),
        ] {
            site.set_rule("draw", key, count);
        }
        Self::install(&site.path(""), site.config().sandbox.kind)
    }

    pub fn upgrade_to(&self, release: &str) {
        let name = format!("libcuda.so.{release}");
        let library = fs::read(BUILT.join("libcuda.so.1")).unwrap();
        folder::write_readable(&self.folder.join(&name), &library).unwrap();
        let link = self.folder.join("libcuda.so.1");
        if link.exists() {
            fs::remove_file(&link).unwrap();
        }
        symlink(name, link).unwrap();
    }

    /// Lines of the stand-in's `cards.conf`.
    pub fn configure(&self, lines: &str) {
        folder::write_readable(&self.folder.join("cards.conf"), lines.as_bytes()).unwrap();
    }

    /// Puts the command on this machine.
    pub fn host<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.env(
            "LD_LIBRARY_PATH",
            std::env::join_paths([&self.folder, &*BUILT]).unwrap(),
        );
        command.env_remove("CUDA_VISIBLE_DEVICES");
        command.envs(
            self.toolkit
                .iter()
                .map(|toolkit| ("DOCKER_HOST", &toolkit.url)),
        )
    }

    /// Adds the stand-in for NVML, whose card has this name.
    pub fn host_with_nvml<'a>(&self, command: &'a mut Command, card: &str) -> &'a mut Command {
        let library = self.folder.join("libnvidia-ml.so.1");
        if !library.exists() {
            super::install_library("nvml.c", &library);
        }
        self.host(command)
            .env("FAKE_GPU", format!("{card}|0"))
            .env("FAKE_GPU_EVENT", "")
    }
}

/// Whether this machine has a driver of its own, which no test can take away.
pub fn has_real_driver() -> bool {
    let listing = Command::new("/sbin/ldconfig").arg("-p").output().unwrap();
    String::from_utf8_lossy(&listing.stdout).contains("libcuda.so.1")
}
