//! Follows the one pod of a Job, from its creation to whatever ends it.

use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::LocalBoxStream;
use k8s_openapi::api::core::v1::{ContainerStatus, Pod, PodCondition};
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{self, Event, watcher};
use kube::{Api, ResourceExt};
use tokio::time::{Instant, timeout_at};

use super::cluster::Cluster;
use crate::sandbox::cluster_error::ClusterError;
use crate::sandbox::cluster_settings::KubernetesSettings;

/// A container that waits for one of these reasons will not start by itself soon.
const HOPELESS: [&str; 5] = [
    "ImagePullBackOff",
    "InvalidImageName",
    "CreateContainerConfigError",
    "CreateContainerError",
    "RunContainerError",
];

const KILLED: i32 = 128 + libc::SIGKILL;

pub struct PodWatch {
    job: String,
    /// It lists the pods again by itself whenever the API server ends a watch or has forgotten its place.
    events: LocalBoxStream<'static, watcher::Result<Event<Pod>>>,
    pod: Option<Pod>,
    /// Whether the list that is being read has had the pod.
    is_listed: bool,
    /// The latest failure to reach the API server.
    failure: Option<String>,
}

pub struct RunningPod {
    pub name: String,
    /// The digest of the image that the node has started.
    pub image: String,
}

/// What has ended a pod that was running.
pub enum PodEnd {
    OutOfMemory,
    Lost(String),
}

impl PodWatch {
    pub fn new(pods: Api<Pod>, job: &str) -> Self {
        let of_job =
            watcher::Config::default().labels(&format!("batch.kubernetes.io/job-name={job}"));
        Self {
            job: job.into(),
            events: watcher(pods, of_job).default_backoff().boxed_local(),
            pod: None,
            is_listed: false,
            failure: None,
        }
    }

    /// Once the pod has been given one.
    pub fn node(&self) -> Option<&str> {
        self.pod.as_ref()?.spec.as_ref()?.node_name.as_deref()
    }

    pub async fn until_running(
        &mut self,
        cluster: &Cluster,
        settings: &KubernetesSettings,
    ) -> Result<RunningPod, ClusterError> {
        let start = Instant::now();
        loop {
            let has_node = self.node().is_some();
            let limit_s = if has_node {
                settings.start_s
            } else {
                settings.schedule_s.min(settings.start_s)
            };
            let deadline = start + Duration::from_secs(limit_s.get().into());
            let Ok(end) = timeout_at(deadline, self.follow()).await else {
                let why = self.why_it_waits(cluster).await;
                return Err(match has_node {
                    true => ClusterError::NotStarted(why),
                    false => ClusterError::NotScheduled(why),
                });
            };
            match end {
                Some(PodEnd::Lost(why)) => return Err(ClusterError::NotStarted(why)),
                Some(PodEnd::OutOfMemory) => {
                    return Err(ClusterError::NotStarted("OOMKilled".into()));
                }
                None => {}
            }
            let Some((pod, status)) = self
                .pod
                .as_ref()
                .and_then(|pod| Some((pod, container(pod)?)))
            else {
                continue;
            };
            let waiting = status
                .state
                .as_ref()
                .and_then(|state| state.waiting.as_ref());
            if let Some(waiting) = waiting
                && HOPELESS.contains(&waiting.reason.as_deref().unwrap_or_default())
            {
                return Err(ClusterError::NotStarted(explained(
                    &waiting.reason,
                    &waiting.message,
                )));
            } else if condition(pod, "Ready").is_some_and(|ready| ready.status == "True") {
                // What comes before the digest differs between runtimes.
                let digest = status.image_id.rsplit(['@', '/']).next();
                return Ok(RunningPod {
                    name: pod.name_any(),
                    image: digest.unwrap_or_default().into(),
                });
            }
        }
    }

    pub async fn until_ended(&mut self) -> PodEnd {
        loop {
            if let Some(end) = self.follow().await {
                return end;
            }
            // The cluster marks the pods of a node that has fallen silent. Their containers still read as running.
            let ready = self.pod.as_ref().and_then(|pod| condition(pod, "Ready"));
            if ready.is_some_and(|ready| ready.status != "True") {
                return PodEnd::Lost("its node does not report".into());
            }
        }
    }

