//! The cluster: the worker's rights, the isolation of a job, the shared volume and each node's GPU.

use futures_util::future::join_all;
use reax_common::text::error_chain;
use reax_jobs::model::runner;
use reax_jobs::sandbox::{Cluster, ClusterError, Sandbox, SandboxError};
use reax_rules::model::SandboxKind;

use super::finding::{CheckProblem, Finding, OrRemedy, failed, skipped};
use super::machine::{answer_sample, doctor_label};
use crate::config::Config;
use crate::scheduler::{check_volume_paths, require_isolation, require_shared_volume};

const APPLY: &str = "run `kubectl apply -f images/kubernetes.yaml`, and give the worker the token of its service account; docs/owner/kubernetes.md says how";
const MOUNT: &str = "bind the claim to a volume that every node can mount, and mount that at sandbox.kubernetes.volume_dir; keep the models in it, and the worker's folder out of it";

/// None for a worker that uses no cluster.
pub async fn findings(config: &Config) -> Vec<(&'static str, Finding)> {
    if config.sandbox.kind != SandboxKind::Kubernetes {
        return Vec::new();
    }
    let needs = |what: &str| Err(skipped(&format!("it needs the check `{what}`")));
    let owner = doctor_label(config);
    let rights = rights(config).await;
    let mut isolation = needs("cluster_rights");
    let mut volume = needs("cluster_isolation");
    let mut nodes = needs("cluster_volume");
    if rights.is_ok() {
        match isolated_sandbox(config, &owner).await {
            Err(problem) => isolation = Err(problem),
            Ok(sandbox) => {
                isolation =
                    Ok("a job can open no socket, start no program and write nowhere".into());
                volume = shared_volume(config, &sandbox, &owner).await;
                if volume.is_ok() {
                    nodes = each_node(config, sandbox, &owner).await;
                }
            }
        }
    }
    vec![
        ("cluster_rights", rights),
        ("cluster_isolation", isolation),
        ("cluster_volume", volume),
        ("cluster_gpus", nodes),
    ]
}

async fn rights(config: &Config) -> Finding {
    const REACH: &str = "see that `kubectl --kubeconfig FILE version` works with the file of sandbox.kubernetes.kubeconfig";
    let settings = &config.sandbox.kubernetes;
    let cluster = Cluster::new(settings).await.or_remedy(REACH)?;
    let missing = cluster.missing_rights().await.or_remedy(REACH)?;
    let namespace = &settings.namespace;
    if missing.is_empty() {
        Ok(format!(
            "the worker may run Jobs in the namespace {namespace}"
        ))
    } else {
        let detail = format!(
            "in the namespace {namespace}, the worker may not {}",
            missing.join(", ")
        );
        Err(failed(detail, APPLY))
    }
}

async fn isolated_sandbox(config: &Config, owner: &str) -> Result<Sandbox, CheckProblem> {
    const NODES: &str = "see that sandbox.kubernetes.nodes names nodes that are ready and have the memory, and that the namespace's quotas and policies allow the pod";
    const IMAGE: &str = "push this release's runner image where the nodes can pull it, and name it in sandbox.image";
    const KERNEL: &str = "use nodes with Linux 5.13 or later and Landlock turned on, and no gVisor";
    let sandbox = Sandbox::open(&config.sandbox, owner)
        .await
        .map_err(|error| {
            let is_unscheduled =
                matches!(error, SandboxError::Cluster(ClusterError::NotScheduled(_)));
            failed(
                error_chain(&error),
                if is_unscheduled { NODES } else { IMAGE },
            )
        })?;
    require_isolation(&sandbox).await.or_remedy(KERNEL)?;
    Ok(sandbox)
}

async fn shared_volume(config: &Config, sandbox: &Sandbox, owner: &str) -> Finding {
    check_volume_paths(config).or_remedy(MOUNT)?;
    require_shared_volume(config, sandbox, owner)
        .await
        .or_remedy(MOUNT)?;
    let settings = &config.sandbox.kubernetes;
    Ok(format!(
        "jobs see {} as the claim {}",
        settings.volume_dir.display(),
        settings.claim
    ))
}

/// One job on each node, since the cluster chooses the card.
async fn each_node(config: &Config, first: Sandbox, owner: &str) -> Finding {
    const REMEDY: &str = "see that `kubectl describe node` shows it ready, with a free nvidia.com/gpu and memory for sandbox.memory_mib. It needs NVIDIA's device plugin and the volume. A worker that is running may hold every card";
    let mut sandboxes = first.for_each_card(owner).await.or_remedy(REMEDY)?;
    sandboxes.dedup_by(|one, other| one.settings().node() == other.settings().node());
    let check = async |sandbox: &Sandbox| {
        let node = sandbox.settings().node().unwrap_or_default();
        let answered = async {
            let card = runner::card(sandbox).await.or_remedy(REMEDY)?;
            answer_sample(config, sandbox, REMEDY).await?;
            Ok(runner::describe_device(card.as_ref()))
        };
        let named = |text: String| format!("{node}: {text}");
        let answered: Finding = answered.await;
        answered.map(named).map_err(|problem| named(problem.detail))
    };
    let results = join_all(sandboxes.iter().map(check)).await;
    let failures: Vec<_> = results
        .iter()
        .filter_map(|result| result.clone().err())
        .collect();
    if !failures.is_empty() {
        return Err(failed(failures.join("; "), REMEDY));
    }
    let devices: Vec<_> = results.into_iter().flatten().collect();
    Ok(format!("a model answers on {}", devices.join("; ")))
}
