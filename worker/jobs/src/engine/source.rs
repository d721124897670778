//! An image's own files beside its published source.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::{fmt, io};

use reax_rules::engine::{ScreenedFile, quoted};
use serde::Serialize;
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

const MAX_ENTRIES: usize = 200_000;
const MAX_DEPTH: usize = 64;
const MAX_BYTES: u64 = 4 << 30;
const NATIVE: [&str; 8] = ["so", "cubin", "fatbin", "ptx", "a", "o", "pyd", "pyc"];
const COMPILED: [&str; 10] = ["c", "cc", "cpp", "cxx", "cu", "rs", "go", "zig", "pyx", "s"];
/// What a Python file can be built into: Triton's kernels, and byte code.
const FROM_PYTHON: [&str; 3] = ["cubin", "ptx", "pyc"];
const OTHER_CODE: [&str; 7] = ["py", "h", "hpp", "hh", "cuh", "inl", "sh"];
const LICENCES: [&str; 3] = ["license", "licence", "copying"];

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "finding", rename_all = "snake_case")]
pub enum Finding {
    NoLicence,
    /// `is_packaged` is the image's own claim that a package manager installed it.
    NativeWithoutSource {
        path: String,
        is_packaged: bool,
    },
    Differs {
        path: String,
        source: String,
    },
    /// Code of which the source has neither the name nor the content.
    Unpublished {
        path: String,
    },
    /// Code that is not in the source either, but that the image passes off as a package's.
    Packaged {
        folder: String,
        files: usize,
    },
}

#[derive(Debug, thiserror::Error)]
#[error("cannot read the source {dir}")]
pub struct SourceError {
    dir: PathBuf,
    source: SourceDefect,
}

#[derive(Debug, thiserror::Error)]
enum SourceDefect {
    #[error("it is not a folder")]
    NotAFolder,
    #[error("it holds over {MAX_ENTRIES} files and folders")]
    TooManyEntries,
    #[error("it is over {MAX_DEPTH} folders deep")]
    TooDeep,
    #[error("its code is over {} GiB", MAX_BYTES >> 30)]
    TooLarge,
    #[error(transparent)]
    Walk(#[from] walkdir::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// A source folder, and its code files.
pub struct Source {
    dir: PathBuf,
    /// Each plain file, by its path in the folder.
    files: Vec<PathBuf>,
    /// Their paths in the folder, by file name.
    by_name: HashMap<String, Vec<String>>,
    hashes: HashSet<String>,
    has_licence: bool,
}

impl Finding {
    /// An honest image that installs a package has such findings too.
    pub fn is_packaged(&self) -> bool {
        matches!(
            self,
            Self::NativeWithoutSource {
                is_packaged: true,
                ..
            } | Self::Packaged { .. }
        )
    }
}

impl Source {
    /// Follows no link, since the folder is a miner's.
    pub fn read(dir: &Path) -> Result<Self, SourceError> {
        Self::walk(dir).map_err(|source| SourceError {
            dir: dir.into(),
            source,
        })
    }

    fn walk(dir: &Path) -> Result<Self, SourceDefect> {
        if !dir.metadata()?.is_dir() {
            return Err(SourceDefect::NotAFolder);
        }
        let mut source = Self {
            dir: dir.into(),
            files: Vec::new(),
            by_name: HashMap::new(),
            hashes: HashSet::new(),
            has_licence: false,
        };
        let mut bytes = 0;
        let entries = WalkDir::new(dir)
            .into_iter()
            .filter_entry(|entry| entry.file_name() != ".git");
        for (count, entry) in entries.enumerate() {
            let entry = entry?;
            if count > MAX_ENTRIES {
                return Err(SourceDefect::TooManyEntries);
            }
            if entry.depth() > MAX_DEPTH {
                return Err(SourceDefect::TooDeep);
            }
            if !entry.file_type().is_file() {
                continue;
            }
            let name = entry.file_name().to_string_lossy();
            let size = entry.metadata()?.len();
            let is_licence = LICENCES
                .iter()
                .any(|prefix| name.to_lowercase().starts_with(prefix));
            source.has_licence |= is_licence && size > 0 && entry.depth() == 1;
            let path = entry.path().strip_prefix(dir).map_err(io::Error::other)?;
            source.files.push(path.into());
            if is_code(&name) {
                bytes = size.saturating_add(bytes);
                if bytes > MAX_BYTES {
                    return Err(SourceDefect::TooLarge);
                }
                source.hashes.insert(sha256(entry.path())?);
                let path = path.to_string_lossy().into_owned();
                source.by_name.entry(name.into()).or_default().push(path);
            }
        }
        Ok(source)
    }

    /// `files` are those outside the reference's layers, in every version that a layer holds.
    pub fn findings(&self, files: &[ScreenedFile]) -> Vec<Finding> {
        let mut packaged = BTreeMap::<_, usize>::new();
        let of_file = |file: &ScreenedFile| {
            let path = file.path.clone();
            let name = file.path.rsplit('/').next()?;
            let mut count_as_packaged = || {
                *packaged.entry(package_folder(&file.path)).or_default() += 1;
                None
            };
            if file.is_common && extension(name) == "pyc" {
                return count_as_packaged();
            } else if is_native(file) {
                let is_packaged = file.is_common;
                let lacks = !self.can_build(name);
                return lacks.then_some(Finding::NativeWithoutSource { path, is_packaged });
            } else if !is_code(name) || file.size == 0 || self.hashes.contains(&file.sha256) {
                return None;
            }
            let shared = |namesake: &&String| {
                namesake
                    .rsplit('/')
                    .zip(path.rsplit('/'))
                    .take_while(|(a, b)| a == b)
                    .count()
            };
            match self
                .by_name
                .get(name)
                .and_then(|namesakes| namesakes.iter().max_by_key(shared))
            {
                // A package's file may have the name of one of the miner's by chance, but not its folder too.
                Some(source) if !file.is_common || shared(&source) > 1 => Some(Finding::Differs {
                    source: source.clone(),
                    path,
                }),
                _ if file.is_common => count_as_packaged(),
                _ => Some(Finding::Unpublished { path }),
            }
        };
        let licence = (!self.has_licence).then_some(Finding::NoLicence);
        let mut findings: Vec<_> = licence
            .into_iter()
            .chain(files.iter().filter_map(of_file))
            .collect();
        findings.dedup();
        findings.sort_by_key(Finding::is_packaged);
        findings.extend(
            packaged
                .into_iter()
                .map(|(folder, files)| Finding::Packaged { folder, files }),
        );
        findings
    }

    /// The image's native files that this source must give. A package's count if it has their name.
    pub(super) fn natives<'a>(&self, files: &'a [ScreenedFile]) -> Vec<&'a ScreenedFile> {
        let has_source = |file: &ScreenedFile| {
            let name = file.path.rsplit('/').next().unwrap_or_default();
            extension(name) != "pyc" && self.can_build(name)
        };
        let natives = files.iter().filter(|file| is_native(file));
        natives
            .filter(|file| !file.is_common || has_source(file))
            .collect()
    }

