//! Identifies the licence files of a model folder among all the texts of the SPDX list.

use std::io;

use reax_protocol::inspect::{LICENCE_FILES, LicenceFile, MAX_LICENCE_BYTES};
use spdx::detection::{LicenseType, Store, TextData};

use crate::error::ModelError;
use crate::folder::Folder;
use crate::package::listing::Listing;

/// The share of word pairs that two texts must have in common; the library's own default.
const MIN_SIMILARITY: f32 = 0.9;
const APACHE: &str = "Apache-2.0";

/// One for each licence file at the root that is not empty.
pub(crate) fn identify(folder: &Folder, listing: &Listing) -> Result<Vec<LicenceFile>, ModelError> {
    let store = known_texts()?;
    let mut licences = Vec::new();
    for name in LICENCE_FILES {
        let spdx_id = match listing.files.get(name) {
            None | Some(0) => continue,
            Some(&size) if size > MAX_LICENCE_BYTES => None,
            Some(_) => {
                let bytes = folder.text(name, MAX_LICENCE_BYTES)?;
                // The library finds titles and copyright lines by the line feeds around them.
                let text = String::from_utf8_lossy(&bytes).replace("\r\n", "\n");
                let closest = store.analyze(&TextData::new(&text));
                (closest.score >= MIN_SIMILARITY).then(|| closest.name.to_owned())
            }
        };
        licences.push(LicenceFile {
            name: name.into(),
            spdx_id,
        });
    }
    Ok(licences)
}

fn known_texts() -> Result<Store, ModelError> {
    let broken = |cause: String| ModelError::io("the SPDX list", io::Error::other(cause));
    let mut store = Store::load_inline().map_err(|cause| broken(cause.to_string()))?;
    // Many leave out Apache's appendix, and the rest is closer to Pixar's licence than to the whole.
    let terms = store.get_original(APACHE).and_then(|whole| {
        let last = whole
            .lines()
            .iter()
            .position(|line| line.contains("END OF TERMS"))?;
        Some(whole.with_view(0, last + 1))
    });
    let terms = terms.ok_or_else(|| broken(format!("it lacks {APACHE}")))?;
    store
        .add_variant(APACHE, LicenseType::Alternate, terms)
        .map_err(|cause| broken(cause.to_string()))?;
    Ok(store)
}
