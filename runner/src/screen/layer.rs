//! One layer's entries.
//!
//! Docker reads the same bytes with Go's tar library. Whatever the two libraries could read
//! differently is refused, so that Docker unpacks no file that is not listed here.

use std::collections::{HashMap, HashSet};
use std::hash::BuildHasher;
use std::io::{self, Read};

use reax_protocol::screen::{Entry, Kind, MAX_ENTRIES, MAX_NAMES_BYTES, MAX_PATH_BYTES, Reply};
use sha2::{Digest, Sha256};
use tar::{EntryType, Header};

use super::content;
use super::links::Links;
use super::packages::Records;
use super::stream::{Meter, Metered, decompressed, too_large};

const MAX_HEADER_BYTES: u64 = 1 << 20;
const SPARSE: &str = "it is a sparse file; store it whole";

/// What the layers that are still to be read may use.
pub struct Budget {
    bytes: u64,
    entries: usize,
    name_bytes: usize,
}

impl Budget {
    pub fn new(bytes: u64) -> Self {
        Self {
            bytes,
            entries: MAX_ENTRIES,
            name_bytes: MAX_NAMES_BYTES,
        }
    }

    fn spend(&mut self, entries: usize, name_bytes: usize) -> io::Result<()> {
        let too_many = || {
            refuse(format!(
                "the image has over {MAX_ENTRIES} files and folders"
            ))
        };
        let too_long = || refuse(format!("its paths come to over {MAX_NAMES_BYTES} bytes"));
        self.entries = self.entries.checked_sub(entries).ok_or_else(too_many)?;
        self.name_bytes = self
            .name_bytes
            .checked_sub(name_bytes)
            .ok_or_else(too_long)?;
        Ok(())
    }
}

fn refuse(reason: impl Into<String>) -> io::Error {
    io::Error::other(reason.into())
}

pub fn list(
    blob: impl Read,
    budget: &mut Budget,
    mut reply: impl FnMut(Reply) -> io::Result<()>,
) -> io::Result<()> {
    let headers_end = Some(MAX_HEADER_BYTES).into();
    let meter = Meter {
        max_bytes: budget.bytes,
        headers_end,
        ..Meter::default()
    };
    let mut stream = Metered {
        inner: decompressed(blob)?,
        meter: &meter,
        hash: Sha256::new(),
    };
    let mut earlier = HashMap::new();
    let mut folders = HashSet::new();
    let mut records = Records::default();
    let mut links = Links::default();
    for entry in tar::Archive::new(&mut stream).entries()? {
        let mut entry = entry?;
        if entry.header().entry_type().is_pax_global_extensions() {
            budget.spend(1, 0)?;
            continue;
        } else if entry.size() > meter.max_bytes {
            return Err(too_large());
        }
        meter.headers_end.set(None);
        let path = absolute(&entry.path_bytes())?;
        let kind = kind(&mut entry, &path, &earlier, &mut records, &mut links).map_err(
            |error| match error.raw_os_error() {
                Some(_) => error,
                None => refuse(format!("{path:.100}: {error}")),
            },
        )?;
        meter
            .headers_end
            .set(Some(meter.bytes.get().saturating_add(MAX_HEADER_BYTES)));

        // Docker makes the folders that a path implies, and each takes a block of the disk.
        let mut is_new = |folder: &&str| folders.insert(earlier.hasher().hash_one(folder));
        if kind == Kind::Folder {
            is_new(&path.as_str());
        }
        let above = path
            .rmatch_indices('/')
            .filter_map(|(end, _)| path.get(..end));
        let implied = above.take_while(is_new).count();
        let target_bytes = if let Kind::Symlink(target) = &kind {
            target.len()
        } else {
            0
        };
        budget.spend(1 + implied, path.len() + target_bytes)?;
        earlier.insert(path.clone(), kind.clone());
        reply(Reply::Entry(Entry { path, kind }))?;
    }
    records
        .installed(&earlier)
        .into_iter()
        .try_for_each(|file| reply(Reply::Installed(file.into())))?;
    links
        .0
        .into_iter()
        .map(Reply::Link)
        .try_for_each(&mut reply)?;
    // The digest also covers whatever follows the last entry.
    meter.headers_end.set(None);
    io::copy(&mut stream, &mut io::sink())?;
    let bytes = meter.bytes.get();
    budget.bytes = budget.bytes.saturating_sub(bytes);
    reply(Reply::Layer {
        diff_id: hex::encode(stream.hash.finalize()),
        bytes,
    })
}

