//! The prefill loop: for a wave of prompts, layer by layer, micro-batch by micro-batch.

use std::collections::BTreeMap;
use std::{io, panic, thread};

use crate::decoder::{Carried, Decoder, Layer, Readout, Weights};
use crate::error::RunError;
use crate::ops::{Backend, Matrix};
use crate::source::{Source, Stored};
use crate::wave::Wave;

/// Each expert sees a small share of a batch's rows, and needs enough rows to be worth loading.
const EXPERT_BATCH_FACTOR: usize = 2;

/// Sizes that bound memory. On the CPU they do not change any answer.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    /// A wave is full once its prompts have this many tokens.
    pub wave_tokens: usize,
    pub batch_rows: usize,
}

pub struct Engine<'a> {
    pub decoder: &'a Decoder,
    pub backend: Backend,
    pub budget: Budget,
    source: &'a dyn Source,
    readout: Readout,
    /// Every layer's weights, if they are kept between waves.
    resident: Option<Vec<Weights>>,
}

#[derive(Default)]
pub struct WaveOutput {
    /// The logits of `A` to `Z` for each prompt, in the order given.
    pub logits: Vec<Vec<f32>>,
    pub computed_tokens: usize,
    /// Multiplications by the layers' matrix weights.
    pub products: u64,
}

/// The prompts of a wave that have one rope regime. Nearly every model has only one regime.
struct Group {
    /// The place of each of its prompts among those given.
    places: Vec<usize>,
    wave: Wave,
    carried: Carried,
    /// For each batch that has been embedded, the rows that the next layer needs.
    residuals: Vec<Option<Matrix>>,
}

/// Takes a wave through one layer.
type Visit<'a> = &'a mut dyn FnMut(&Layer, &Weights) -> Result<(), RunError>;

impl<'a> Engine<'a> {
    /// `letters` has the output weights of `A` to `Z`.
    pub fn new(
        decoder: &'a Decoder,
        source: &'a dyn Source,
        letters: &Stored,
        backend: Backend,
    ) -> Result<Self, RunError> {
        let readout = decoder.load_readout(letters, source, &backend)?;
        let capacity = backend.capacity();
        let row_bytes = decoder.values_per_row() * backend.dtype().size_in_bytes();
        let factor = if decoder.has_experts() {
            EXPERT_BATCH_FACTOR
        } else {
            1
        };
        let budget = Budget {
            wave_tokens: (capacity.wave_bytes / row_bytes).clamp(1, capacity.wave_tokens),
            batch_rows: capacity.batch_rows * factor,
        };
        Ok(Self {
            decoder,
            backend,
            budget,
            source,
            readout,
            resident: None,
        })
    }

    /// Loads all layers now and keeps them, because loading them for each small wave is too slow.
    pub fn into_resident(self) -> Result<Self, RunError> {
        let layers = self
            .decoder
            .layers
            .iter()
            .map(|layer| layer.load(self.source, &self.backend));
        Ok(Self {
            resident: Some(layers.collect::<Result<_, _>>()?),
            ..self
        })
    }

    /// Runs one wave. After each batch, `progress` is called with the work done so far, in prompts.
    pub fn run(
        &self,
        prompts: &[&[u32]],
        progress: impl FnMut(usize) -> io::Result<()>,
    ) -> Result<WaveOutput, RunError> {
        self.run_over(prompts, progress, |visit| self.visit_layers(visit))
    }

    /// Runs one wave on the weights that `load` gives. It is called for each layer in turn, on this thread.
    pub fn run_loading(
        &self,
        prompts: &[&[u32]],
        mut load: impl FnMut(&Layer) -> Result<Weights, RunError>,
    ) -> Result<WaveOutput, RunError> {
        let visit_layers = |visit: Visit| {
            for layer in &self.decoder.layers {
                let weights = load(layer)?;
                visit(layer, &weights)?;
                // A GPU only queues the work, and these weights are held until it is done.
                self.backend.wait()?;
            }
            Ok(())
        };
        self.run_over(prompts, |_| Ok(()), visit_layers)
    }

