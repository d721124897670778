//! The evidence on an engine's image: its labels, its files, and its source.

use reax_jobs::engine::is_native;
use reax_rules::engine::{Entry, ScreenedFile, quoted};
use reax_store::notes::{ImageTexts, Rebuilt};
use reax_store::{Store, StoreError};

use super::row::{Evidence, EvidenceSource, concern, fact};

/// `review --files` lists them all.
const MAX_LISTED: usize = 12;

/// The paths of an image's native files that its latest rebuild has not given.
pub struct Unrebuilt {
    pub own: Vec<String>,
    /// Only the image says that a package or a base has brought these, by their paths or by a record in it.
    pub packaged: Vec<String>,
}

pub fn unrebuilt_natives(store: &Store, entry: &Entry) -> Result<Unrebuilt, StoreError> {
    let rebuilt = store.note::<Rebuilt>(entry.digest().as_str())?;
    let matched = rebuilt.map(|rebuilt| rebuilt.matched).unwrap_or_default();
    let mut files = store.engine_files(entry.id)?;
    files.retain(|file| is_native(file) && !matched.contains(&file.sha256));
    // A package's byte code is listed with its other code.
    files.retain(|file| !file.is_common || file.is_native || !file.path.ends_with(".pyc"));
    let paths = |is_common| {
        files
            .iter()
            .filter(|file| file.is_common == is_common)
            .map(|file| file.path.clone())
            .collect()
    };
    Ok(Unrebuilt {
        own: paths(false),
        packaged: paths(true),
    })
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
        let due = |text: String| Evidence {
            is_concern: is_due,
            ..fact(TOPIC, text)
        };
        let Unrebuilt { own, packaged } = unrebuilt_natives(self.store, entry)?;
        let mut rows = Vec::new();
        match self.store.note(entry.digest().as_str())? {
            Some(Rebuilt {
                at,
                toolchain,
                build_line,
                matched,
                problems,
            }) => {
                let count = matched.len();
                let line = quoted(&build_line);
                rows.push(fact(TOPIC, format!("native files that came out byte for byte: {count}, by {line} in {toolchain:.19}, at {at:.0}")));
                rows.extend(problems.into_iter().map(|problem| concern(TOPIC, problem)));
            }
            None if own.is_empty() => rows.push(fact(TOPIC, "it shows no native file as its own")),
            None => rows.push(due(format!(
                "native files not rebuilt: {}; give --source, --toolchain and --build",
                own.len()
            ))),
        }
        rows.extend(packaged.first().map(|example| {
            due(format!(
                "native files that pass for a package's, on the image's word: {}, such as {}",
                packaged.len(),
                quoted(example)
            ))
        }));
        Ok(rows)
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
