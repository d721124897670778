//! `reax-runner fingerprint`: a model's exact hashes, and what it does with secret words.
//!
//! Each block is given the words' embeddings, not the output of the layers below, so a part depends
//! on that block's weights and the embedding alone.

mod hashes;
mod held;
mod parts;
mod probes;
mod rounded;

use std::io::BufRead;
use std::path::Path;
use std::sync::Arc;

use reax_protocol::fingerprint::{Fingerprint, Hashes, PROBE_OPTIONS, Request};

pub use hashes::Hasher;
use held::Held;
use parts::{PHRASE, WORDS};
use rounded::Rounded;

use crate::decoder::{Layer, Weights};
use crate::error::RunError;
use crate::lines::{self, Line};
use crate::ops::{Backend, Isa, Matrix};
use crate::package::Package;
use crate::source::{Source, Stored};
use crate::wave::{Sharing, Wave};

/// The most of one layer that is held in memory. The rest of a larger layer is read for each use.
const MAX_HELD_BYTES: usize = 2 << 30;

pub fn run(
    folder: &Path,
    package: &Package,
    backend: Backend,
    mut input: impl BufRead,
) -> Result<Fingerprint, RunError> {
    let Some(Line::Whole(line)) = lines::read(&mut input)? else {
        return Err(RunError::BadInput);
    };
    take(
        folder,
        package,
        backend,
        &serde_json::from_slice(&line).or(Err(RunError::BadInput))?,
    )
}

/// `backend` answers the probe questions. All else runs on the CPU in F32, whatever the device.
pub fn take(
    folder: &Path,
    package: &Package,
    backend: Backend,
    Request { key, is_whole }: &Request,
) -> Result<Fingerprint, RunError> {
    let decoder = &package.decoder;
    let source = &Rounded(&*package.checkpoint);
    let probing = Backend::probing(Arc::new(Rounded(package.checkpoint.clone())));
    let words = Words::of(package, key);
    let batch = &words.wave.batches[0];
    let mut carried = decoder.begin(&words.wave, source, &probing)?;
    let mut input = decoder.embed(&batch.tokens, source, &probing)?;
    let embedding = parts::of_block(&words.in_order(&input)?, &words.in_order(&input)?)?;

    let mut layers = Vec::new();
    let mut probe = |layer: &Layer, tensors: Arc<dyn Source>| {
        let source = &Rounded(&*tensors);
        let probing = Backend::probing(Arc::new(Rounded(tensors.clone())));
        let weights = layer.load(source, &probing)?;
        let pass = layer.begin(&weights, source, &words.wave, &mut carried)?;
        let [mixer, feed_forward] = pass
            .responses(batch, &input)?
            .map(|response| parts::of_block(&words.in_order(&input)?, &words.in_order(&response)?));
        layers.push([mixer?, feed_forward?]);
        // Later layers can undo a negated residual, and so must be given one.
        if pass.scalar().is_some_and(f32::is_sign_negative) {
            input = probing.scale(&input, -1.0)?;
        }
        Ok::<_, RunError>(())
    };
    let (hashes, answers) = if *is_whole {
        let mut hasher = Hasher::open(folder)?.with_alias(package.checkpoint.alias.clone());
        let answers = answers(package, &backend, key, |layer| {
            let held = Arc::new(Held {
                tensors: hasher.take(layer.tensors(), MAX_HELD_BYTES)?,
                checkpoint: package.checkpoint.clone(),
            });
            probe(layer, held.clone())?;
            layer.load(&*held, &backend)
        })?;
        (hasher.finish()?, answers)
    } else {
        for layer in &decoder.layers {
            probe(layer, package.checkpoint.clone())?;
        }
        (Hashes::default(), Vec::new())
    };
    let letters = package.letters();
    let letters = Stored {
        source: &Rounded(letters.source),
        ..letters
    };
    let readout = decoder.load_readout(&letters, source, &Backend::fused_cpu(Isa::best()))?;
    let outline = package.outline();
    Ok(Fingerprint {
        hashes,
        has_usual_tokenizer: outline.has_usual_tokenizer,
        has_early_rope_switch: outline.has_early_rope_switch,
        embedding,
        layers,
        head: parts::of_head(&readout.logits(&words.in_order(&input)?)?),
        answers,
    })
}

/// The secret words as one batch.
struct Words {
    wave: Wave,
    /// Each word's row. The wave's own order follows token ids, which a miner may renumber.
    rows: Vec<usize>,
}

impl Words {
    fn of(Package { tokenizer, .. }: &Package, key: &[u8; 32]) -> Self {
        let id = |word| tokenizer.word_id(word).unwrap_or(tokenizer.letters()[0]);
        let tokens: Vec<_> = probes::shuffled(key, "words")
            .into_iter()
            .take(WORDS)
            .map(id)
            .collect();
        let wave = Wave::plan(
            &tokens.chunks(PHRASE).collect::<Vec<_>>(),
            WORDS,
            Sharing::Nothing,
        );
        let spans = wave.batches.iter().flat_map(|batch| &batch.spans);
        let mut phrases: Vec<_> = spans
            .flat_map(|span| span.ends.iter().map(|&end| (end, span.rows.clone())))
            .collect();
        phrases.sort_by_key(|(phrase, _)| *phrase);
        let rows = phrases.into_iter().flat_map(|(_, rows)| rows).collect();
        Self { wave, rows }
    }

    fn in_order(&self, rows: &Matrix) -> Result<Matrix, RunError> {
        Backend::portable_cpu().select_rows(rows, self.rows.iter().copied())
    }
}

/// `load` is called once for each layer, in order. The questions nearly always fit in one wave.
fn answers(
    package: &Package,
    backend: &Backend,
    key: &[u8; 32],
    load: impl FnMut(&Layer) -> Result<Weights, RunError>,
) -> Result<Vec<Option<[f32; PROBE_OPTIONS]>>, RunError> {
    let encode = |prompt| package.tokenizer.encode_prompt(&prompt).unwrap_or_default();
    let prompts: Vec<_> = probes::questions(key).map(encode).collect();
    let engine = package.engine(backend.clone())?;
    let longest = prompts.iter().map(Vec::len).fold(1, usize::max);
    let mut answers = Vec::new();
    let mut first_load = Some(load);
    for wave in prompts.chunks((engine.budget.wave_tokens / longest).max(1)) {
        let wave: Vec<_> = wave.iter().map(Vec::as_slice).collect();
        let output = match first_load.take() {
            Some(load) => engine.run_loading(&wave, load)?,
            None => engine.run(&wave, |_| Ok(()))?,
        };
        let logits = output
            .logits
            .iter()
            .map(|logits| logits.first_chunk().copied());
        answers
            .extend(logits.map(|row| row.filter(|row| row.iter().all(|logit| logit.is_finite()))));
    }
    // A card that became faulty during the run gives wrong or non-finite logits with no error.
    engine.backend.check()?;
    Ok(answers)
}
