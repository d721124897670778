//! What the checks of an image have to say, and how they quote its miner.

use serde::{Deserialize, Serialize};

const MAX_QUOTED_CHARS: usize = 160;
const MAX_LISTED: usize = 10;

/// Remarks on an image that is not refused. They may be published.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Notes {
    pub warnings: Vec<String>,
    /// Files whose content looks like weights.
    pub review: Vec<String>,
    /// Defects that allow a measurement but bar the title.
    pub title_bars: Vec<String>,
}

/// A miner's text in quotes, escaped and cut short.
pub fn quoted(text: &str) -> String {
    let kept: String = text.chars().take(MAX_QUOTED_CHARS).collect();
    let mark = if kept.len() < text.len() { "..." } else { "" };
    format!("{kept:?}{mark}")
}

/// The first few of a miner's texts, each once, and a count of the rest. `None` if there are none.
pub(super) fn listed<'a>(texts: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let texts: std::collections::BTreeSet<_> = texts.into_iter().collect();
    let mut shown: Vec<_> = texts
        .iter()
        .take(MAX_LISTED)
        .map(|text| quoted(text))
        .collect();
    if texts.len() > MAX_LISTED {
        shown.push(format!("and {} more", texts.len() - MAX_LISTED));
    }
    (!shown.is_empty()).then(|| shown.join(", "))
}
