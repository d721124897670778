//! All that the HTTP server is given.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use tokio::sync::watch;

use crate::log_copy::LogCopy;
use crate::view::View;

/// The latest view and the validators' files, which the worker replaces as it runs.
#[derive(Clone)]
pub struct Feed {
    /// `None` until a view could be made.
    pub published: watch::Receiver<Option<Arc<Published>>>,
    pub remote: watch::Receiver<ServedFiles>,
    pub meters: crate::meters::Meters,
}

pub struct Published {
    pub view: View,
    /// The body of the most polled route.
    pub(crate) state: Bytes,
    pub(crate) log: LogCopy,
}

impl Published {
    pub fn new(view: View, log: LogCopy) -> Self {
        Self {
            state: format!("{}\n", serde_json::json!(view.state)).into(),
            view,
            log,
        }
    }
}

/// A file for validators, with the headers that carry its signature.
#[derive(Clone)]
pub struct ServedFile {
    pub body: Bytes,
    pub etag: String,
    pub headers: [(&'static str, String); 5],
}

/// By file name.
pub type ServedFiles = BTreeMap<&'static str, ServedFile>;
