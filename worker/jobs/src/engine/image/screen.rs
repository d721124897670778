//! An image's own files, from the listing of its layers.

use std::collections::HashSet;

use reax_common::text::error_chain;
use reax_protocol::screen::{Entry, Link, Request};
use reax_rules::Blamed;
use reax_rules::engine::{is_system_file, quoted};

use super::host::Images;
use super::layers::{Listed, ScreenError, Staging, list_layers};
use super::shared::Shared;
use crate::model_files::folder;

const BLOCK_BYTES: u64 = 4096;
/// A tar without entries.
const EMPTY_LAYER: [u8; 1024] = [0; 1024];

#[derive(Default)]
pub struct Listing {
    /// The layers that no reference has, lowest first.
    pub layers: Vec<Vec<Entry>>,
    /// For each of `layers`, the paths that came with a package or a common base.
    pub common: Vec<HashSet<String>>,
    /// Those in READMEs that are not common.
    pub links: Vec<Link>,
    /// About how much of a disk all listed layers take once unpacked.
    pub disk_bytes: u64,
    /// Why the screen stopped before the end.
    pub refusal: Option<String>,
}

impl Images<'_> {
    /// `diff_ids` are those that the image's config claims, for all its layers.
    pub async fn screen(
        &self,
        staging: Staging,
        request: &Request,
        diff_ids: &[String],
        shared: &Shared,
    ) -> Result<Listing, Blamed> {
        let mut listing = Listing::default();
        if request.layers.is_empty() {
            return Ok(listing);
        }
        let outcome = list_layers(self.sandbox, &staging, request).await;
        drop(staging);
        let (layers, mut refusal) = match outcome {
            Ok(listed) => listed,
            Err(cause) => return Err(self.blame_screen(cause).await),
        };
        let mut layers = layers.into_iter();
        for &place in &request.layers {
            let number = format!("layer {} of {}", place + 1, diff_ids.len());
            let Some(Listed {
                entries,
                mut installed,
                mut links,
                diff_id,
                bytes,
            }) = layers.next()
            else {
                let reason = quoted(&refusal.take().unwrap_or_default());
                listing.refusal = Some(format!("{number} is refused: {reason}"));
                break;
            };
            if diff_ids.get(place) != Some(&diff_id) {
                listing.refusal =
                    Some(format!("{number} is not the one in the config; build anew"));
                break;
            }
            let blocks = entries.len() as u64 * BLOCK_BYTES;
            listing.disk_bytes = listing
                .disk_bytes
                .saturating_add(bytes)
                .saturating_add(blocks);
            if !shared.diff_ids.contains(&diff_id) {
                let is_base = self.rules.title.common_layers.contains(&diff_id);
                let paths = entries.iter().map(|entry| &entry.path);
                installed.extend(
                    paths
                        .filter(|path| is_base || is_system_file(path))
                        .cloned(),
                );
                links.retain(|link| !installed.contains(&link.path));
                listing.links.extend(links);
                listing.common.push(installed);
                listing.layers.push(entries);
            }
        }
        Ok(listing)
    }

    /// The control is the screen of an empty layer.
    async fn blame_screen(&self, cause: ScreenError) -> Blamed {
        let control = async {
            let staging = Staging::new(self.workdir)?;
            folder::write_readable(&staging.file(0), &EMPTY_LAYER)?;
            let request = Request {
                saved: false,
                layers: vec![0],
                max_bytes: u64::MAX,
            };
            list_layers(self.sandbox, &staging, &request).await
        };
        match control.await {
            Ok(_) => Blamed::unknown("the screen of the layers failed")
                .with_detail(Some(error_chain(&cause))),
            Err(cause) => Blamed::host(format!(
                "the screen fails without the image too: {}",
                error_chain(&cause)
            )),
        }
    }
}
