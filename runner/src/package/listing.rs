//! The files in a model folder, and the admission rules that need only their names.

use std::collections::BTreeMap;

use reax_protocol::inspect::{ReasonKind, has_refused_suffix};
use walkdir::{DirEntry, WalkDir};

use crate::error::{Findings, ModelError};
use crate::folder::Folder;

const MAX_FILES: usize = 256;
/// Files and folders together, so that a tree of empty folders ends the walk too.
const MAX_ENTRIES: usize = 4096;
const MAX_PATH_BYTES: usize = 255;
const IGNORED_FOLDERS: [&str; 2] = [".git", ".cache"];

pub struct Listing {
    /// The size in bytes of each regular file, by its path in the folder.
    pub files: BTreeMap<String, u64>,
    /// Whether the walk reached its end and met only regular files and folders. Otherwise a name
    /// could lead outside the folder.
    pub is_plain: bool,
}

impl Listing {
    pub fn empty() -> Self {
        Self {
            files: BTreeMap::new(),
            is_plain: true,
        }
    }

    /// Every safetensors file, also one that the model does not use.
    pub fn weight_files(&self) -> impl Iterator<Item = &str> + Clone {
        self.files
            .keys()
            .map(String::as_str)
            .filter(|name| name.ends_with(".safetensors"))
    }

    pub fn read(folder: &Folder, findings: &mut Findings) -> Result<Self, ModelError> {
        let io = |cause: walkdir::Error| ModelError::io(folder.path().display(), cause.into());
        let mut listing = Self::empty();
        let walk = WalkDir::new(folder.path())
            .min_depth(1)
            .sort_by_file_name()
            .into_iter();
        for (count, entry) in walk.filter_entry(|entry| !is_ignored(entry)).enumerate() {
            let entry = entry.map_err(io)?;
            let path = entry
                .path()
                .strip_prefix(folder.path())
                .unwrap_or(entry.path());
            let name = path.to_string_lossy();
            let kind = entry.file_type();
            if let Some((reason_kind, limit)) = listing.limit_passed(count, &name, kind.is_dir()) {
                findings.add_as(reason_kind, &name, limit);
                listing.is_plain = false;
                break;
            }
            if kind.is_file() {
                if has_refused_suffix(&name) {
                    let suffix = name
                        .rsplit('.')
                        .next()
                        .unwrap_or_default()
                        .to_ascii_lowercase();
                    let cause = format!(".{suffix} files are not allowed");
                    findings.add_as(ReasonKind::RefusedFormat, &name, cause);
                }
                listing
                    .files
                    .insert(name.into_owned(), entry.metadata().map_err(io)?.len());
            } else if !kind.is_dir() {
                let cause = "symlinks and special files are not allowed";
                findings.add_as(ReasonKind::SpecialFile, &name, cause);
                listing.is_plain = false;
            }
        }
        Ok(listing)
    }

    fn limit_passed(
        &self,
        entries: usize,
        name: &str,
        is_folder: bool,
    ) -> Option<(ReasonKind, String)> {
        if name.len() > MAX_PATH_BYTES {
            let cause = format!("the path is longer than {MAX_PATH_BYTES} bytes");
            Some((ReasonKind::BadPath, cause))
        } else if name.contains(|character: char| {
            character.is_control() || character == char::REPLACEMENT_CHARACTER
        }) {
            Some((
                ReasonKind::BadPath,
                "the path is not printable UTF-8".into(),
            ))
        } else if entries == MAX_ENTRIES {
            let cause = format!("the model has over {MAX_ENTRIES} files and folders");
            Some((ReasonKind::TooManyParts, cause))
        } else if !is_folder && self.files.len() == MAX_FILES {
            let cause = format!("the model has over {MAX_FILES} files");
            Some((ReasonKind::TooManyParts, cause))
        } else {
            None
        }
    }
}

fn is_ignored(entry: &DirEntry) -> bool {
    entry.file_type().is_dir()
        && IGNORED_FOLDERS
            .iter()
            .any(|name| entry.file_name() == *name)
}
