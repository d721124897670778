//! Takes a candidate's image from its registry or from Docker, through every check.

use std::collections::BTreeMap;
use std::path::PathBuf;

use reax_protocol::screen::{Request, SAVED_IMAGE};
use reax_rules::engine::Commitment;
use reax_rules::{Blamed, Hotkey, ImageRef};
use tokio::time::timeout;

use super::candidate::{Candidate, FetchDepth};
use super::docker::{Local, Pulled};
use super::host::Images;
use super::judge::Judge;
use super::layers::Staging;
use super::manifest::{Layer, Manifest, compressed_bytes};
use super::registry::{ImageError, Repository};
use super::shared::{self, Shared};
use crate::model_files::folder;

impl Images<'_> {
    /// The Docker image id of a reference, pulled if need be and kept. Any failure is the host's.
    pub async fn reference(&self, image: &ImageRef) -> Result<String, Blamed> {
        self.docker_images().reference(image).await
    }

    /// Everything before a candidate runs. `snapshots` are the pinned folders at hand, by model
    /// name. Without a `hotkey` its label's absence is a warning. `models` overrides that label.
    #[tracing::instrument(name = "screen", skip_all)]
    pub async fn admit(
        &self,
        image: &ImageRef,
        hotkey: Option<&Hotkey>,
        models: Option<&[String]>,
        snapshots: &BTreeMap<String, PathBuf>,
    ) -> Result<Candidate, Blamed> {
        self.or_blame(image, self.docker_images().allows(image))
            .await?;
        let shared = Shared::of(self.track, self.docker_images()).await;
        self.take(
            image,
            &Judge {
                track: self.track,
                hotkey,
                models,
                snapshots,
                may_lack_files: false,
                shared,
            },
            FetchDepth::Borrowed,
        )
        .await
    }

    /// The same for a committed image. It is a host fault if any reference's layers are unknown,
    /// since their files would be taken for the miner's own and held against the miner.
    #[tracing::instrument(name = "screen", skip_all)]
    pub async fn admit_entry(
        &self,
        Commitment { image, hotkey, .. }: &Commitment,
        snapshots: &BTreeMap<String, PathBuf>,
        are_listed: bool,
        depth: FetchDepth,
    ) -> Result<Candidate, Blamed> {
        self.or_blame(image, self.docker_images().allows(image))
            .await?;
        let shared = Shared::of(self.track, self.docker_images()).await;
        if let Some(unknown) = shared.unknown.first() {
            return Err(Blamed::host(format!(
                "cannot learn the layers of the reference {unknown}"
            )));
        }
        let judge = Judge {
            track: self.track,
            hotkey: Some(hotkey),
            models: None,
            snapshots,
            may_lack_files: !are_listed,
            shared,
        };
        self.take(image, &judge, depth).await
    }

    async fn take(
        &self,
        image: &ImageRef,
        judge: &Judge<'_>,
        depth: FetchDepth,
    ) -> Result<Candidate, Blamed> {
        if self.pull {
            self.admit_published(image, judge, depth).await
        } else {
            self.admit_local(image, judge, depth).await
        }
    }

    async fn admit_published(
        &self,
        image: &ImageRef,
        judge: &Judge<'_>,
        depth: FetchDepth,
    ) -> Result<Candidate, Blamed> {
        let mut repository = self
            .or_blame(image, Repository::of(image, self.rules))
            .await?;
        let manifest = Manifest::fetch(&mut repository, &image.digest).await;
        let manifest = self.or_blame(image, manifest).await?;
        judge.owner(&manifest.settings)?;
        let bytes = compressed_bytes(&manifest.layers);
        check_size("compressed", bytes, self.rules.max_compressed_bytes)?;

        let layers = manifest.layers.iter().enumerate();
        let own: Vec<_> = layers
            .filter(|(_, layer)| !judge.shared.layers.contains(layer))
            .collect();
        tracing::info!("screening {image}");
        let staging = self.stage(image, &mut repository, &own).await?;
        let has_zstd = own.iter().any(|(place, _)| staging.is_zstd(place));
        let request = self.request(false, own.iter().map(|(place, _)| *place));
        let listing = self
            .screen(staging, &request, &manifest.diff_ids(), &judge.shared)
            .await?;
        let screened = judge.admit(&manifest.settings, &listing)?;
        if depth == FetchDepth::Screened {
            return Ok(screened);
        }

        let own_bytes = compressed_bytes(own.iter().map(|(_, layer)| *layer));
        let needed_bytes = own_bytes.saturating_add(listing.disk_bytes);
        let (local, pulled) = self
            .pull_screened(image, &manifest, needed_bytes, has_zstd, depth)
            .await?;
        check_size("unpacked", local.bytes, self.rules.max_unpacked_bytes)?;
        // Docker's reading of the config is the one that runs, and an odd config can have two.
        if local.diff_ids != manifest.diff_ids() {
            return Err(Blamed::miner(
                "the config is ambiguous; build the image anew",
            ));
        }
        Ok(Candidate {
            id: local.id,
            _pulled: pulled,
            ..judge.admit(&local.settings, &listing)?
        })
    }

    /// Downloads the layers, each to a file that is named by its place.
    async fn stage(
        &self,
        image: &ImageRef,
        repository: &mut Repository,
        layers: &[(usize, &Layer)],
    ) -> Result<Staging, Blamed> {
        let staging = Staging::new(self.workdir).map_err(Into::into);
        let staging = self.or_blame(image, staging).await?;
        let download = async {
            for (place, layer) in layers {
                let mut file = folder::create_readable(&staging.file(place))?;
                repository
                    .download("blobs", &layer.blob, layer.compressed_bytes, &mut file)
                    .await?;
            }
            Ok(())
        };
        let Ok(outcome) = timeout(self.docker_images().time_limit(), download).await else {
            return Err(self.blame_overdue(image, staging.bytes()).await);
        };
        self.or_blame(image, outcome).await.map(|()| staging)
    }

    /// The image, and its guard unless it is to stay.
    async fn pull_screened(
        &self,
        image: &ImageRef,
        manifest: &Manifest,
        needed_bytes: u64,
        has_zstd: bool,
        depth: FetchDepth,
    ) -> Result<(Local, Option<Pulled>), Blamed> {
        let docker_images = self.docker_images();
        // Given an index, Docker might choose another image than the one that was screened.
        let mut exact = image.clone();
        exact.digest = manifest.digest.clone();
        let present = match docker_images.find(&exact).await {
            Ok(None) => docker_images.find_id(&manifest.config_digest).await,
            found => found,
        };
        let is_reference = shared::references(self.track).contains(&exact);
        let guard = || Pulled {
            docker: self.docker.clone(),
            image: exact.clone(),
        };
        if let Some(local) = self.or_blame(image, present).await? {
            return Ok((
                local,
                (depth == FetchDepth::Pulled && !is_reference).then(guard),
            ));
        }
        self.check_free_space(needed_bytes).await?;
        let pulled = (!is_reference).then(guard);
        tracing::info!("pulling {image}");
        match docker_images.pull(&exact).await {
            Ok(local) => Ok((local, pulled)),
            Err(failure) => Err(self.blame_pull(image, failure, has_zstd).await),
        }
    }

    async fn admit_local(
        &self,
        image: &ImageRef,
        judge: &Judge<'_>,
        depth: FetchDepth,
    ) -> Result<Candidate, Blamed> {
        let absent = "Docker has no image with this repo digest or id, and pulling is off";
        let local = self
            .or_blame(image, self.docker_images().find(image).await)
            .await?;
        let local = local.ok_or_else(|| match depth {
            // It was there for its screen, and no miner can take it away.
            FetchDepth::Pulled => Blamed::host(absent),
            _ => Blamed::unknown(absent),
        })?;
        judge.owner(&local.settings)?;
        check_size("unpacked", local.bytes, self.rules.max_unpacked_bytes)?;

        let layers = local.diff_ids.iter().enumerate();
        let own = layers.filter(|(_, diff_id)| !judge.shared.diff_ids.contains(*diff_id));
        let request = self.request(true, own.map(|(place, _)| place));
        let save = async {
            let staging = Staging::new(self.workdir)?;
            if !request.layers.is_empty() {
                self.docker_images()
                    .save(&local.id, &staging.file(SAVED_IMAGE))
                    .await?;
            }
            Ok(staging)
        };
        tracing::info!("screening {image}");
        let staging = self.or_blame(image, save.await).await?;
        let listing = self
            .screen(staging, &request, &local.diff_ids, &judge.shared)
            .await?;
        Ok(Candidate {
            id: local.id,
            ..judge.admit(&local.settings, &listing)?
        })
    }

    fn request(&self, saved: bool, layers: impl Iterator<Item = usize>) -> Request {
        Request {
            saved,
            layers: layers.collect(),
            max_bytes: self.rules.max_unpacked_bytes,
        }
    }

    /// Decides whose fault a failure is.
    async fn or_blame<T>(
        &self,
        image: &ImageRef,
        result: Result<T, ImageError>,
    ) -> Result<T, Blamed> {
        match result {
            Ok(value) => Ok(value),
            Err(failure) => Err(self.blame(image, failure).await),
        }
    }
}

fn check_size(state: &str, bytes: u64, max_bytes: u64) -> Result<(), Blamed> {
    if bytes <= max_bytes {
        return Ok(());
    }
    Err(Blamed::miner(format!(
        "it has {bytes} bytes {state}, over {max_bytes}; make it smaller"
    )))
}
