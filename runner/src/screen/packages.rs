//! Which files of a layer a package manager put there, by the records that it left in that layer.

use std::collections::{HashMap, HashSet};
use std::path::{Component, Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use reax_protocol::screen::{Kind, MAX_PATH_BYTES};
use serde::Deserialize;

/// One record. CUDA's and PyTorch's have about 2 MiB. A larger one is skipped.
const MAX_RECORD_BYTES: u64 = 16 << 20;
/// The limit on all records of one layer together. Later records are skipped.
const MAX_LAYER_BYTES: u64 = 128 << 20;
/// pip leaves it beside the record of a package that came from a folder, a URL or a repository.
const OWN_PACKAGE_FILE: &str = "direct_url.json";

#[derive(Clone, Copy)]
enum Manager {
    Pip,
    Dpkg,
    Apk,
    Conda,
}

#[derive(Deserialize)]
struct CondaRecord {
    files: Vec<String>,
}

#[derive(Default)]
pub struct Records {
    kept: Vec<(Manager, String, Vec<u8>)>,
    bytes: u64,
}

impl Records {
    /// A buffer for the file's content, if the file is a record.
    pub fn room_for(&mut self, path: &str, size: u64) -> Option<&mut Vec<u8>> {
        let (folder, name) = path.rsplit_once('/')?;
        let manager = match name.rsplit('.').next()? {
            "RECORD" if folder.ends_with(".dist-info") => Manager::Pip,
            "list" if folder == "/var/lib/dpkg/info" => Manager::Dpkg,
            "installed" if folder.ends_with("/lib/apk/db") => Manager::Apk,
            "json" if folder.ends_with("/conda-meta") => Manager::Conda,
            _ => return None,
        };
        (size <= MAX_RECORD_BYTES && self.bytes + size <= MAX_LAYER_BYTES).then_some(())?;
        self.bytes += size;
        Some(&mut self.kept.push_mut((manager, folder.into(), Vec::new())).2)
    }

    /// Those of the layer's files that a record lists, with the listed hash where it gives one.
    pub fn installed<'a>(&self, layer: &'a HashMap<String, Kind>) -> HashSet<&'a str> {
        let mut installed = HashSet::new();
        for (manager, folder, bytes) in &self.kept {
            if layer.contains_key(&format!("{folder}/{OWN_PACKAGE_FILE}")) {
                continue;
            }
            let root = Path::new(folder).parent().unwrap_or(Path::new("/"));
            let mut mark = |path: &str, hash: Option<String>| {
                let path = resolved(&root.join(path));
                // Debian lists files under /lib and /bin, which are links into /usr.
                for path in [format!("/usr{path}"), path] {
                    if let Some((path, Kind::File(content) | Kind::HardLink(content))) =
                        layer.get_key_value(&path)
                        && hash.as_ref().is_none_or(|hash| *hash == content.sha256)
                    {
                        installed.insert(path.as_str());
                    }
                }
            };
            let text = String::from_utf8_lossy(bytes);
            match manager {
                Manager::Pip => {
                    let mut reader = csv::ReaderBuilder::new();
                    let rows = reader
                        .has_headers(false)
                        .from_reader(bytes.as_slice())
                        .into_records();
                    rows.flatten()
                        .for_each(|row| mark(&row[0], row.get(1).and_then(pip_hash)));
                }
                Manager::Dpkg => text.lines().for_each(|path| mark(path, None)),
                Manager::Apk => {
                    let mut folder = "";
                    for (key, value) in text.lines().filter_map(|line| line.split_once(':')) {
                        match key {
                            "F" if value.len() <= MAX_PATH_BYTES => folder = value,
                            "R" => mark(&format!("/{folder}/{value}"), None),
                            _ => {}
                        }
                    }
                }
                Manager::Conda => {
                    let record = serde_json::from_str::<CondaRecord>(&text);
                    record
                        .iter()
                        .flat_map(|record| &record.files)
                        .for_each(|path| mark(path, None));
                }
            }
        }
        installed
    }
}

fn pip_hash(field: &str) -> Option<String> {
    URL_SAFE_NO_PAD
        .decode(field.strip_prefix("sha256=")?)
        .ok()
        .map(hex::encode)
}

/// pip names scripts as `../../../bin/tool`.
fn resolved(path: &Path) -> String {
    let mut plain = PathBuf::new();
    for part in path.components() {
        if part == Component::ParentDir {
            plain.pop();
        } else {
            plain.push(part);
        }
    }
    plain.to_string_lossy().into()
}