fn kind(
    entry: &mut tar::Entry<impl Read>,
    path: &str,
    earlier: &HashMap<String, Kind>,
    records: &mut Records,
    links: &mut Links,
) -> io::Result<Kind> {
    check_prefix(entry.header())?;
    check_extensions(entry)?;
    let kind = entry.header().entry_type();
    let size = entry.size();
    let is_file = kind == EntryType::Regular && !entry.path_bytes().ends_with(b"/");
    let is_marker = path
        .rsplit('/')
        .next()
        .is_some_and(|name| name.starts_with(".wh."));
    let target = entry.link_name_bytes().unwrap_or_default().into_owned();
    Ok(match kind {
        EntryType::GNUSparse => return Err(refuse(SPARSE)),
        // This library returns these as entries if their magic number is unusual. Go applies them
        // to the next entry.
        EntryType::XHeader | EntryType::GNULongName | EntryType::GNULongLink => {
            return Err(refuse("its extended header is ambiguous"));
        }
        // Go reads the bytes after such a header as more entries, where this library skips them.
        _ if !is_file && size > 0 => return Err(refuse("it has content but is not a plain file")),
        _ if is_marker && size == 0 => Kind::Whiteout,
        _ if is_file && let Some(record) = records.room_for(path, size) => {
            entry.read_to_end(record)?;
            Kind::File(content::read(&mut record.as_slice(), size)?)
        }
        _ if is_file && Links::wants(path, size) => {
            let mut readme = Vec::new();
            entry.read_to_end(&mut readme)?;
            links.add(path, &readme);
            Kind::File(content::read(&mut readme.as_slice(), size)?)
        }
        _ if is_file => Kind::File(content::read(entry, size)?),
        EntryType::Regular | EntryType::Directory => Kind::Folder,
        EntryType::Symlink => Kind::Symlink(text(&target)?),
        EntryType::Link => match earlier.get(&absolute(&target)?) {
            Some(Kind::File(content)) => Kind::HardLink(content.clone()),
            Some(kind) => kind.clone(),
            None => return Err(refuse("it is a hard link to no earlier file of its layer")),
        },
        EntryType::Char | EntryType::Block | EntryType::Fifo => Kind::Special,
        _ => return Err(refuse("it is of an unknown type")),
    })
}

/// Where ustar keeps a path's folders, GNU keeps two times. Go takes those bytes for folders in a ustar
/// header of any version and in a GNU one whose times are not numbers, and takes fewer in star's.
fn check_prefix(header: &Header) -> io::Result<()> {
    const PREFIX_START: usize = 345;
    const STAR_PREFIX_BYTES: usize = 131;
    let is_time = |field: &[u8; 12]| match field {
        [0, ..] => true,
        [digits @ .., end] => {
            digits.iter().all(|digit| matches!(digit, b'0'..=b'7')) && b"\0 ".contains(end)
        }
    };
    let rest = &header.as_bytes()[PREFIX_START..];
    let is_clear = if rest.starts_with(&[0]) {
        true
    } else if let Some(gnu) = header.as_gnu() {
        is_time(&gnu.atime) && is_time(&gnu.ctime)
    } else {
        let is_cut = rest.ends_with(b"tar\0") && !rest[..=STAR_PREFIX_BYTES].contains(&0);
        header.as_ustar().is_some() && !is_cut
    };
    if is_clear {
        Ok(())
    } else {
        Err(refuse("its header's path is ambiguous"))
    }
}

/// Of two values for a key, Go takes the last and this library the first.
fn check_extensions(entry: &mut tar::Entry<impl Read>) -> io::Result<()> {
    let size = entry.size().to_string();
    let mut keys = HashSet::new();
    for extension in entry.pax_extensions()?.into_iter().flatten() {
        let extension = extension?;
        let key = extension.key_bytes();
        let value = extension.value_bytes();
        if key.starts_with(b"GNU.sparse.") {
            return Err(refuse(SPARSE));
        } else if !keys.insert(key) || (key == b"size" && value != size.as_bytes()) {
            return Err(refuse("its extended header is ambiguous"));
        }
    }
    Ok(())
}

fn text(bytes: &[u8]) -> io::Result<String> {
    if bytes.is_empty() || bytes.len() > MAX_PATH_BYTES || bytes.contains(&0) {
        return Err(refuse(format!(
            "a path is empty, holds NUL or is over {MAX_PATH_BYTES} bytes"
        )));
    }
    Ok(String::from_utf8_lossy(bytes).into())
}

fn absolute(bytes: &[u8]) -> io::Result<String> {
    let path = text(bytes)?;
    let parts: Vec<_> = path
        .split('/')
        .filter(|part| !["", "."].contains(part))
        .collect();
    if parts.contains(&"..") {
        return Err(refuse(format!("{path:.100}: a path may not hold ..")));
    }
    Ok(format!("/{}", parts.join("/")))
}
