//! A linear layer's weight, packed for the fastest product that suits it and the CPU.

#[cfg(target_arch = "x86_64")]
use std::cell::OnceCell;
use std::mem::MaybeUninit;

use super::matmul::Panels;
#[cfg(target_arch = "x86_64")]
use super::paired::{self, PairedPanels};
use super::simd::Isa;
use super::tile;
use crate::error::ModelError;
use crate::source::Stored;

pub struct Packed {
    pub(super) isa: Isa,
    pub(super) depth: usize,
    pub(super) columns: usize,
    layout: Layout,
}

/// Whole rows without gaps, to multiply by one or more weights.
pub(super) struct Rows<'a> {
    values: &'a [f32],
    /// Made for the first paired weight.
    #[cfg(target_arch = "x86_64")]
    tiles: OnceCell<paired::Tiles>,
}

enum Layout {
    Plain(Panels),
    #[cfg(target_arch = "x86_64")]
    Paired(PairedPanels),
}

impl Packed {
    /// `weight` has one row per output.
    pub fn new(isa: Isa, weight: &Stored) -> Result<Self, ModelError> {
        Ok(Self {
            isa,
            depth: weight.width,
            columns: weight.rows(),
            layout: Layout::new(isa, weight)?,
        })
    }

    /// From one column after the other, of `depth` values each. Never paired.
    pub(super) fn from_columns(isa: Isa, depth: usize, columns: &[f32]) -> Self {
        Self {
            isa,
            depth,
            columns: columns.len() / depth,
            layout: Layout::Plain(Panels::from_columns(isa, depth, columns)),
        }
    }

    /// The rows that the product takes at a time. A multiple of them wastes no work.
    pub(super) fn tile_rows(&self) -> usize {
        match self.layout {
            Layout::Plain(_) => tile::rows(self.isa),
            #[cfg(target_arch = "x86_64")]
            Layout::Paired(_) => paired::TILE_ROWS,
        }
    }

    /// `rows * self` on one thread.
    pub(super) fn product(&self, rows: &Rows) -> Vec<f32> {
        let length = rows.values.len() / self.depth * self.columns;
        let mut values = Vec::with_capacity(length);
        self.write_product(rows, &mut values.spare_capacity_mut()[..length]);
        // SAFETY: `write_product` has initialised these elements.
        unsafe { values.set_len(length) };
        values
    }

    /// Fills all of `out`, which is not empty, with `rows * self`, and gives it back.
    pub(super) fn write_product<'a>(
        &self,
        rows: &Rows,
        out: &'a mut [MaybeUninit<f32>],
    ) -> &'a mut [f32] {
        match &self.layout {
            Layout::Plain(panels) => panels.write_product(rows.values, out),
            #[cfg(target_arch = "x86_64")]
            Layout::Paired(panels) => {
                let tiles = rows.tiles.get_or_init(|| panels.tiles(rows.values));
                panels.write_product(tiles, out)
            }
        }
    }
}

impl<'a> Rows<'a> {
    pub(super) fn new(values: &'a [f32]) -> Self {
        Self {
            values,
            #[cfg(target_arch = "x86_64")]
            tiles: OnceCell::new(),
        }
    }
}

impl Layout {
    fn new(isa: Isa, weight: &Stored) -> Result<Self, ModelError> {
        #[cfg(target_arch = "x86_64")]
        if let Some(panels) = PairedPanels::pack(isa, weight)? {
            return Ok(Self::Paired(panels));
        }
        Panels::pack(isa, weight).map(Self::Plain)
    }
}
