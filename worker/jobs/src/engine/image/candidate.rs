//! An image that has passed the checks, and how far an image is taken.

use std::collections::BTreeMap;

use reax_protocol::screen::Link;
use reax_rules::engine::labels::{Ownership, Parent};
use reax_rules::engine::{Notes, ScreenedFile};

use super::docker::Pulled;

/// Whether an image is only screened or also pulled, and whether Docker keeps it afterwards.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FetchDepth {
    /// Docker is not told of it, so the [`Candidate`] has no id.
    Screened,
    /// It stays afterwards if Docker had it before.
    Borrowed,
    /// Its name goes afterwards in any case, since a killed worker may have left it.
    Pulled,
}

/// An admitted image. If it was pulled it goes when this is dropped, so drop its containers first.
pub struct Candidate {
    /// Docker's image id.
    pub id: String,
    /// In the track's order.
    pub declared: Vec<String>,
    pub notes: Notes,
    /// Every version of every file in the layers that no reference has, sorted by path.
    pub files: Vec<ScreenedFile>,
    pub labels: BTreeMap<String, String>,
    /// In its own READMEs.
    pub links: Vec<Link>,
    pub parents: Vec<Parent>,
    pub ownership: Vec<Ownership>,
    pub(crate) _pulled: Option<Pulled>,
}
