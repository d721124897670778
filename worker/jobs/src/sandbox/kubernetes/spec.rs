//! The Job of one run. Its pod only waits: the runner's arguments and input come over `exec`.

use std::io;
use std::path::Path;

use k8s_openapi::api::batch::v1::Job as KubeJob;
use serde_json::json;

use crate::sandbox::cluster_error::ClusterError;
use crate::sandbox::container::OWNER_LABEL;
use crate::sandbox::error::SandboxError;
use crate::sandbox::job::Job;
use crate::sandbox::limits::{MODEL_MOUNT, RUNNER_UID};
use crate::sandbox::settings::SandboxSettings;

pub const RUNNER: &str = "/reax-runner";
const GPU_RESOURCE: &str = "nvidia.com/gpu";
/// The memory of a job that computes nothing. It has to fit beside the models that run.
const LIGHT_MEMORY_MIB: u32 = 8192;
/// The worker ends a run that is too long. The cluster does so this much later, in case the worker is gone.
const DEADLINE_SLACK_S: u64 = 300;
/// After this, the cluster evicts a pod from a node that it has lost.
const LOST_NODE_S: u32 = 30;

/// The pod may go to any of `nodes`.
pub fn job_spec(
    settings: &SandboxSettings,
    owner: &str,
    nodes: &[&str],
    job: &Job<'_>,
) -> Result<KubeJob, SandboxError> {
    let cluster = &settings.kubernetes;
    let mut mounts = Vec::new();
    let mut volumes = Vec::new();
    if let Some(model) = job.model {
        let path = path_in_volume(&cluster.volume_dir, model)?;
        mounts.push(
            json!({"name": "models", "mountPath": MODEL_MOUNT, "subPath": path, "readOnly": true}),
        );
        let claim = json!({"claimName": cluster.claim, "readOnly": true});
        volumes.push(json!({"name": "models", "persistentVolumeClaim": claim}));
    }

    let mut memory_mib = settings.memory_mib.get();
    if !job.computes {
        memory_mib = memory_mib.min(LIGHT_MEMORY_MIB);
    }
    // A term takes only one name, and any one term may match.
    let term = |node| json!({"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]});
    let terms = json!({"nodeSelectorTerms": Vec::from_iter(nodes.iter().map(term))});
    // A pod that stays within its request is the last to be evicted, so no model can cause its own eviction.
    let memory = format!("{memory_mib}Mi");
    let mut limits = json!({"memory": memory, "cpu": settings.cpus.to_string()});
    if settings.uses_gpu(job) {
        limits[GPU_RESOURCE] = "1".into();
    }
    let lost = |key| json!({"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": LOST_NODE_S});

    let container = json!({
        "name": "runner",
        "image": settings.image,
        "imagePullPolicy": "IfNotPresent",
        "command": [RUNNER, "pod", "wait"],
        "resources": {"limits": limits, "requests": {"memory": memory, "cpu": "100m"}},
        "volumeMounts": mounts,
        "securityContext": {
            "allowPrivilegeEscalation": false,
            "readOnlyRootFilesystem": true,
            "capabilities": {"drop": ["ALL"]},
        },
    });
    let pod = json!({
        "restartPolicy": "Never",
        "terminationGracePeriodSeconds": 1,
        "automountServiceAccountToken": false,
        "enableServiceLinks": false,
        "runtimeClassName": settings.runtime,
        "securityContext": {
            "runAsNonRoot": true,
            "runAsUser": RUNNER_UID,
            "runAsGroup": RUNNER_UID,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}},
        "tolerations": [
            {"key": GPU_RESOURCE, "operator": "Exists", "effect": "NoSchedule"},
            lost("node.kubernetes.io/not-ready"),
            lost("node.kubernetes.io/unreachable"),
        ],
        "containers": [container],
        "volumes": volumes,
    });
    let labels = json!({OWNER_LABEL: owner});
    let run_s = settings.timeout_of(job).as_secs();
    let job = json!({
        "metadata": {"name": format!("reax-runner-{:016x}", rand::random::<u64>()), "labels": labels},
        "spec": {
            "backoffLimit": 0,
            "podReplacementPolicy": "Failed",
            "activeDeadlineSeconds": u64::from(cluster.start_s.get()) + run_s + DEADLINE_SLACK_S,
            "ttlSecondsAfterFinished": 60,
            "template": {"metadata": {"labels": labels}, "spec": pod},
        },
    });
    Ok(serde_json::from_value(job).map_err(io::Error::other)?)
}

/// Never the volume itself, which holds every model.
fn path_in_volume(volume: &Path, model: &Path) -> Result<String, SandboxError> {
    let model = model.canonicalize()?;
    let inside = model.strip_prefix(volume.canonicalize()?).ok();
    let inside = inside
        .and_then(Path::to_str)
        .filter(|path| !path.is_empty());
    let inside = inside.map(String::from);
    Ok(inside.ok_or(ClusterError::OutsideVolume(model))?)
}
