//! The files that the miners' walk-throughs use, from inside the binary.

use std::fs;
use std::path::Path;

use anyhow::Context;
use reax_jobs::model::samples;
use reax_jobs::model_files::folder;

const FILES: [(&str, &str); 4] = [
    ("LICENSE", include_str!("../../../LICENSE")),
    (
        "train_lora.py",
        include_str!("../../../examples/train_lora.py"),
    ),
    (
        "engine/engine.py",
        include_str!("../../../examples/engine/engine.py"),
    ),
    (
        "engine/Dockerfile",
        include_str!("../../../examples/engine/Dockerfile"),
    ),
];

pub fn write_examples(out: &Path) -> anyhow::Result<()> {
    let is_used = fs::read_dir(out).is_ok_and(|mut entries| entries.next().is_some());
    anyhow::ensure!(
        !is_used,
        "{} is not empty; choose a new folder",
        out.display()
    );
    let cannot_write = || format!("cannot write to {}", out.display());
    for (name, text) in FILES {
        folder::write_readable(&out.join(name), text.as_bytes()).with_context(cannot_write)?;
    }
    for name in samples::TRAINED.into_iter().chain([samples::BASE]) {
        samples::write(name, &out.join("models").join(name)).with_context(cannot_write)?;
    }
    tracing::info!("wrote the examples to {}", out.display());
    Ok(())
}
