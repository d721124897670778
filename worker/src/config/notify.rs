//! The `[notify]` table of `worker.toml`: where the owner is told what needs doing.

use std::fmt;

use reqwest::Url;
use serde::Deserialize;

const MAX_URL_BYTES: usize = 2048;

#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct NotifySettings {
    /// Whoever has it can post, so no message may quote it.
    webhook_url: Option<String>,
}

impl NotifySettings {
    pub fn webhook_url(&self) -> Result<Option<Url>, &'static str> {
        let parse = |text: &String| {
            let url = text.parse().ok().filter(|_| text.len() <= MAX_URL_BYTES);
            url.filter(|url: &Url| ["http", "https"].contains(&url.scheme()))
                .ok_or("it must start with http:// or https://, and have at most 2,048 bytes")
        };
        self.webhook_url.as_ref().map(parse).transpose()
    }
}

impl fmt::Debug for NotifySettings {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        (formatter.debug_struct("NotifySettings")).finish_non_exhaustive()
    }
}
