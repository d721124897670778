//! Debian's `docker-registry` on a loopback port.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command};

use reax_rules::ImageRef;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use super::{eventually, run};

/// When dropped it stops, and Docker forgets every image that came from it.
pub struct Registry {
    /// As in an image's name, and in the list of allowed registries.
    pub host: String,
    server: Child,
    dir: TempDir,
}

pub fn sha256(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(bytes)))
}

impl Registry {
    pub fn start() -> Self {
        let dir = TempDir::new().unwrap();
        let (server, host) = Self::serve(&dir, "127.0.0.1:0");
        Self { host, server, dir }
    }

    fn serve(dir: &TempDir, address: &str) -> (Child, String) {
        let config = json!({
            "version": "0.1",
            "storage": { "filesystem": { "rootdirectory": dir.path().join("storage") } },
            "http": { "addr": address },
            // Tests push what a careful registry would not take.
            "validation": { "manifests": { "urls": { "allow": [".*"] } } },
        });
        let config_path = dir.path().join("config.yml");
        let log_path = dir.path().join("log");
        fs::write(&config_path, config.to_string()).unwrap();
        let log = File::create(&log_path).unwrap();
        let mut command = Command::new("docker-registry");
        command
            .arg("serve")
            .arg(config_path)
            .stdout(log.try_clone().unwrap())
            .stderr(log);
        let server = command.spawn().expect("install Debian's docker-registry");
        let host = eventually("the registry to listen", || {
            let log = fs::read_to_string(&log_path).unwrap();
            Some(
                log.split_once("listening on ")?
                    .1
                    .split_once('"')?
                    .0
                    .to_owned(),
            )
        });
        (server, host)
    }

    /// After `stop`, with the same address and images.
    pub fn resume(&mut self) {
        self.server = Self::serve(&self.dir, &self.host).0;
    }

    pub fn stop(&mut self) {
        self.server.kill().unwrap();
        self.server.wait().unwrap();
    }

    fn log(&self) -> String {
        fs::read_to_string(self.dir.path().join("log")).unwrap()
    }

    /// Whether anyone has downloaded this blob.
    pub fn has_served(&self, digest: &str) -> bool {
        let request = format!("/blobs/{digest} HTTP");
        self.log()
            .lines()
            .any(|line| line.contains("\"GET ") && line.contains(&request))
    }

    /// The names of this registry's images that Docker holds, sorted: its own order varies.
    pub fn pulled(&self) -> Vec<String> {
        let format = [
            "images",
            "--all",
            "--digests",
            "--format",
            "{{.Repository}}@{{.Digest}}",
        ];
        // Listing fails while another test's image is being removed.
        let listing = eventually("Docker to list its images", || {
            Some(run(Command::new("docker").args(format))).filter(|ran| ran.code == 0)
        });
        let ours = format!("{}/", self.host);
        let names = listing
            .stdout
            .lines()
            .filter(|name| name.starts_with(&ours));
        let mut names: Vec<_> = names.map(String::from).collect();
        names.sort();
        names
    }

    /// Gives the blob's descriptor.
    pub fn push_blob(&self, name: &str, media_type: &str, blob: &[u8]) -> Value {
        let begun = self.request(
            "POST",
            &format!("/v2/{name}/blobs/uploads/"),
            media_type,
            &[],
        );
        let location = begun
            .lines()
            .find_map(|line| line.strip_prefix("Location: "))
            .unwrap();
        let path = location.split_once(&self.host).unwrap().1;
        let digest = sha256(blob);
        self.request(
            "PUT",
            &format!("{path}&digest={digest}"),
            "application/octet-stream",
            blob,
        );
        json!({ "mediaType": media_type, "digest": digest, "size": blob.len() })
    }

    /// Takes an image's manifest or an index.
    pub fn push_manifest(&self, name: &str, manifest: &Value) -> ImageRef {
        let body = manifest.to_string();
        let media_type = manifest["mediaType"].as_str().unwrap();
        let digest = sha256(body.as_bytes());
        self.request(
            "PUT",
            &format!("/v2/{name}/manifests/{digest}"),
            media_type,
            body.as_bytes(),
        );
        format!("{}/{name}@{digest}", self.host).parse().unwrap()
    }

    fn request(&self, method: &str, path: &str, media_type: &str, body: &[u8]) -> String {
        let mut stream = TcpStream::connect(&self.host).unwrap();
        let host = &self.host;
        let length = body.len();
        let head = format!(
            "{method} {path} HTTP/1.0\r\nHost: {host}\r\n\
             Content-Type: {media_type}\r\nContent-Length: {length}\r\n\r\n"
        );
        stream.write_all(&[head.as_bytes(), body].concat()).unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        assert!(
            response.starts_with("HTTP/1.0 20"),
            "{method} {path}: {response}"
        );
        response
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        self.stop();
        for name in self.pulled() {
            run(Command::new("docker").args(["rmi", "--force", &name]));
        }
    }
}