    /// Writes a tar of its files, less any copy of the `natives`. With `is_blank`, each file that a
    /// compiler would read is empty.
    pub(super) fn pack(
        &self,
        natives: &[&ScreenedFile],
        is_blank: bool,
        to: File,
    ) -> io::Result<()> {
        let mut archive = tar::Builder::new(io::BufWriter::new(to));
        let mut bytes = 0;
        for name in &self.files {
            let path = self.dir.join(name);
            let metadata = path.symlink_metadata()?;
            bytes = metadata.len().saturating_add(bytes);
            if bytes > MAX_BYTES {
                return Err(io::Error::other(format!(
                    "the source is over {} GiB",
                    MAX_BYTES >> 30
                )));
            }
            let mut of_same_size = natives
                .iter()
                .filter(|native| native.size == metadata.len())
                .peekable();
            if of_same_size.peek().is_some() {
                let hash = sha256(&path)?;
                if of_same_size.any(|native| native.sha256 == hash) {
                    continue;
                }
            }
            let mut header = tar::Header::new_gnu();
            header.set_metadata(&metadata);
            if is_blank && is_compiled(&name.to_string_lossy()) {
                header.set_size(0);
            }
            let content = File::open(path)?.take(header.size()?);
            archive.append_data(&mut header, name, content)?;
        }
        archive.into_inner()?.flush()
    }

    /// `libops.so.1` and `ops.cpython-312-x86_64-linux-gnu.so` are both of `ops.cu`.
    fn can_build(&self, native: &str) -> bool {
        let stem = native.split('.').next().unwrap_or(native);
        let python = FROM_PYTHON.contains(&&*extension(native)).then_some(&"py");
        let has = |stem: &str| {
            COMPILED
                .iter()
                .chain(python)
                .any(|suffix| self.by_name.contains_key(&format!("{stem}.{suffix}")))
        };
        has(stem) || stem.strip_prefix("lib").is_some_and(has)
    }
}

/// The folder of the Python package that holds it, or else its first few.
fn package_folder(path: &str) -> String {
    let parts: Vec<_> = path.split('/').collect();
    let depth = parts
        .iter()
        .position(|part| part.ends_with("-packages"))
        .map_or(4, |place| place + 2);
    parts[..depth.min(parts.len() - 1)].join("/")
}

fn extension(name: &str) -> String {
    name.rsplit_once('.')
        .map_or("", |(_, extension)| extension)
        .to_ascii_lowercase()
}

/// Whether a compiler has made it, by its content or its name.
pub fn is_native(file: &ScreenedFile) -> bool {
    file.is_native || NATIVE.contains(&&*extension(&file.path))
}

fn sha256(path: &Path) -> io::Result<String> {
    let mut hash = Sha256::new();
    io::copy(&mut File::open(path)?, &mut hash)?;
    Ok(hex::encode(hash.finalize()))
}

fn is_compiled(name: &str) -> bool {
    let extension = extension(name);
    // `setup.py` is the build itself.
    COMPILED.contains(&&*extension) || extension == "py" && !name.ends_with("setup.py")
}

fn is_code(name: &str) -> bool {
    COMPILED
        .iter()
        .chain(&OTHER_CODE)
        .any(|suffix| *suffix == extension(name))
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoLicence => write!(f, "the source has no licence file at its top"),
            Self::NativeWithoutSource { path, is_packaged } => {
                let claim = if *is_packaged {
                    "; the image says that a package installed it"
                } else {
                    ""
                };
                write!(f, "{} has no source of the same name{claim}", quoted(path))
            }
            Self::Differs { path, source } => {
                write!(
                    f,
                    "{} differs from the source's {}",
                    quoted(path),
                    quoted(source)
                )
            }
            Self::Unpublished { path } => write!(f, "{} is not in the source", quoted(path)),
            Self::Packaged { folder, files } => {
                write!(
                    f,
                    "code files under {} that pass for a package's: {files}",
                    quoted(folder)
                )
            }
        }
    }
}
