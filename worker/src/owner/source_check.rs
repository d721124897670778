//! The check of an engine's published source: its rebuild, and the owner's mark that it is done.

use anyhow::{Context, anyhow, bail};
use reax_jobs::engine::{RebuildError, Recipe, Source, rebuild};
use reax_rules::engine::{Entry, ScreenedFile, quoted};
use reax_rules::owner::{Act, Subject};
use reax_store::Private;
use reax_store::notes::Rebuilt;

use super::context::OwnerContext;
use super::evidence::{Unrebuilt, unrebuilt_natives};
use crate::exit;

fn engine(context: &OwnerContext, subject: Subject) -> anyhow::Result<&Entry> {
    match subject {
        Subject::Engine(id) => Ok(&context.state.engine.entries[&id]),
        Subject::Model(_) => bail!("only an engine has an image and a source"),
    }
}

pub fn image_files(context: &OwnerContext, entry: &str) -> anyhow::Result<Vec<ScreenedFile>> {
    Ok(context
        .store()
        .engine_files(engine(context, context.find(entry)?)?.id)?)
}

/// Stores the result, which the entry's review then shows.
pub async fn rebuild_source(
    context: &mut OwnerContext,
    entry: &str,
    source: &Source,
    recipe: &Recipe,
) -> anyhow::Result<()> {
    let entry = engine(context, context.find(entry)?)?;
    let files = context.store().engine_files(entry.id)?;
    let track = context
        .rules()
        .engine
        .live_track()
        .context("the rulebook has no engine track")?;
    let rebuilt = rebuild(&context.config.engine_host(track), recipe, source, &files).await;
    let rebuilt = rebuilt.map_err(|error| match error {
        RebuildError::Sandbox(_) => exit::host_fault(error),
        RebuildError::NoToolchain(_) | RebuildError::Volumes => exit::bad_input(error),
        RebuildError::Failed { .. } | RebuildError::Unlisted(_) => exit::refused(error),
    })?;
    let note = Rebuilt {
        at: context.now,
        toolchain: rebuilt.toolchain_id,
        build_line: recipe.build_line.clone(),
        matched: rebuilt.matched,
        problems: rebuilt.problems,
    };
    let note = Private::set_note(entry.digest().as_str(), &note);
    Ok(context.journal.commit(note)?)
}

/// What the owner vouches for, although no rebuild has shown it.
#[derive(Clone, Copy)]
pub struct Vouched {
    pub own_natives: bool,
    pub packaged_natives: bool,
}

pub fn source_check(context: &OwnerContext, entry: &str, vouched: Vouched) -> anyhow::Result<Act> {
    let entry = engine(context, context.find_exactly(entry)?)?;
    let Unrebuilt { own, packaged } = unrebuilt_natives(context.store(), entry)?;
    let refuse = |what: &str, paths: &[String], remedy: &str| match paths.first() {
        Some(example) => Err(exit::refused(anyhow!(
            "{what}: {}, such as {}. {remedy}",
            paths.len(),
            quoted(example)
        ))),
        None => Ok(()),
    };
    if !vouched.own_natives {
        let remedy = "Run `review` with --source, --toolchain and --build, or add --without-rebuild if you have checked them elsewhere";
        refuse("native files that no rebuild has given", &own, remedy)?;
    }
    if !vouched.packaged_natives {
        let remedy = "A miner can pass any file off as one. Look at them with `review --files`, and then add --trust-packages";
        refuse("native files that pass for a package's", &packaged, remedy)?;
    }
    Ok(Act::CheckSource(entry.id))
}
