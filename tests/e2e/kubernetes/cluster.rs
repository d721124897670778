//! The tests' hold on the cluster: its admin's `kubectl`, its programs, and a site that uses it.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::Command;

use reax_worker::config::paths;
use serde_json::Value;

use crate::support::driver::BUILT;
use crate::support::*;

pub const NODE: &str = "node-1";
/// The node's address, which its pods can reach.
pub const NODE_ADDRESS: &str = "10.200.0.1";

pub fn cluster_path(name: &str) -> PathBuf {
    let dir = std::env::var_os("CLUSTER_DIR").expect("run scripts/check-kubernetes");
    PathBuf::from(dir).join(name)
}

pub fn kubectl(line: &str) -> Ran {
    let mut command = Command::new("kubectl");
    command
        .arg("--kubeconfig")
        .arg(cluster_path("admin.kubeconfig"));
    run(command.args(["--namespace", "reax"]).args(line.split(' ')))
}

pub fn objects(kinds: &str) -> Vec<Value> {
    let mut list = kubectl(&format!("get {kinds} --output json"))
        .expect(0, "")
        .json();
    serde_json::from_value(list["items"].take()).unwrap()
}

pub fn await_no_job_or_pod() {
    eventually("no Job or pod", || {
        objects("jobs,pods").is_empty().then_some(())
    });
}

/// Whether a process of the cluster has this command line.
pub fn is_running(pattern: &str) -> bool {
    let found = Command::new("pgrep").args(["--full", pattern]).output();
    found.unwrap().status.success()
}

/// One of the cluster's programs is away for as long as this lives.
pub struct Outage(PathBuf);

impl Outage {
    pub fn of(program: &str) -> Self {
        let marker = cluster_path(&format!("{program}.down"));
        fs::write(&marker, "").unwrap();
        run(Command::new("pkill").args(["-KILL", "--exact", program])).expect(0, "");
        Self(marker)
    }
}

impl Drop for Outage {
    fn drop(&mut self) {
        fs::remove_file(&self.0).unwrap();
        let ready = format!("get --raw /api/v1/nodes/{NODE}/proxy/healthz");
        eventually("the cluster", || (kubectl(&ready).code == 0).then_some(()));
        // Each controller comes back after a wait of its own.
        let job = format!("try-{:x}", rand::random::<u32>());
        let in_default = |line: &str| kubectl(&format!("--namespace default {line}"));
        in_default(&format!("create job {job} --image localhost/pause:1")).expect(0, "");
        let is_ready = format!("wait --for jsonpath={{.status.ready}}=1 job/{job} --timeout 180s");
        in_default(&is_ready).expect(0, "");
        in_default(&format!("delete job {job} --wait=false")).expect(0, "");
    }
}

pub fn set_in_cluster(site: &mut Site, key: &str, value: impl Into<toml::Value>) {
    let config: toml::Table = fs::read_to_string(site.path("worker.toml"))
        .unwrap()
        .parse()
        .unwrap();
    let table = config["sandbox"]
        .get("kubernetes")
        .and_then(toml::Value::as_table);
    let mut table = table.cloned().unwrap_or_default();
    table.insert(key.into(), value.into());
    site.set("sandbox", "kubernetes", table);
}

pub fn set_nodes(site: &mut Site, nodes: &[(&str, u8)]) {
    let node = |&(name, gpus): &(&str, u8)| toml::toml! { name = name gpus = gpus };
    set_in_cluster(site, "nodes", Vec::from_iter(nodes.iter().map(node)));
}

/// Moves a Docker site's models into the volume, and its image into the node. The worker gets the
/// token of `images/kubernetes.yaml`.
pub fn move_to_cluster(site: &mut Site) {
    // A test that has failed may have left some.
    kubectl("delete jobs --all").expect(0, "");
    let config = site.config();
    let models = cluster_path("volume").join(paths::container_label(&config));
    fs::rename(site.path("models"), &models).unwrap();
    symlink(models, site.path("models")).unwrap();
    import(site, &config.sandbox.image.unwrap_or_else(runner_image));
    for (key, name) in [
        ("kubeconfig", "worker.kubeconfig"),
        ("volume_dir", "volume"),
    ] {
        set_in_cluster(site, key, cluster_path(name).to_str().unwrap());
    }
    set_in_cluster(site, "schedule_s", 15);
    set_nodes(site, &[(NODE, 2)]);
    site.set("sandbox", "memory_mib", 1024);
    site.set("sandbox", "cpus", 1);
    site.set("sandbox", "kind", "kubernetes");
}

fn import(site: &mut Site, image: &str) {
    let archive = site.path("image.tar");
    run(Command::new("docker")
        .args(["save", image, "--output"])
        .arg(&archive))
    .expect(0, "");
    let import = ["--namespace", "k8s.io", "images", "import"];
    run(Command::new("ctr").args(import).arg(&archive)).expect(0, "");
    site.set("sandbox", "image", image);
}

/// The node's GPUs are made up, so the image brings the stand-in for the driver.
pub fn use_stand_in_gpu(site: &mut Site) {
    let context = site.path("cuda");
    run(Command::new("cp").arg("-rL").arg(&*BUILT).arg(&context)).expect(0, "");
    let libraries = run(Command::new("ldd").arg(context.join("libcuda.so.1"))).stdout;
    for path in libraries
        .lines()
        .filter_map(|line| line.split("=> ").nth(1)?.split(' ').next())
    {
        run(Command::new("cp").arg(path).arg(&context)).expect(0, "");
    }
    fs::write(
        context.join("Dockerfile"),
        format!("FROM {}\nCOPY *.so* /libs/\n", runner_image()),
    )
    .unwrap();
    let tag = format!("reax-test-cuda:{}", paths::container_label(&site.config()));
    run(Command::new("docker")
        .args(["build", "-q", "-t", &tag])
        .arg(&context))
    .expect(0, "");
    import(site, &tag);
    run(Command::new("docker").args(["rmi", &tag])).expect(0, "");
    driver::Driver::of(site);
}
