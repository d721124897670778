//! What images are fetched and screened with.

use std::path::Path;

use reax_rules::engine::{EngineRules, Track};

use super::docker::DockerImages;
use crate::sandbox::Sandbox;

pub struct Images<'a> {
    pub docker: &'a bollard::Docker,
    pub sandbox: &'a Sandbox,
    pub rules: &'a EngineRules,
    pub track: &'a Track,
    /// Without it no registry is contacted, and a digest may also be a local image's id.
    pub pull: bool,
    /// Holds a candidate's layers while they are screened.
    pub workdir: &'a Path,
}

impl Images<'_> {
    pub fn docker_images(&self) -> DockerImages<'_> {
        DockerImages {
            docker: self.docker,
            rules: self.rules,
            pull: self.pull,
        }
    }
}
