//! The requests to the API server, and an owner that deletes each Job.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use k8s_openapi::api::authorization::v1::{
    ResourceAttributes, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec,
};
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::Event;
use kube::api::{DeleteParams, ListParams, PostParams};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Api, Client, Config, ResourceExt};

use crate::sandbox::cluster_error::ClusterError;
use crate::sandbox::cluster_settings::KubernetesSettings;
use crate::sandbox::container::{OWNER_LABEL, uninterrupted};
use crate::sandbox::error::SandboxError;

const REQUEST_LIMIT: Duration = Duration::from_secs(20);
/// The API group, the resource and the verb of each right in `images/kubernetes.yaml`. An `exec` over a
/// WebSocket is a `get`, and since Kubernetes 1.35 it needs `create` too.
const RIGHTS: [[&str; 3]; 8] = [
    ["batch", "jobs", "create"],
    ["batch", "jobs", "list"],
    ["batch", "jobs", "delete"],
    ["", "pods", "list"],
    ["", "pods", "watch"],
    ["", "pods/exec", "get"],
    ["", "pods/exec", "create"],
    ["", "events", "list"],
];

pub struct Cluster {
    config: Config,
    /// The Jobs whose deletion has failed. Each may still hold a GPU.
    undeleted: Mutex<Vec<String>>,
}

/// Deletes its Job when dropped.
pub struct OwnedJob<'a> {
    cluster: &'a Cluster,
    pub name: String,
}

pub async fn in_time<T>(request: impl Future<Output = kube::Result<T>>) -> Result<T, ClusterError> {
    let reply = tokio::time::timeout(REQUEST_LIMIT, request).await;
    Ok(reply.map_err(|_| ClusterError::Slow)??)
}

impl Cluster {
    /// Makes no request.
    pub async fn new(settings: &KubernetesSettings) -> Result<Self, ClusterError> {
        let config = async {
            Ok(match &settings.kubeconfig {
                Some(path) => {
                    let file = Kubeconfig::read_from(path)?;
                    Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await?
                }
                None => Config::infer().await?,
            })
        };
        let mut config = config.await.map_err(ClusterError::Config)?;
        config.default_namespace.clone_from(&settings.namespace);
        Ok(Self {
            config,
            undeleted: Mutex::default(),
        })
    }

    /// A client ends with the runtime that made it, and each job has a runtime of its own.
    pub fn client(&self) -> Result<Client, ClusterError> {
        Client::try_from(self.config.clone()).map_err(|error| ClusterError::Config(error.into()))
    }

    fn jobs(&self) -> Result<Api<Job>, ClusterError> {
        self.client().map(Api::default_namespaced)
    }

    pub fn create(&self, job: &Job) -> Result<OwnedJob<'_>, SandboxError> {
        let owned = OwnedJob {
            cluster: self,
            name: job.name_any(),
        };
        // Were this cancelled, the Job could come into being just after its deletion.
        uninterrupted(async { in_time(self.jobs()?.create(&PostParams::default(), job)).await })?;
        Ok(owned)
    }

    async fn delete(&self, name: &str) -> Result<(), ClusterError> {
        let jobs = self.jobs()?;
        in_time(async {
            // Without a policy, a Job's pods would stay.
            match jobs.delete(name, &DeleteParams::background()).await {
                Err(kube::Error::Api(status)) if status.is_not_found() => Ok(()),
                deleted => deleted.map(drop),
            }
        })
        .await
    }

    /// Makes no request unless a deletion has failed.
    pub async fn delete_undeleted(&self) -> Result<(), ClusterError> {
        let undeleted = || (self.undeleted.lock()).unwrap_or_else(PoisonError::into_inner);
        let names = undeleted().clone();
        for name in names {
            self.delete(&name).await?;
            undeleted().retain(|other| *other != name);
        }
        Ok(())
    }

    /// Deletes the Jobs of an earlier run of this `owner`.
    pub async fn delete_leftovers(&self, owner: &str) -> Result<(), ClusterError> {
        let ours = ListParams::default().labels(&format!("{OWNER_LABEL}={owner}"));
        for job in in_time(self.jobs()?.list_metadata(&ours)).await? {
            self.delete(&job.name_any()).await?;
        }
        Ok(())
    }

    /// Only an event says why a Job gets no pod, or why a pod's volume is not mounted.
    pub async fn latest_warning(&self, object: &str) -> Option<String> {
        let events = Api::<Event>::default_namespaced(self.client().ok()?);
        let selector = format!("involvedObject.name={object},type=Warning");
        let warnings = in_time(events.list(&ListParams::default().fields(&selector))).await;
        let warnings = warnings.ok()?.into_iter();
        let latest = warnings.max_by_key(|event| event.last_timestamp.clone());
        latest?.message
    }

    /// Each as its verb and its resource.
    pub async fn missing_rights(&self) -> Result<Vec<String>, ClusterError> {
        let reviews = Api::<SelfSubjectAccessReview>::all(self.client()?);
        let mut missing = Vec::new();
        for [group, path, verb] in RIGHTS {
            let (resource, subresource) = path.split_once('/').unwrap_or((path, ""));
            let attributes = ResourceAttributes {
                namespace: Some(self.config.default_namespace.clone()),
                group: Some(group.into()),
                resource: Some(resource.into()),
                subresource: Some(subresource.into()),
                verb: Some(verb.into()),
                ..Default::default()
            };
            let review = SelfSubjectAccessReview {
                spec: SelfSubjectAccessReviewSpec {
                    resource_attributes: Some(attributes),
                    ..Default::default()
                },
                ..Default::default()
            };
            let answer = in_time(reviews.create(&PostParams::default(), &review)).await?;
            if !answer.status.is_some_and(|status| status.allowed) {
                missing.push(format!("{verb} {path}"));
            }
        }
        Ok(missing)
    }
}

impl Drop for OwnedJob<'_> {
    fn drop(&mut self) {
        let Self { cluster, name } = self;
        if let Err(error) = uninterrupted(cluster.delete(name)) {
            tracing::warn!("the Job {name} will be deleted later: {error}");
            let undeleted = cluster.undeleted.lock();
            (undeleted.unwrap_or_else(PoisonError::into_inner)).push(name.clone());
        }
    }
}
