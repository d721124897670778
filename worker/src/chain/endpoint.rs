//! A node's address.

use std::fmt;

use reqwest::Url;
use serde::Deserialize;

/// A node's `ws://` or `wss://` address. Only its origin is shown, since the rest may hold a key.
#[derive(Clone, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct Endpoint(Url);

impl TryFrom<String> for Endpoint {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let url = Url::parse(&text)
            .ok()
            .filter(|url| matches!(url.scheme(), "ws" | "wss"));
        url.map(Self)
            .ok_or("an endpoint must be a ws:// or wss:// address")
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.origin().ascii_serialization())
    }
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Endpoint {
    /// Whether it is one of the Opentensor Foundation's public gateways, such as Finney's.
    pub fn is_public_gateway(&self) -> bool {
        let name = self.0.domain().unwrap_or_default();
        name.trim_end_matches('.').ends_with(".opentensor.ai")
    }

    /// The whole address, which must not be logged.
    pub fn url(&self) -> &str {
        self.0.as_str()
    }
}