    /// Takes in one event.
    async fn follow(&mut self) -> Option<PodEnd> {
        let deleted = || Some(PodEnd::Lost("it was deleted".into()));
        match self.events.next().await {
            None => return Some(PodEnd::Lost("the watch of it has ended".into())),
            Some(Err(error)) => self.failure = Some(error.to_string()),
            Some(Ok(Event::Init)) => self.is_listed = false,
            Some(Ok(Event::InitDone)) if self.pod.is_some() && !self.is_listed => return deleted(),
            Some(Ok(Event::InitDone)) => {}
            Some(Ok(Event::Delete(_))) => return deleted(),
            Some(Ok(Event::Apply(pod) | Event::InitApply(pod))) => {
                // Even with `backoffLimit: 0`, a Job may start a second pod.
                if self
                    .pod
                    .as_ref()
                    .is_some_and(|first| first.uid() != pod.uid())
                {
                    return Some(PodEnd::Lost("it was replaced".into()));
                }
                self.is_listed = true;
                return end_of(self.pod.insert(pod));
            }
        }
        None
    }

    async fn why_it_waits(&self, cluster: &Cluster) -> String {
        let object = self.pod.as_ref().map_or(self.job.clone(), Pod::name_any);
        let scheduled = self
            .pod
            .as_ref()
            .and_then(|pod| condition(pod, "PodScheduled"));
        match scheduled.and_then(|scheduled| scheduled.message.clone()) {
            Some(message) => message,
            None => (cluster.latest_warning(&object).await)
                .or(self.failure.clone())
                .unwrap_or("the cluster gives no reason".into()),
        }
    }
}

fn end_of(pod: &Pod) -> Option<PodEnd> {
    let status = pod.status.as_ref()?;
    let terminated = container(pod).and_then(|status| status.state.as_ref()?.terminated.as_ref());
    if let Some(disruption) = condition(pod, "DisruptionTarget").filter(|is| is.status == "True") {
        Some(PodEnd::Lost(explained(
            &disruption.reason,
            &disruption.message,
        )))
    } else if pod.metadata.deletion_timestamp.is_some() {
        Some(PodEnd::Lost("it was deleted".into()))
    } else if let Some(terminated) = terminated {
        // Under cgroups v2 the kernel kills every process of a container that is over its limit.
        Some(match terminated.reason.as_deref() {
            Some("OOMKilled") => PodEnd::OutOfMemory,
            // A runtime can miss the kernel's notice. Nothing else kills a process that only waits.
            Some("Error") if terminated.exit_code == KILLED => PodEnd::OutOfMemory,
            _ => PodEnd::Lost(explained(&terminated.reason, &terminated.message)),
        })
    } else {
        let has_failed = status.phase.as_deref() == Some("Failed");
        has_failed.then(|| PodEnd::Lost(explained(&status.reason, &status.message)))
    }
}

fn container(pod: &Pod) -> Option<&ContainerStatus> {
    pod.status.as_ref()?.container_statuses.as_ref()?.first()
}

fn condition<'a>(pod: &'a Pod, name: &str) -> Option<&'a PodCondition> {
    let conditions = pod.status.as_ref()?.conditions.as_ref()?;
    conditions.iter().find(|condition| condition.type_ == name)
}

fn explained(reason: &Option<String>, message: &Option<String>) -> String {
    let parts = [reason, message].into_iter().flatten().cloned();
    parts.collect::<Vec<_>>().join(": ")
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// The cluster of the tests has cgroups v1 or v2, and cannot show both.
    #[test]
    fn a_container_that_is_killed_for_its_memory_is_lost_only_if_the_cluster_was_ending_it() {
        let end = |metadata: Value, conditions: Value| {
            let container = json!({
                "name": "runner", "image": "", "imageID": "", "ready": false, "restartCount": 0,
                "state": {"terminated": {"exitCode": 137, "reason": "OOMKilled"}},
            });
            let status = json!({"phase": "Failed", "conditions": conditions, "containerStatuses": [container]});
            end_of(
                &serde_json::from_value(json!({"metadata": metadata, "status": status})).unwrap(),
            )
        };
        assert!(matches!(
            end(json!({}), json!([])),
            Some(PodEnd::OutOfMemory)
        ));
        let deleted = json!({"deletionTimestamp": "2027-01-01T00:00:00Z"});
        assert!(matches!(end(deleted, json!([])), Some(PodEnd::Lost(_))));
        let evicted = json!([{"type": "DisruptionTarget", "status": "True"}]);
        assert!(matches!(end(json!({}), evicted), Some(PodEnd::Lost(_))));
    }
}
