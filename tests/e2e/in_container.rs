//! The worker's own image, with its sandboxes as siblings.

use std::os::unix::fs::MetadataExt;
use std::process::Command;

use reax_jobs::model_files::folder;
use reax_rules::model::SandboxKind;
use reax_worker::config::{Config, paths};

use crate::support::built_image::BuiltImage;
use crate::support::*;

#[test]
fn a_worker_in_a_container_runs_sibling_sandboxes_if_its_paths_are_the_hosts() {
    if !has_docker() {
        return;
    }
    let mut site = Site::new(SandboxKind::Docker);
    let worker = BuiltImage::of(&mut BuiltImage::command("worker"));
    let runner = BuiltImage::of(&mut BuiltImage::command("runner-cpu"));
    site.set("sandbox", "image", runner.tag.as_str());
    site.enter(1, "expert");
    let socket = std::env::var("DOCKER_HOST")
        .unwrap_or("/var/run/docker.sock".into())
        .replace("unix://", "");
    let home = site.config().dir;
    let group = std::fs::metadata(&socket).unwrap().gid();
    let inside = |at: &str, command: &[&str]| {
        let mut docker = Command::new("docker");
        docker.args([
            "run",
            "--rm",
            "--network=none",
            "--read-only",
            "--cap-drop=ALL",
            "--workdir",
            at,
        ]);
        docker.arg(format!("--user={}:{group}", home.metadata().unwrap().uid()));
        docker.args([
            "-v",
            &format!("{socket}:/var/run/docker.sock"),
            "-v",
            &format!("{}:{at}", home.display()),
        ]);
        run(docker.arg(&worker.tag).args(command))
    };

    // Docker finds nothing at the first path, and other files at the second.
    let decoy = tempfile::tempdir().unwrap();
    let probe = format!(
        ".probe-{}",
        paths::container_label(&Config {
            dir: decoy.path().into(),
            ..site.config()
        })
    );
    folder::write_readable(&decoy.path().join(probe).join("nonce"), b"other").unwrap();
    for elsewhere in [decoy.path().join("absent"), decoy.path().into()] {
        inside(elsewhere.to_str().unwrap(), &["run", "--once"])
            .expect(3, "at the path that it has on the host");
    }
    assert!(site.store().state().unwrap().model.entries.is_empty());

    inside(home.to_str().unwrap(), &["doctor"])
        .expect(0, "")
        .says("a model answers");
    inside(home.to_str().unwrap(), &["run", "--once"]).expect(0, "answered in");
    assert_eq!(site.entry(1)["status"], "pending_confirm");
    assert_eq!(containers(&paths::container_label(&site.config())), [""; 0]);
}
