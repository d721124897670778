//! The evidence on an engine's image: its labels, its files, and its source.

use reax_jobs::engine::is_native;
use reax_rules::engine::{Entry, ScreenedFile, quoted};
use reax_store::notes::{ImageTexts, Rebuilt};
use reax_store::{Store, StoreError};

use super::row::{Evidence, EvidenceSource, concern, fact};

/// `review --files` lists them all.
const MAX_LISTED: usize = 12;

/// The image's own native files that its latest rebuild has not given.
pub fn unrebuilt_natives(store: &Store, entry: &Entry) -> Result<Vec<String>, StoreError> {
    let rebuilt = store.note::<Rebuilt>(entry.digest().as_str())?;
    let matched = rebuilt.map(|rebuilt| rebuilt.matched).unwrap_or_default();
    let files = store.engine_files(entry.id)?.into_iter();
    let natives = files.filter(|file| is_native(file) && !file.is_common);
    Ok(natives
        .map(|file| file.path)
        .filter(|path| !matched.contains(path))
        .collect())
}

impl EvidenceSource<'_> {
    pub(super) fn image_rows(
        &self,
        entry: &Entry,
        is_award: bool,
    ) -> Result<Vec<Evidence>, StoreError> {
        let files = self.store.engine_files(entry.id)?;
        let texts = self.store.note(&entry.id.0.to_string())?;
        let mut rows = texts.map_or_else(
            || vec![fact("labels", "they were not kept when it was screened")],
            text_rows,
        );
        rows.extend(file_rows(&files));
        if let Some(source) = self.source {
            let findings = source.findings(&files);
            rows.extend(
                (findings.is_empty())
                    .then(|| fact("source", "no name is missing, and no code differs")),
            );
            rows.extend(
                findings
                    .iter()
                    .map(|finding| concern("source", finding.to_string())),
            );
        }
        rows.extend(self.rebuild_rows(entry, is_award)?);
        Ok(rows)
    }

    fn rebuild_rows(&self, entry: &Entry, is_award: bool) -> Result<Vec<Evidence>, StoreError> {
        const TOPIC: &str = "rebuild";
        let is_due = self.source.is_some() || is_award && !self.state.is_source_checked(entry.id);
        let Some(rebuilt) = self.store.note::<Rebuilt>(entry.digest().as_str())? else {
            return Ok(vec![match unrebuilt_natives(self.store, entry)?.len() {
                0 => fact(TOPIC, "it has no native file of its own"),
                count => Evidence {
                    is_concern: is_due,
                    ..fact(
                        TOPIC,
                        format!(
                            "native files not rebuilt: {count}; give --source, --toolchain and --build"
                        ),
                    )
                },
            }]);
        };
        let Rebuilt {
            at,
            toolchain,
            build_line,
            matched,
            problems,
        } = rebuilt;
        let summary = format!(
            "native files that came out byte for byte: {}, by {} in {toolchain:.19}, at {at:.0}",
            matched.len(),
            quoted(&build_line)
        );
        let problems = problems.into_iter().map(|problem| concern(TOPIC, problem));
        Ok([fact(TOPIC, summary)].into_iter().chain(problems).collect())
    }
}

fn text_rows(ImageTexts { labels, links }: ImageTexts) -> Vec<Evidence> {
    let label_row = |(name, value): &(String, String)| {
        fact("labels", format!("{} is {}", quoted(name), quoted(value)))
    };
    let mut rows: Vec<_> = labels.iter().map(label_row).collect();
    rows.extend(links.iter().map(|link| {
        fact(
            "source link",
            format!("{} in {}", link.url, quoted(&link.path)),
        )
    }));
    rows.extend(
        links
            .is_empty()
            .then(|| fact("source link", "no README in the image has one")),
    );
    rows
}

fn file_rows(files: &[ScreenedFile]) -> Vec<Evidence> {
    const TOPIC: &str = "files";
    let mut own: Vec<_> = files.iter().filter(|file| !file.is_common).collect();
    own.sort_by_key(|file| (!is_native(file), std::cmp::Reverse(file.size)));
    let bytes: u64 = own.iter().map(|file| file.size).sum();
    let summary = format!(
        "{} of its own, with {bytes} bytes, and {} of packages",
        own.len(),
        files.len() - own.len()
    );
    let mut rows = vec![fact(TOPIC, summary)];
    rows.extend(own.iter().take(MAX_LISTED).map(|file| {
        let kind = if is_native(file) { ", native" } else { "" };
        fact(
            TOPIC,
            format!("{}, {} bytes{kind}", quoted(&file.path), file.size),
        )
    }));
    rows.extend((own.len() > MAX_LISTED).then(|| fact(TOPIC, "--files lists the rest")));
    rows
}
