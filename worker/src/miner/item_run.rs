//! What `eval` and `prompts` share: a model, an item file, and a file of rows to write.

use std::fmt::Display;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::Context;
use reax_common::files;
use reax_jobs::model::runner;
use reax_jobs::sandbox::Sandbox;
use sealed_pools::{DrawSeed, Item};
use tempfile::NamedTempFile;

use super::local::LocalRun;
use super::locate::require_runnable;
use crate::exit;

pub struct ItemRun {
    /// A folder, or a Hub repo.
    pub model: PathBuf,
    pub items: PathBuf,
    pub out: PathBuf,
    /// Picks the options that are served where a question has too many.
    pub seed: u64,
    pub run: LocalRun,
}

/// Replaces its file only when it is whole.
pub(super) struct Output<'a> {
    path: &'a Path,
    file: BufWriter<NamedTempFile>,
}

impl ItemRun {
    pub(super) fn read_items(&self) -> anyhow::Result<Vec<Item>> {
        let items = sealed_pools::read_items(&self.items)?;
        anyhow::ensure!(!items.is_empty(), "{} holds no items", self.items.display());
        Ok(items)
    }

    /// The items as a model gets them.
    pub(super) fn served(&self, items: &[Item]) -> Vec<Item> {
        let seed = DrawSeed::from_number(self.seed);
        items.iter().map(|item| item.capped(&seed)).collect()
    }

    /// Call it before the run, so that a bad path is found early.
    pub(super) fn begin_output(&self) -> anyhow::Result<Output<'_>> {
        let path = &self.out;
        let overwrites_items = path.canonicalize().ok() == Some(self.items.canonicalize()?);
        anyhow::ensure!(!overwrites_items, "--out is the item file; choose another");
        let file = temporary_beside(path).with_context(|| cannot_write(path))?;
        Ok(Output {
            path,
            file: BufWriter::new(file),
        })
    }
}

impl Output<'_> {
    pub fn write_line(&mut self, line: impl Display) -> anyhow::Result<()> {
        writeln!(self.file, "{line}").with_context(|| cannot_write(self.path))
    }

    pub fn finish(self) -> anyhow::Result<()> {
        let context = || cannot_write(self.path);
        let file = self.file.into_inner().with_context(context)?;
        file.persist(self.path).with_context(context)?;
        Ok(())
    }
}

/// A refusal says more than the failure of a run does.
pub(super) async fn refuse_unless_runnable(sandbox: &Sandbox, model: &Path) -> anyhow::Result<()> {
    let inspection = runner::inspect_model_only(sandbox, model).await;
    require_runnable(&inspection.map_err(exit::host_fault)?, "the model")
}

fn temporary_beside(out: &Path) -> anyhow::Result<NamedTempFile> {
    anyhow::ensure!(!out.exists() || out.is_file(), "it is not a plain file");
    Ok(files::temporary_beside(out)?)
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}
