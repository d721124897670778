//! What a job can and cannot do, and what it costs.

use std::fs;
use std::net::TcpListener;
use std::ops::ControlFlow;
use std::time::Instant;

use reax_jobs::model::{RunError, runner};
use reax_jobs::sandbox::{Ending, Finished, Job, Sandbox};
use reax_protocol::probe::{Attempt, Outcome};
use reax_rules::model::SandboxKind;

use super::cluster::*;
use crate::support::*;

fn in_sandbox<T>(site: &Site, work: impl AsyncFnOnce(&Sandbox) -> T) -> T {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    runtime.block_on(async {
        work(&Sandbox::open(&site.config().sandbox, "test").await.unwrap()).await
    })
}

fn probe(site: &Site, attempts: &[Attempt]) -> Result<Vec<Outcome>, RunError> {
    let model = site.model_dir("base");
    in_sandbox(site, async |sandbox| {
        runner::probe(sandbox, Some(&model), attempts).await
    })
}

fn site_with(script: Option<&str>) -> Site {
    let mut site = Site::new(SandboxKind::Docker);
    script.inspect(|script| site.misbehave(script));
    move_to_cluster(&mut site);
    site
}

#[test]
#[ignore = "run scripts/check-kubernetes"]
fn a_job_reaches_no_listener_although_its_pod_could_and_a_worker_whose_jobs_can_refuses_to_run() {
    let listener = TcpListener::bind((NODE_ADDRESS, 0)).unwrap();
    listener.set_nonblocking(true).unwrap();
    let connect = [Attempt::ConnectTcp(listener.local_addr().unwrap())];
    assert!(probe(&site_with(None), &connect).unwrap()[0].is_err());
    assert!(listener.accept().is_err());

    // This cluster's network plugin enforces no NetworkPolicy.
    let open = site_with(Some("open-probe.sh"));
    assert!(probe(&open, &connect).unwrap()[0].is_ok() && listener.accept().is_ok());
    open.run_once()
        .expect(1, "a job in the cluster can open a TCP socket");
}

#[test]
#[ignore = "run scripts/check-kubernetes"]
fn even_an_unconfined_job_has_no_privilege_no_token_and_only_its_own_model_to_read() {
    let site = site_with(Some("open-probe.sh"));
    let attempts = [
        Attempt::Identity,
        Attempt::Read("/proc/self/status".into()),
        Attempt::Read("/model/config.json".into()),
        Attempt::Write("/model/new".into()),
        Attempt::Write("/new".into()),
        Attempt::Read("/var/run/secrets/kubernetes.io/serviceaccount/token".into()),
        Attempt::Write("/proc/1/fd/1".into()),
    ];
    let outcomes = probe(&site, &attempts).unwrap();
    assert_eq!(outcomes[0].as_deref(), Ok("10003:10003"));
    let status = outcomes[1].as_ref().unwrap();
    for line in ["CapBnd:\t0000000000000000", "NoNewPrivs:\t1", "Seccomp:\t2"] {
        assert!(status.contains(line), "{status}");
    }
    assert!(outcomes[2].is_ok());
    let limits = probe(&site, &[Attempt::Read("/proc/self/limits".into())]).unwrap();
    let mut limits = limits[0].as_ref().unwrap().lines();
    let open_files = limits.find_map(|line| line.strip_prefix("Max open files"));
    assert_eq!(open_files.unwrap().split_whitespace().nth(1), Some("4096"));
    let refusals = ["Read-only", "Read-only", "No such file", "denied"];
    for (outcome, refusal) in outcomes[3..].iter().zip(refusals) {
        assert!(
            outcome.as_ref().unwrap_err().contains(refusal),
            "{outcomes:?}"
        );
    }
    for outside in [cluster_path("volume"), site.path("pools")] {
        let given = in_sandbox(&site, async |sandbox| {
            runner::probe(sandbox, Some(&outside), &[]).await
        });
        assert!(given.unwrap_err().to_string().contains("volume_dir"));
    }
}