    fn run_over(
        &self,
        prompts: &[&[u32]],
        mut progress: impl FnMut(usize) -> io::Result<()>,
        visit_layers: impl FnOnce(Visit) -> Result<(), RunError>,
    ) -> Result<WaveOutput, RunError> {
        let Self {
            decoder,
            backend,
            source,
            ..
        } = self;
        let mut groups = self.group(prompts)?;
        let rows: usize = groups.iter().map(|group| group.wave.rows).sum();
        let mut rows_done = 0;
        let rows_due = rows * decoder.layers.len();
        let mut products = 0;
        visit_layers(&mut |layer, weights| {
            for Group {
                wave,
                carried,
                residuals,
                ..
            } in &mut groups
            {
                let pass = layer.begin(weights, *source, wave, carried)?;
                for (index, batch) in wave.batches.iter().enumerate() {
                    // Embedded only now, so that a GPU computes one batch while the next is read.
                    if index == residuals.len() {
                        residuals.push(Some(decoder.embed(&batch.tokens, *source, backend)?));
                    }
                    if let Some(hidden) = residuals[index].take() {
                        residuals[index] = pass.forward(batch, &hidden)?;
                    }
                    rows_done += batch.tokens.len();
                    progress(prompts.len() * rows_done / rows_due)?;
                }
            }
            products += weights.take_products();
            Ok(())
        })?;

        let mut logits = vec![Vec::new(); prompts.len()];
        for group in &groups {
            for (batch, last_rows) in group.wave.batches.iter().zip(&group.residuals) {
                let Some(last_rows) = last_rows else { continue };
                let endings = batch.spans.iter().filter(|span| !span.ends.is_empty());
                for (span, row) in endings.zip(self.readout.logits(last_rows)?) {
                    for &prompt in &span.ends {
                        logits[group.places[prompt]].clone_from(&row);
                    }
                }
            }
        }
        Ok(WaveOutput {
            logits,
            computed_tokens: rows,
            products,
        })
    }

    fn group(&self, prompts: &[&[u32]]) -> Result<Vec<Group>, RunError> {
        let mut by_regime = BTreeMap::<usize, Vec<usize>>::new();
        for (place, prompt) in prompts.iter().enumerate() {
            let regime = self.decoder.config.rope_regime(prompt.len());
            by_regime.entry(regime).or_default().push(place);
        }
        let group = |places: Vec<usize>| {
            let prompts: Vec<_> = places.iter().map(|&place| prompts[place]).collect();
            let wave = Wave::plan(&prompts, self.budget.batch_rows, self.decoder.sharing());
            Ok(Group {
                places,
                carried: self.decoder.begin(&wave, self.source, &self.backend)?,
                wave,
                residuals: Vec::new(),
            })
        };
        by_regime.into_values().map(group).collect()
    }

    fn visit_layers(
        &self,
        mut visit: impl FnMut(&Layer, &Weights) -> Result<(), RunError>,
    ) -> Result<(), RunError> {
        let Some(resident) = &self.resident else {
            return self.stream_layers(visit);
        };
        (self.decoder.layers.iter().zip(resident))
            .try_for_each(|(layer, weights)| visit(layer, weights))
    }

    /// Visits each layer while the next one loads, so two layers are in memory at most.
    fn stream_layers(
        &self,
        mut visit: impl FnMut(&Layer, &Weights) -> Result<(), RunError>,
    ) -> Result<(), RunError> {
        thread::scope(|scope| {
            let mut loads = (self.decoder.layers.iter()).map(|layer| {
                (
                    layer,
                    scope.spawn(|| layer.load(self.source, &self.backend)),
                )
            });
            let mut next = loads.next();
            while let Some((layer, loading)) = next {
                let weights = loading
                    .join()
                    .unwrap_or_else(|cause| panic::resume_unwind(cause))?;
                next = loads.next();
                visit(layer, &weights)?;
                // A GPU only queues the work, and these weights are held until it is done.
                self.backend.wait()?;
            }
            Ok(())
        })
    }
}
