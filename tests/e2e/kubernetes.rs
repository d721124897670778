//! The Kubernetes sandbox, on the real cluster that `scripts/check-kubernetes` starts.

mod cluster;
mod competition;
mod disruptions;
mod doctor;
mod promises;
