//! Attention: one launch for all of a batch's spans.

use super::card::CardMatrix;
use super::error::{Result, ensure};
use super::gpu::Gpu;
use super::launch::Arg::{Float, Int, Pointer};
use crate::error::CudaError;
use crate::ops::shapes::{AttentionShape, Mask, Queries};

/// The widest head of each variant, and the queries in its tile.
const VARIANTS: [(usize, usize); 5] = [(64, 64), (128, 64), (256, 64), (512, 64), (1024, 16)];
/// The most channels of the output that one block computes.
const SLICE: usize = 256;
/// Further than any path is long, and still safe to add to a position.
const UNLIMITED: usize = 1 << 30;

/// The kernel's `QueryTile`s and `Stretch`es.
#[derive(Default)]
struct Tables {
    tiles: Vec<[usize; 6]>,
    stretches: Vec<[usize; 2]>,
}

impl Tables {
    /// Each token has `group` queries for a key head.
    fn plan(spans: &[Queries], group: usize, tile_queries: usize, key_rows: usize) -> Result<Self> {
        let mut this = Self::default();
        let mut row = 0;
        for queries @ Queries { span, count } in spans {
            ensure(*count <= span.rows.len(), "queries within their span")?;
            let stretch = this.stretches.len();
            let mut length = 0;
            for rows in span.context.iter().chain([&span.rows]) {
                ensure(
                    length <= rows.start && rows.end <= key_rows,
                    "a path within the wave",
                )?;
                this.stretches
                    .push([length + rows.len(), rows.start - length]);
                length += rows.len();
            }
            let position = queries.positions().start;
            let all = count * group;
            let tile = |at| {
                [
                    row,
                    position,
                    at,
                    all.min(at + tile_queries),
                    length,
                    stretch,
                ]
            };
            this.tiles.extend((0..all).step_by(tile_queries).map(tile));
            row += count;
        }
        Ok(this)
    }
}

impl Gpu {
    pub fn attention(
        &self,
        q: &CardMatrix,
        keys: &CardMatrix,
        values: &CardMatrix,
        queries: &[Queries],
        shape: &AttentionShape,
    ) -> Result<CardMatrix> {
        let AttentionShape {
            heads,
            kv_heads,
            head_dim,
            mask,
            scale,
        } = *shape;
        let Some((widest, tile_queries)) =
            VARIANTS.into_iter().find(|&(widest, _)| head_dim <= widest)
        else {
            return Err(CudaError::Sizes("heads of at most 1,024 channels"));
        };
        ensure(
            head_dim.is_multiple_of(2) && heads.is_multiple_of(kv_heads),
            "regular heads",
        )?;
        let dims = (
            queries.iter().map(|queries| queries.count).sum(),
            heads * head_dim,
        );
        let group = heads / kv_heads;
        let key_rows = keys.rows();
        q.expect(dims, self.dtype)?;
        keys.expect((key_rows, kv_heads * head_dim), self.dtype)?;
        values.expect(keys.dims(), self.dtype)?;
        let (behind, ahead) = match mask {
            Mask::Causal => (UNLIMITED, 0),
            Mask::Window(window) => (window.clamp(1, UNLIMITED) - 1, 0),
            Mask::Open => (UNLIMITED, UNLIMITED),
        };

        let tables = Tables::plan(queries, group, tile_queries, key_rows)?;
        let grid = [tables.tiles.len(), kv_heads, head_dim.div_ceil(SLICE)];
        let tiles = self.table(&tables.tiles)?;
        let stretches = self.table(&tables.stretches)?;
        // SAFETY: the sizes and paths are checked above, and the tiles cover every query of `out`.
        unsafe {
            let out = self.card.uninitialised(dims, self.dtype)?;
            let matrices = [q, keys, values, &tiles, &stretches, &out].map(Pointer);
            let sizes = [kv_heads, group, head_dim, behind, ahead].map(Int);
            let args = [&matrices[..], &sizes, &[Float(scale)]].concat();
            self.launch(&self.kernel(&format!("attention{widest}")), grid, &args)?;
            Ok(out)
        }
    }
}
