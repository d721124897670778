//! How much of earlier entries a model holds, and whom its README credits. It is slow to gather, and raises
//! a concern only where the lineage has raised one.

use reax_common::text::error_chain;
use reax_jobs::model_files::Models;
use reax_rules::engine::quoted;
use reax_rules::model::copies::{Likeness, claims};
use reax_rules::model::{Entry, ProbeKey};

use super::row::{Evidence, concern, fact};
use crate::config::paths;
use crate::owner::context::OwnerContext;

const MAX_SHARES: usize = 3;
const MAX_CREDIT_LINES: usize = 6;
const CREDIT_WORDS: [&str; 8] = [
    "base_model",
    "based on",
    "built on",
    "credit",
    "derive",
    "fine-tune",
    "merge",
    "uid",
];

pub async fn origins_of(context: &OwnerContext, entry: &Entry) -> anyhow::Result<Vec<Evidence>> {
    let mut rows = merge_rows(context, entry)?;
    rows.extend(credit_rows(context, entry).await?);
    Ok(rows)
}

/// The earlier entries whose change from this entry's base is most like its own.
fn merge_rows(context: &OwnerContext, entry: &Entry) -> anyhow::Result<Vec<Evidence>> {
    const TOPIC: &str = "merge share";
    let store = context.store();
    let key = ProbeKey::of_secret(&paths::read_secret(&context.config)?);
    let load = |model| match store.fingerprinted(model)? {
        Some(_) => store.fingerprint(&key, model).map(Some),
        None => Ok(None),
    };
    let base = entry
        .fingerprint()
        .map(|hashes| load(&hashes.nearest_base.model));
    let Some((base, own)) = base
        .transpose()?
        .flatten()
        .zip(load(&entry.commitment.model)?)
    else {
        return Ok(vec![fact(
            TOPIC,
            "not known, as it has no fingerprint here",
        )]);
    };
    let mut alike = Vec::new();
    for earlier in claims::earlier(&context.state.model, entry) {
        let theirs = load(&earlier.commitment.model)?;
        let likeness = theirs.and_then(|theirs| Likeness::of(&base, &theirs, &own));
        alike.extend(likeness.map(|likeness| (earlier.commitment.uid, likeness)));
    }
    alike.sort_by(|one, other| other.1.cosine.total_cmp(&one.1.cosine));
    let row = |(uid, Likeness { share, cosine, .. }): &(u16, Likeness)| {
        fact(
            TOPIC,
            format!(
                "it holds {share:.2} times the change of UID {uid}, at a cosine of {cosine:.2}"
            ),
        )
    };
    let mut rows: Vec<_> = alike.iter().take(MAX_SHARES).map(row).collect();
    rows.extend(
        alike
            .is_empty()
            .then(|| fact(TOPIC, "no earlier entry has changed its base")),
    );
    Ok(rows)
}

async fn credit_rows(context: &OwnerContext, entry: &Entry) -> anyhow::Result<Vec<Evidence>> {
    const TOPIC: &str = "credit";
    let readme = match Models::new(&context.config.models)?
        .readme(&entry.commitment.model)
        .await
    {
        Ok(readme) => readme,
        Err(error) => {
            return Ok(vec![fact(
                TOPIC,
                format!("cannot read its README.md: {}", error_chain(&error)),
            )]);
        }
    };
    let mut rows = Vec::from_iter(
        readme
            .is_none()
            .then(|| fact(TOPIC, "its repo shows no README.md")),
    );
    let readme = readme.unwrap_or_default();
    let lower_case = readme.to_lowercase();
    let copies = &entry.copies;
    let sources =
        std::collections::BTreeSet::from_iter(copies.parents.iter().chain(&copies.linked));
    for source in sources
        .into_iter()
        .filter_map(|id| context.state.model.entries.get(id))
    {
        let uid = source.commitment.uid;
        let repo = &source.commitment.model.repo;
        rows.push(
            match lower_case.contains(&repo.to_string().to_lowercase()) {
                true => fact(TOPIC, format!("its README names {repo}, of UID {uid}")),
                false => concern(
                    TOPIC,
                    format!("its README does not name {repo}, of UID {uid}"),
                ),
            },
        );
    }
    let is_of_credit = |line: &&str| {
        CREDIT_WORDS
            .iter()
            .any(|word| line.to_lowercase().contains(word))
    };
    let lines = readme.lines().filter(is_of_credit).take(MAX_CREDIT_LINES);
    rows.extend(lines.map(|line| fact(TOPIC, format!("its README says {}", quoted(line.trim())))));
    rows.extend(
        rows.is_empty()
            .then(|| fact(TOPIC, "its README credits nobody")),
    );
    Ok(rows)
}
