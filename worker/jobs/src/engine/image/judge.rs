//! Applies every rule to an image's settings and files, so that a miner learns of all at once.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, Read};
use std::path::PathBuf;

use reax_protocol::screen::Format;
use reax_rules::engine::labels::LabelError;
use reax_rules::engine::static_check::{MAX_PINNED_BYTES, PinnedCopies, Settings};
use reax_rules::engine::{Notes, ScreenedFile, Track, labels, screen, static_check};
use reax_rules::{Blamed, Hotkey};
use sha2::{Digest, Sha256};

use super::candidate::Candidate;
use super::manifest;
use super::screen::Listing;
use super::shared::Shared;

/// Why the models to measure are not known.
#[derive(Debug, thiserror::Error)]
enum ModelsError {
    #[error("the label {}: {}", labels::MODELS, .0)]
    Label(LabelError),
    /// In the list that overrides the label.
    #[error(transparent)]
    Chosen(LabelError),
}

pub struct Judge<'a> {
    pub track: &'a Track,
    pub hotkey: Option<&'a Hotkey>,
    pub models: Option<&'a [String]>,
    pub snapshots: &'a BTreeMap<String, PathBuf>,
    /// Whether a snapshot could have lost a file unnoticed.
    pub may_lack_files: bool,
    pub shared: Shared,
}

impl Judge<'_> {
    /// Checks the hotkey label. If no hotkey is given to compare it with, a defect is only a warning.
    pub fn owner(&self, settings: &Settings) -> Result<Option<String>, Blamed> {
        match labels::check_hotkey(settings.label(labels::HOTKEY), self.hotkey) {
            Err(defect) if self.hotkey.is_some() => Err(Blamed::not_owner(defect.to_string())),
            checked => Ok(checked.err().map(|defect| defect.to_string())),
        }
    }

    /// The candidate, as yet without an image of Docker's.
    pub fn admit(&self, settings: &Settings, listing: &Listing) -> Result<Candidate, Blamed> {
        let warnings = self.owner(settings)?.into_iter().collect();
        let mut notes = Notes {
            warnings,
            ..Notes::default()
        };
        let mut findings = settings.findings(&mut notes);
        if settings.architecture != manifest::architecture() {
            notes
                .warnings
                .push(format!("the image is not for {}", manifest::architecture()));
        }
        let declared = self
            .declared(settings, &mut notes)
            .map_err(|defect| findings.push(defect.to_string()));
        let declared = declared.unwrap_or_default();
        let parents = labels::parents(settings.label(labels::PARENTS));
        let parents = parents
            .map_err(|defect| notes.title_bars.push(defect.to_string()))
            .unwrap_or_default();
        let ownership = labels::ownership(settings.label(labels::OWNERSHIP));
        let ownership = ownership
            .map_err(|defect| notes.warnings.push(defect.to_string()))
            .unwrap_or_default();

        findings.extend(self.file_findings(settings, listing, &declared, &mut notes)?);
        if !findings.is_empty() {
            return Err(Blamed::miner(findings.join(". ")));
        }
        let files = listing
            .layers
            .iter()
            .zip(&listing.common)
            .flat_map(|(layer, common)| {
                layer.iter().filter_map(|entry| {
                    let path = entry.path.clone();
                    let content = entry.content()?;
                    let is_common = common.contains(&path);
                    Some(ScreenedFile {
                        path,
                        size: content.size,
                        sha256: content.sha256.clone(),
                        is_common,
                        is_native: content.format == Some(Format::Native),
                    })
                })
            });
        let files = files.collect::<BTreeSet<_>>().into_iter().collect();
        Ok(Candidate {
            id: String::new(),
            declared,
            notes,
            files,
            labels: settings.labels.clone(),
            links: listing.links.clone(),
            parents,
            ownership,
            _pulled: None,
        })
    }

    fn declared(&self, settings: &Settings, notes: &mut Notes) -> Result<Vec<String>, ModelsError> {
        let labelled = self.track.declared(settings.label(labels::MODELS));
        let labelled = labelled.map_err(ModelsError::Label);
        let Some(models) = self.models else {
            return labelled;
        };
        let chosen = self.track.declared(Some(&models.join(",")));
        let chosen = chosen.map_err(ModelsError::Chosen)?;
        notes.warnings.extend(match labelled {
            Ok(names) if names == chosen => None,
            Ok(names) => Some(format!(
                "the worker will measure the label's {}",
                names.join(", ")
            )),
            Err(defect) => Some(defect.to_string()),
        });
        Ok(chosen)
    }

    fn file_findings(
        &self,
        settings: &Settings,
        Listing {
            layers, refusal, ..
        }: &Listing,
        declared: &[String],
        notes: &mut Notes,
    ) -> Result<Vec<String>, Blamed> {
        let unreadable = |error| Blamed::host(format!("cannot read a pinned snapshot: {error}"));
        let pinned = self.pinned_copies(declared).map_err(unreadable)?;
        let find = |pinned: &PinnedCopies, notes: &mut Notes| {
            let mut findings =
                static_check::pinned_file_findings(layers, &settings.working_dir, pinned, notes);
            findings.extend(screen::findings(layers, pinned, notes));
            findings.extend(refusal.clone());
            findings
        };
        let mut findings = find(&pinned, notes);
        // Unless the snapshots are complete, no file is compared with them.
        let rests_on_snapshots =
            || find(&PinnedCopies::default(), &mut Notes::default()).is_empty();
        if self.may_lack_files && !findings.is_empty() && rests_on_snapshots() {
            return Err(Blamed::host(format!(
                "a snapshot has no listing, so it may be the one that is wrong; run \
                 `reax-engine-eval prepare`: {}",
                findings.join(". ")
            )));
        }
        // The files may be that reference's own.
        if let Some(unknown) = self.shared.unknown.first().filter(|_| !findings.is_empty()) {
            if self.shared.has_failed {
                return Err(Blamed::host(format!(
                    "cannot learn the layers of the reference {unknown}"
                )));
            }
            findings.push(format!(
                "any layers shared with {unknown} count, as it is not at hand"
            ));
        }
        Ok(findings)
    }

    fn pinned_copies(&self, declared: &[String]) -> io::Result<PinnedCopies> {
        let mut hashes = BTreeSet::new();
        for folder in self.snapshots.values().collect::<BTreeSet<_>>() {
            // A missing folder must not read as a snapshot without these files.
            folder.read_dir()?;
            for name in static_check::PINNED_NAMES {
                let mut file = match File::open(folder.join(name)) {
                    Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                    file => file?.take(MAX_PINNED_BYTES + 1),
                };
                let mut hash = Sha256::new();
                io::copy(&mut file, &mut hash)?;
                hashes.insert((name.into(), hex::encode(hash.finalize())));
            }
        }
        let is_complete = declared
            .iter()
            .all(|name| self.snapshots.contains_key(name));
        Ok(PinnedCopies {
            hashes,
            is_complete,
        })
    }
}
