//! A backup as a tar that is encrypted with age.

use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::str::FromStr;
use std::sync::Arc;

use anyhow::{Context, anyhow};
use reax_common::files;

use super::contents::Part;
use crate::exit;

const MAX_IDENTITY_BYTES: usize = 64 << 10;

/// A public key of age's: a classic one, or a post-quantum one.
#[derive(Clone)]
pub struct Recipient(Arc<dyn age::Recipient + Send + Sync>);

impl FromStr for Recipient {
    type Err = &'static str;

    #[expect(
        deprecated,
        reason = "the age of Debian and Ubuntu makes only classic keys"
    )]
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let classic = text
            .parse::<age::x25519::Recipient>()
            .map(|key| Self(Arc::new(key)));
        let key = classic.or_else(|_| {
            text.parse::<age::pq::Recipient>()
                .map(|key| Self(Arc::new(key)))
        });
        key.or(Err("it must be the public key that age-keygen prints"))
    }
}

pub fn encrypt_parts(parts: &[Part], recipients: &[Recipient], to: &File) -> anyhow::Result<()> {
    let encryptor = age::Encryptor::with_recipients(recipients.iter().map(|key| &*key.0 as _))?;
    let mut archive = tar::Builder::new(encryptor.wrap_output(BufWriter::new(to))?);
    for part in parts {
        append(&mut archive, part)
            .with_context(|| format!("cannot copy {}", part.path.display()))?;
    }
    Ok(archive.into_inner()?.finish()?.flush()?)
}

fn append(archive: &mut tar::Builder<impl Write>, part: &Part) -> io::Result<()> {
    for entry in part.entries() {
        let (entry, name) = entry?;
        if name.as_os_str().is_empty() {
            continue;
        }
        // The size is that of the open file, which `pool add` may replace meanwhile.
        let file = File::open(entry.path())?;
        let mut header = tar::Header::new_gnu();
        header.set_metadata(&file.metadata()?);
        header.set_mode(part.mode_of(&entry));
        let size = header.size()?;
        archive.append_data(&mut header, name, file.take(size))?;
    }
    Ok(())
}

/// `dir` must be new and absolute. It comes into being only if the whole file is as it was written.
pub fn unpack_backup(file: &Path, identity: &Path, dir: &Path) -> anyhow::Result<()> {
    let parent = dir.parent().context("name a new folder")?;
    if dir.exists() {
        return Err(exit::refused(anyhow!(
            "{} exists already; `restore` replaces nothing",
            dir.display()
        )));
    }
    anyhow::ensure!(
        !file.is_dir(),
        "{} is not encrypted, and needs only `catch-up`",
        file.display()
    );
    let read_identities = || {
        let text = files::read_text(identity, MAX_IDENTITY_BYTES)?;
        anyhow::Ok(age::IdentityFile::from_buffer(text.as_bytes())?.into_identities()?)
    };
    let identities = read_identities()
        .with_context(|| format!("cannot read the identity {}", identity.display()))?;
    let decrypt = || {
        let decryptor = age::Decryptor::new_buffered(BufReader::new(File::open(file)?))?;
        anyhow::Ok(decryptor.decrypt(identities.iter().map(|identity| &**identity as _))?)
    };
    let plain = decrypt().with_context(|| format!("cannot decrypt {}", file.display()))?;
    let unpack = || {
        files::create_private_dir(parent)?;
        let new = tempfile::Builder::new()
            .prefix(".restore-")
            .permissions(PermissionsExt::from_mode(0o700))
            .tempdir_in(parent)?;
        let mut archive = tar::Archive::new(plain);
        archive.unpack(new.path())?;
        // Only its last chunk shows that a file is not cut short.
        io::copy(&mut archive.into_inner(), &mut io::sink())?;
        fs::rename(new.path(), dir)
    };
    unpack().with_context(|| format!("cannot unpack {}", file.display()))
}
