//! The two sequence ops of Gated DeltaNet.

use std::cmp::Reverse;

use candle_core::DType;

use super::card::CardMatrix;
use super::error::{Result, ensure};
use super::gpu::Gpu;
use super::launch::Arg::{self, Float, Int, Pointer};
use super::launch::Packed;
use crate::error::CudaError;
use crate::ops::shapes::{DeltaInput, DeltaShape};
use crate::wave::{Batch, Span};

/// The most taps of each variant.
const CONVOLVE_VARIANTS: [usize; 2] = [4, 8];
const CONVOLVE_THREADS: usize = 128;
/// Enough rows to repay loading the filter and the rows before them.
const CONVOLVE_TILE_ROWS: usize = 32;
/// The most keys of each variant, and the columns of the state that its block holds.
const DELTA_VARIANTS: [(usize, usize); 2] = [(128, 128), (256, 64)];

impl Gpu {
    pub fn convolve(
        &self,
        input: &CardMatrix,
        history: &CardMatrix,
        taps: &CardMatrix,
        batch: &Batch,
    ) -> Result<CardMatrix> {
        let (rows, width) = self.dims(input)?;
        let count = taps.rows();
        let Some(most) = CONVOLVE_VARIANTS
            .into_iter()
            .find(|&most| (1..=most).contains(&count))
        else {
            return Err(CudaError::Sizes("1 to 8 taps"));
        };
        let reach = count - 1;
        ensure_spans_cover(batch, rows)?;
        history.expect((batch.spans.len() * reach, width), self.dtype)?;
        taps.expect((count, width), DType::F32)?;

        let mut tiles = Vec::new();
        for (index, span) in batch.spans.iter().enumerate() {
            let rows = batch.local(span);
            let tile = |start| {
                [
                    index,
                    rows.start,
                    start,
                    rows.end.min(start + CONVOLVE_TILE_ROWS),
                ]
            };
            tiles.extend(rows.clone().step_by(CONVOLVE_TILE_ROWS).map(tile));
        }
        let variant = Packed::of(&format!("convolve{most}"), input, [], &[]);
        let grid = [
            tiles.len(),
            width.div_ceil(CONVOLVE_THREADS * variant.pack),
            1,
        ];
        let tiles = self.table(&tiles)?;
        // SAFETY: the sizes are checked above, and the spans' tiles cover every row of `out`.
        unsafe {
            let out = self.card.uninitialised((rows, width), self.dtype)?;
            let matrices = [history, taps, &tiles, &out].map(Pointer);
            let args = [
                &[Arg::strided(input)],
                &matrices[..],
                &[Int(width), Int(reach)],
            ]
            .concat();
            self.launch(&variant.kernel, grid, &args)?;
            Ok(out)
        }
    }

    pub fn delta_rule(
        &self,
        input: &DeltaInput<CardMatrix>,
        states: &CardMatrix,
        batch: &Batch,
        shape: &DeltaShape,
    ) -> Result<CardMatrix> {
        let DeltaShape {
            key_heads,
            value_heads,
            key_dim,
            value_dim,
        } = *shape;
        let DeltaInput {
            qkv,
            a,
            b,
            a_log,
            dt_bias,
        } = *input;
        let Some((most, strip)) = DELTA_VARIANTS
            .into_iter()
            .find(|&(most, _)| key_dim <= most)
        else {
            return Err(CudaError::Sizes("heads of at most 256 keys"));
        };
        let rows = qkv.rows();
        let places = states.rows();
        ensure_spans_cover(batch, rows)?;
        ensure(value_heads.is_multiple_of(key_heads), "regular heads")?;
        let mut used = batch
            .spans
            .iter()
            .flat_map(|span| [span.resumes, span.saves])
            .flatten();
        ensure(
            used.all(|place| place < places),
            "a row of state for each place",
        )?;
        qkv.expect((rows, shape.qkv_width()), self.dtype)?;
        states.expect((places, shape.state_len()), DType::F32)?;
        for (by_row, by_head) in [(a, a_log), (b, dt_bias)] {
            by_row.expect((rows, value_heads), self.dtype)?;
            by_head.expect((1, value_heads), DType::F32)?;
        }

        // Long spans start first, so that short ones fill the end of a launch.
        let mut ordered: Vec<&Span> = batch.spans.iter().collect();
        ordered.sort_by_key(|span| (span.generation, Reverse(span.rows.len())));
        let entry = |span: &&Span| {
            let rows = batch.local(span);
            [Some(rows.start), Some(rows.end), span.resumes, span.saves]
        };
        let table = self.table(&ordered.iter().map(entry).collect::<Vec<_>>())?;
        let kernel = self.kernel(&format!("delta_rule{most}"));
        let sizes = [key_heads, value_heads, key_dim, value_dim].map(Int);
        // SAFETY: the spans cover every row of `out`, and each is launched below.
        let out = unsafe {
            self.card
                .uninitialised((rows, shape.value_width()), self.dtype)?
        };
        let mut done = 0;
        for generation in ordered.chunk_by(|a, b| a.generation == b.generation) {
            let spans = table.slice_rows(done..done + generation.len())?;
            let by_row = [Pointer(qkv), Arg::strided(a), Arg::strided(b)];
            let matrices = [a_log, dt_bias, &spans, states, &out].map(Pointer);
            let args = [
                &by_row[..],
                &matrices,
                &sizes,
                &[Float(DeltaShape::UNIT_EPS)],
            ]
            .concat();
            let grid = [generation.len() * value_heads, value_dim.div_ceil(strip), 1];
            // SAFETY: the sizes, rows and places are checked above.
            unsafe { self.launch(&kernel, grid, &args)? };
            done += generation.len();
        }
        Ok(out)
    }
}

fn ensure_spans_cover(batch: &Batch, rows: usize) -> Result<()> {
    let next = |row, span: &Span| (span.rows.start == row).then_some(row + span.rows.len());
    let end = batch.spans.iter().try_fold(batch.first_row, next);
    ensure(
        end == Some(batch.first_row + rows),
        "spans that cover its rows",
    )
}
