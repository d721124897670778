//! Images made from local files, with no `docker build`, so that a test decides every byte.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::Command;

use flate2::Compression;
use flate2::write::GzEncoder;
use reax_jobs::sandbox::image::linked_files;
use reax_rules::ImageRef;
use serde_json::{Value, json};

use super::registry::{Registry, sha256};
use super::run;

pub const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
pub const ARCHITECTURE: &str = if cfg!(target_arch = "aarch64") {
    "arm64"
} else {
    "amd64"
};

/// Clone one to build several images on the same layers.
#[derive(Clone)]
pub struct ImageBuilder {
    pub layers: Vec<Layer>,
    /// The `config` object of the image's config: `User`, `Env`, `Volumes` and so on.
    pub settings: Value,
}

#[derive(Clone)]
pub struct Layer {
    pub blob: Vec<u8>,
    pub diff_id: String,
}

/// An image that Docker holds until this is dropped. It is named by its id, for `pull: false`.
pub struct Loaded(pub ImageRef);

fn archive(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (path, content) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        header.set_mode(0o755);
        archive
            .append_data(&mut header, path.trim_start_matches('/'), *content)
            .unwrap();
    }
    archive.into_inner().unwrap()
}

impl ImageBuilder {
    /// An image that passes every check, and that no other test has. It has nothing that can run.
    pub fn new() -> Self {
        let labels = json!({ "test": format!("{:016x}", rand::random::<u64>()) });
        let settings =
            json!({ "User": "10002:10002", "Entrypoint": ["/engine"], "Labels": labels });
        Self {
            layers: Vec::new(),
            settings,
        }
    }

    /// Adds a layer with the program as `/engine`, and the libraries that it needs.
    pub fn binary(self, program: &Path) -> Self {
        let mut files = vec![("engine".to_owned(), fs::read(program).unwrap())];
        for (place, source) in linked_files(program).unwrap() {
            let place = place.strip_prefix("root").unwrap().display().to_string();
            files.push((place, fs::read(source).unwrap()));
        }
        let files: Vec<_> = files
            .iter()
            .map(|(path, bytes)| (&**path, &**bytes))
            .collect();
        self.files(&files).env("LD_LIBRARY_PATH", "/libs")
    }

    /// Adds a layer. An empty file named `.wh.NAME` deletes `NAME` from those below.
    pub fn files(self, files: &[(&str, &[u8])]) -> Self {
        self.layer(archive(files))
    }

    /// Adds a layer with a named pipe. Never start such an image.
    pub fn pipe(self, path: &str) -> Self {
        let mut archive = tar::Builder::new(Vec::new());
        let mut header = tar::Header::new_gnu();
        header.set_entry_type(tar::EntryType::Fifo);
        header.set_size(0);
        header.set_mode(0o644);
        archive.append_data(&mut header, path, &[][..]).unwrap();
        self.layer(archive.into_inner().unwrap())
    }

    fn layer(mut self, tar: Vec<u8>) -> Self {
        let mut blob = GzEncoder::new(Vec::new(), Compression::fast());
        blob.write_all(&tar).unwrap();
        self.layers.push(Layer {
            blob: blob.finish().unwrap(),
            diff_id: sha256(&tar),
        });
        self
    }

    /// `name` is what follows `ai.reax.engine.`.
    pub fn label(mut self, name: &str, value: &str) -> Self {
        self.settings["Labels"][format!("ai.reax.engine.{name}")] = value.into();
        self
    }

    pub fn env(self, key: &str, value: &str) -> Self {
        let mut env = self.settings["Env"].as_array().cloned().unwrap_or_default();
        env.push(format!("{key}={value}").into());
        self.set("Env", env.into())
    }

    pub fn entrypoint(self, argv: &[&str]) -> Self {
        self.set("Entrypoint", argv.into())
    }

    pub fn set(mut self, key: &str, value: Value) -> Self {
        self.settings[key] = value;
        self
    }

    fn config(&self) -> Vec<u8> {
        let diff_ids: Vec<_> = self.layers.iter().map(|layer| &layer.diff_id).collect();
        let config = json!({
            "created": "2026-01-01T00:00:00Z",
            "os": "linux",
            "architecture": ARCHITECTURE,
            "config": self.settings,
            "rootfs": { "type": "layers", "diff_ids": diff_ids },
        });
        config.to_string().into()
    }

    /// Pushes the blobs, and gives the manifest that would name them.
    pub fn manifest(&self, registry: &Registry, name: &str) -> Value {
        let push = |kind, blob: &[u8]| {
            registry.push_blob(name, &format!("application/vnd.oci.image.{kind}"), blob)
        };
        let config = push("config.v1+json", &self.config());
        let layers = self
            .layers
            .iter()
            .map(|layer| push("layer.v1.tar+gzip", &layer.blob));
        let layers: Vec<_> = layers.collect();
        json!({ "schemaVersion": 2, "mediaType": MANIFEST, "config": config, "layers": layers })
    }

    /// Docker is not told. Whatever it pulls later goes with the registry.
    pub fn push(&self, registry: &Registry, name: &str) -> ImageRef {
        registry.push_manifest(name, &self.manifest(registry, name))
    }

    pub fn load(&self) -> Loaded {
        let names: Vec<_> = (0..self.layers.len())
            .map(|place| format!("{place}.tar"))
            .collect();
        let manifest = json!([{ "Config": "config.json", "Layers": names }]).to_string();
        let config = self.config();
        let mut files = vec![
            ("manifest.json", manifest.as_bytes()),
            ("config.json", &config),
        ];
        files.extend(
            names
                .iter()
                .zip(&self.layers)
                .map(|(name, layer)| (&**name, &*layer.blob)),
        );
        let saved = tempfile::NamedTempFile::new().unwrap();
        fs::write(&saved, archive(&files)).unwrap();
        let said = run(Command::new("docker")
            .args(["load", "-qi"])
            .arg(saved.path()))
        .expect(0, "");
        let id = said.stdout.split_whitespace().next_back().unwrap();
        Loaded(format!("local@{id}").parse().unwrap())
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        run(Command::new("docker").args(["rmi", "--force", self.0.digest.as_str()]));
    }
}