#[test]
#[ignore = "run scripts/check-kubernetes"]
fn a_job_ends_at_its_memory_limit_and_at_its_time_limit() {
    let mut site = site_with(None);
    site.set("sandbox", "memory_mib", 128);
    site.set("sandbox", "timeout_s", 5);
    assert!(probe(&site, &[Attempt::AllocateMib(32)]).unwrap()[0].is_ok());
    let ending = |attempt| match probe(&site, &[attempt]) {
        Err(RunError::Ended(ending)) => ending,
        other => panic!("{other:?}"),
    };
    assert_eq!(ending(Attempt::AllocateMib(512)), Ending::OutOfMemory);
    assert_eq!(ending(Attempt::SleepS(3600)), Ending::TimedOut);
    await_no_job_or_pod();
}

#[test]
#[ignore = "run scripts/check-kubernetes"]
fn a_large_exchange_is_whole_and_a_run_that_leaves_its_input_unread_keeps_its_exit_code() {
    let site = site_with(Some("ends.sh"));
    let line = format!(
        "{}{}\n",
        serde_json::json!(Attempt::Identity),
        " ".repeat(100)
    );
    let input = line.repeat(200_000);
    let run = |args: &[&str], private| {
        let job = Job {
            input: input.as_bytes(),
            private,
            max_lines: 200_000,
            ..Job::for_one_line(args, 100)
        };
        let mut lines = 0;
        let mut count = |_: &[u8]| {
            lines += 1;
            ControlFlow::Continue(())
        };
        let Finished { ending, stderr } = in_sandbox(&site, async |sandbox| {
            sandbox.run(&job, &mut count).await.unwrap()
        });
        (ending, lines, stderr.is_empty())
    };
    assert_eq!(run(&["probe"], true), (Ending::Exited(0), 200_000, true));
    assert_eq!(run(&["exits", "137"], true), (Ending::Exited(137), 0, true));
    for private in [false, true] {
        assert_eq!(
            run(&["--no-such-flag"], private),
            (Ending::Exited(2), 0, private)
        );
    }
}

#[test]
#[ignore = "run scripts/check-kubernetes"]
fn a_worker_refuses_a_volume_that_lacks_its_models_or_holds_its_pools_or_is_not_the_claims() {
    let mut site = site_with(None);
    site.set("models", "hub", true);
    site.run_once().expect(1, "models.cache must lie in");
    site.set("models", "hub", false);
    set_in_cluster(&mut site, "volume_dir", ".");
    site.run_once().expect(1, "which every node can read");
    fs::create_dir(site.path("elsewhere")).unwrap();
    fs::remove_file(site.path("models")).unwrap();
    set_in_cluster(&mut site, "volume_dir", "elsewhere");
    site.run_once().expect(3, "the jobs do not see the files");
}

/// A benchmark: it prints the times, and asserts only that each job has run.
#[test]
#[ignore = "run scripts/check-kubernetes"]
fn the_overhead_of_a_job_beside_dockers() {
    const JOBS: usize = 15;
    let median_s = |site: &Site| {
        let model = site.model_dir("base");
        let mut times = in_sandbox(site, async |sandbox| {
            let mut times = Vec::new();
            for _ in 0..JOBS {
                let start = Instant::now();
                let outcomes = runner::probe(sandbox, Some(&model), &[Attempt::Identity]).await;
                assert!(outcomes.unwrap()[0].is_ok());
                times.push(start.elapsed());
            }
            times
        });
        times.sort();
        times[JOBS / 2].as_secs_f64()
    };
    let docker_s = median_s(&Site::new(SandboxKind::Docker));
    let cluster_s = median_s(&site_with(None));
    println!(
        "a job takes {cluster_s:.2} s, and {docker_s:.2} s under Docker: {:.1} times",
        cluster_s / docker_s
    );
}
