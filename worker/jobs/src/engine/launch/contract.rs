//! One engine to start, and the variables that the contract promises it.

use std::path::Path;
use std::time::Duration;

use reax_protocol::engine::{MODEL_DIR_ENV, MODEL_ID_ENV, SOCKET_ENV, TOKEN_FILE_ENV};

use super::workdir::{SOCKET_FILE, TOKEN_FILE};
use crate::engine::gpu::Gpu;

/// One engine to start.
pub struct Launch<'a> {
    /// An image id, or a key of [`Launcher::Processes`].
    pub image: &'a str,
    /// Names its log.
    pub label: String,
    pub model_id: Option<&'a str>,
    pub snapshot: &'a Path,
    pub pins: &'a Path,
    pub gpu: Option<&'a Gpu>,
    /// Whether to give its socket folder a file system of its own, if this user may.
    pub hard_quota: bool,
    /// How long Docker may take to start its container.
    pub start_limit: Duration,
}

impl Launch<'_> {
    /// The contract's variables, with the three folders as the engine sees them.
    pub fn environment(
        &self,
        run: &Path,
        model: &Path,
        pins: &Path,
    ) -> Vec<(&'static str, String)> {
        let text = |path: &Path| path.display().to_string();
        let mut variables = vec![
            (SOCKET_ENV, text(&run.join(SOCKET_FILE))),
            (TOKEN_FILE_ENV, text(&run.join(TOKEN_FILE))),
            (MODEL_DIR_ENV, text(model)),
            ("HF_HUB_OFFLINE", "1".into()),
            ("OPENAI_API_KEY", String::new()),
            ("NVIDIA_DRIVER_CAPABILITIES", "compute,utility".into()),
            ("FLA_CACHE_MODE", "strict".into()),
            ("FLA_CONFIG_DIR", text(pins)),
        ];
        variables.extend(self.model_id.map(|id| (MODEL_ID_ENV, id.to_owned())));
        variables
    }
}
