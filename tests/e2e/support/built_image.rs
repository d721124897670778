//! An image that `scripts/build-image` makes of the programs under test.

use std::process::Command;

use super::{repo_path, run, runner_path};

/// Docker holds it until this is dropped.
pub struct BuiltImage {
    pub tag: String,
    pub id: String,
}

impl BuiltImage {
    pub fn command(kind: &str) -> Command {
        let mut build = Command::new(repo_path("scripts/build-image"));
        build
            .args([kind, "--from"])
            .arg(runner_path().parent().unwrap());
        build
    }

    pub fn of(command: &mut Command) -> Self {
        let tag = format!("reax-test-built:{:016x}", rand::random::<u64>());
        let id = run(command.args(["--tag", &tag]))
            .expect(0, "")
            .stdout
            .trim()
            .into();
        Self { tag, id }
    }
}

impl Drop for BuiltImage {
    fn drop(&mut self) {
        run(Command::new("docker").args(["rmi", &self.tag]));
    }
}
