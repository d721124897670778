//! Keeps the rules that were logged after a backup.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::Context as _;
use reax_common::files;
use reax_rules::Rulebook;
use reax_rules::audit::Record;
use toml_edit::DocumentMut;

use crate::scheduler::Context;

const KEY: &str = "rulebook";

pub fn take_logged_rulebook(context: &Context) -> anyhow::Result<()> {
    let logged = context.journal().log()?.rulebook().cloned();
    if let Some(Record::Rulebook { versions, .. }) = logged {
        context.set_rulebook(Rulebook::try_from(versions)?);
    }
    Ok(())
}

/// A backup has the config of its day, and `run` would log that rulebook as a new edit. So the config gets the
/// logged one. Returns a remark if that has changed it.
pub fn keep_logged_rulebook(
    context: &Context,
    configured: &Rulebook,
    config_file: &Path,
) -> anyhow::Result<Option<String>> {
    let logged = &context.config().rulebook;
    let now = context.time_to_log()?;
    if logged.amended(configured, now) == *logged {
        return Ok(None);
    }
    let mut versions = Vec::new();
    for rules in logged
        .versions()
        .iter()
        .filter(|rules| rules.starts >= logged.at(now).starts)
    {
        let mut version = toml::Table::try_from(rules)?;
        // The log leaves its default out, and a version would then inherit the one before.
        version.insert(
            "disclosure".into(),
            toml::Value::try_from(&rules.disclosure)?,
        );
        versions.push(version);
    }
    let earlier = config_file.with_added_extension("before-catch-up");
    let rewrite = || {
        let text = fs::read_to_string(config_file)?;
        let mut rest: DocumentMut = text.parse()?;
        rest.remove(KEY);
        let mut rewritten = rest.to_string();
        if !versions.is_empty() {
            rewritten += &format!(
                "\n{}",
                toml::to_string(&BTreeMap::from([(KEY, &versions)]))?
            );
        }
        files::replace_private(&earlier, text.as_bytes())?;
        anyhow::Ok(files::replace_private(config_file, rewritten.as_bytes())?)
    };
    rewrite().with_context(|| {
        format!(
            "cannot put the log's rulebook into {}",
            config_file.display()
        )
    })?;
    Ok(Some(format!(
        "The config now has the log's latest rulebook. The backup's config is {}.",
        earlier.display()
    )))
}
