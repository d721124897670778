//! An image pinned by its digest, and the commitment that names one.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::limits::MAX_COMMITMENT_BYTES;

const MAX_NAME_BYTES: usize = 255;
const DOCKER_HUB: &str = "docker.io";

#[derive(Debug, thiserror::Error, PartialEq, Eq)]
pub enum ImageRefError {
    #[error("pin the image by its digest: NAME@sha256: and 64 lower-case hex digits")]
    Digest,
    #[error("an image's name has only a-z, 0-9 and ._/- and perhaps a host's port, and no tag")]
    Name,
    #[error(
        "the commitment would have {0} bytes, over {MAX_COMMITMENT_BYTES}; shorten the image's name"
    )]
    TooLong(usize),
}

/// A SHA-256 as 64 lower-case hex digits, without a prefix.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Digest(String);

/// `name@sha256:digest`. The name is safe in a URL and as an argument.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct ImageRef {
    name: String,
    pub digest: Digest,
}

impl Digest {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for Digest {
    type Error = ImageRefError;

    fn try_from(text: String) -> Result<Self, ImageRefError> {
        let is_hash = text.len() == 64 && text.chars().all(|c| matches!(c, '0'..='9' | 'a'..='f'));
        if is_hash {
            Ok(Self(text))
        } else {
            Err(ImageRefError::Digest)
        }
    }
}

impl ImageRef {
    /// For a digest whose image's name is not known.
    pub(crate) fn unnamed(digest: Digest) -> Self {
        Self {
            name: "unnamed".into(),
            digest,
        }
    }

    /// The registry's host, with its port. Docker reads a first part without a dot or a port as a
    /// Docker Hub account.
    pub fn registry(&self) -> &str {
        match self.name.split_once('/') {
            Some(("index.docker.io", _)) => DOCKER_HUB,
            Some((host, _)) if host.contains(['.', ':']) || host == "localhost" => host,
            _ => DOCKER_HUB,
        }
    }

    /// The name within its registry.
    pub fn repository(&self) -> String {
        let path = match self.name.split_once('/') {
            Some((host, path)) if host == self.registry() || host == "index.docker.io" => path,
            _ => &self.name,
        };
        let is_official = self.registry() == DOCKER_HUB && !path.contains('/');
        if is_official {
            format!("library/{path}")
        } else {
            path.into()
        }
    }

    pub fn commitment_text(&self, track: &str) -> Result<String, ImageRefError> {
        let text = format!("reax-eng/1:{track}:{self}");
        if text.len() > MAX_COMMITMENT_BYTES {
            Err(ImageRefError::TooLong(text.len()))
        } else {
            Ok(text)
        }
    }
}

fn is_name(name: &str) -> bool {
    let is_part = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && part
                .chars()
                .all(|c| matches!(c, 'a'..='z' | '0'..='9' | '.' | '_' | '-'))
    };
    let is_port =
        |port: &str| port.bytes().all(|b| b.is_ascii_digit()) && port.parse::<u16>().is_ok();
    let parts_hold = match name.split_once('/') {
        None => is_part(name),
        Some((first, path)) => {
            let (host, port) = first.split_once(':').unwrap_or((first, "0"));
            is_part(host) && is_port(port) && path.split('/').all(is_part)
        }
    };
    parts_hold && name.len() <= MAX_NAME_BYTES && !name.contains("..")
}

impl FromStr for ImageRef {
    type Err = ImageRefError;

    fn from_str(text: &str) -> Result<Self, ImageRefError> {
        let (name, digest) = text.split_once("@sha256:").ok_or(ImageRefError::Digest)?;
        let digest = digest.to_owned().try_into()?;
        if is_name(name) {
            Ok(Self {
                name: name.into(),
                digest,
            })
        } else {
            Err(ImageRefError::Name)
        }
    }
}

impl TryFrom<String> for ImageRef {
    type Error = ImageRefError;

    fn try_from(text: String) -> Result<Self, ImageRefError> {
        text.parse()
    }
}

impl fmt::Display for ImageRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@sha256:{}", self.name, self.digest.0)
    }
}

impl From<ImageRef> for String {
    fn from(image: ImageRef) -> Self {
        image.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn image(name: &str) -> Result<ImageRef, ImageRefError> {
        format!("{name}@sha256:{}", "ab".repeat(32)).parse()
    }

    #[test]
    fn the_registry_is_read_as_docker_reads_it() {
        let cases = [
            ("engine", "docker.io"),
            ("me/engine", "docker.io"),
            ("ghcr.io", "docker.io"),
            ("index.docker.io/me/engine", "docker.io"),
            ("ghcr.io/me/engine", "ghcr.io"),
            ("ghcr.io.example/me", "ghcr.io.example"),
            ("localhost/engine", "localhost"),
            ("box:5000/engine", "box:5000"),
        ];
        for (name, registry) in cases {
            assert_eq!(image(name).unwrap().registry(), registry);
        }
    }

    #[test]
    fn a_repository_has_no_host_and_on_docker_hub_an_account() {
        let cases = [
            ("engine", "library/engine"),
            ("docker.io/engine", "library/engine"),
            ("me/engine", "me/engine"),
            ("index.docker.io/me/engine", "me/engine"),
            ("box:5000/engine", "engine"),
        ];
        for (name, repository) in cases {
            assert_eq!(image(name).unwrap().repository(), repository);
        }
    }

    #[test]
    fn tags_capitals_and_odd_paths_are_refused() {
        for name in [
            "me/engine:v1",
            "engine:5",
            "Me/engine",
            "a//b",
            "a/../b",
            "-a",
            "",
            "a:+1/b",
            "a/",
        ] {
            assert_eq!(image(name), Err(ImageRefError::Name), "{name}");
        }
        assert_eq!(
            "me/engine@sha256:AB".parse::<ImageRef>(),
            Err(ImageRefError::Digest)
        );
    }

    #[test]
    fn a_commitment_may_have_128_bytes_and_no_more() {
        let text = |length| {
            image(&"a".repeat(length))
                .unwrap()
                .commitment_text("dm-all")
        };
        assert_eq!(text(38).unwrap().len(), 128);
        assert_eq!(text(39), Err(ImageRefError::TooLong(129)));
    }
}
