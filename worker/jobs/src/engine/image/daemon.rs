//! What Docker's account of itself says about the images that it can take.

use std::fs;
use std::path::{Path, PathBuf};

use bollard::models::SystemInfo;
use serde::Deserialize;

const FIRST_VERSION_WITH_ZSTD: u32 = 23;
/// The row of the driver's status by which Docker says that containerd holds its images.
const CONTAINERD_STORE: [&str; 2] = ["driver-type", "io.containerd.snapshotter.v1"];
const CONTAINERD_CONFIG: &str = "/etc/containerd/config.toml";
const DEFAULT_CONTAINERD_ROOT: &str = "/var/lib/containerd";

pub struct Daemon(pub SystemInfo);

#[derive(Deserialize)]
struct ContainerdConfig {
    root: PathBuf,
}

impl Daemon {
    pub fn unpacks_zstd(&self) -> bool {
        let version = self.0.server_version.as_deref().unwrap_or_default();
        let major = version.split('.').next().and_then(|text| text.parse().ok());
        major.is_none_or(|major: u32| major >= FIRST_VERSION_WITH_ZSTD)
    }

    /// A folder on the disk that holds the images, if this machine can see it.
    pub fn image_folder(&self) -> Option<PathBuf> {
        let folder = self.image_folder_by(Path::new(CONTAINERD_CONFIG));
        folder.filter(|folder| folder.exists())
    }

    fn image_folder_by(&self, containerd_config: &Path) -> Option<PathBuf> {
        let mut status = self.0.driver_status.iter().flatten();
        if !status.any(|row| *row == CONTAINERD_STORE) || self.runs_its_own_containerd() {
            return self.0.docker_root_dir.as_ref().map(PathBuf::from);
        }
        // Docker's API does not tell containerd's folder.
        let text = fs::read_to_string(containerd_config).unwrap_or_default();
        let config = toml::from_str::<ContainerdConfig>(&text);
        Some(config.map_or(DEFAULT_CONTAINERD_ROOT.into(), |config| config.root))
    }

    /// Such a containerd has its socket and its data inside Docker's folders.
    fn runs_its_own_containerd(&self) -> bool {
        let containerd = self.0.containerd.as_ref();
        let socket = containerd.and_then(|containerd| containerd.address.as_ref());
        socket.is_some_and(|socket| socket.ends_with("docker/containerd/containerd.sock"))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn daemon(info: Value) -> Daemon {
        Daemon(serde_json::from_value(info).unwrap())
    }

    #[test]
    fn images_lie_in_containerds_folder_if_the_systems_containerd_stores_them() {
        let config = tempfile::NamedTempFile::new().unwrap();
        let folder = |status: [&str; 2], socket: &str| {
            let daemon = daemon(json!({
                "DockerRootDir": "/data/docker",
                "DriverStatus": [status],
                "Containerd": { "Address": socket },
            }));
            daemon.image_folder_by(config.path()).unwrap()
        };
        let systems = "/run/containerd/containerd.sock";
        let dockers = "/var/run/docker/containerd/containerd.sock";
        let classic = ["Backing Filesystem", "extfs"];
        assert_eq!(folder(classic, systems), Path::new("/data/docker"));
        assert_eq!(folder(CONTAINERD_STORE, dockers), Path::new("/data/docker"));
        let default = folder(CONTAINERD_STORE, systems);
        assert_eq!(default, Path::new("/var/lib/containerd"));
        fs::write(&config, "version = 2\nroot = '/data/moved'").unwrap();
        assert_eq!(folder(CONTAINERD_STORE, systems), Path::new("/data/moved"));
    }

    #[test]
    fn docker_unpacks_zstd_from_version_23() {
        let unpacks = |version| daemon(json!({ "ServerVersion": version })).unpacks_zstd();
        let versions = ["20.10.24+dfsg1", "23.0.0", "29.1.2"];
        assert_eq!(versions.map(unpacks), [false, true, true]);
    }
}
