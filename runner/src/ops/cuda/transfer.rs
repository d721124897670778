//! Matrices on their way to the device, cut into parts that several threads read at once.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{panic, thread};

use candle_core::DType;
use half::bf16;

use crate::error::Result;
use crate::source::Stored;

/// About as many as it takes to fill a PCIe link from the page cache.
const MAX_READERS: usize = 8;

pub struct Transfer<'a> {
    pub dims: (usize, usize),
    pub dtype: DType,
    parts: Vec<Part<'a>>,
}

pub struct Part<'a> {
    /// Where it lies in the matrix. At most [`Part::MAX_BYTES`] long.
    pub bytes: Range<usize>,
    dtype: DType,
    values: Values<'a>,
}

pub(super) enum Values<'a> {
    Stored(Stored<'a>),
    Floats(&'a [f32]),
}

impl Part<'_> {
    /// Holds a row of any width that a config admits.
    pub const MAX_BYTES: usize = 8 << 20;

    /// `out` must be as long as the part.
    pub fn read_into(&self, out: &mut [u8]) -> Result<()> {
        match &self.values {
            Values::Stored(stored) if stored.dtype()? == self.dtype => stored.read_into(out)?,
            Values::Stored(stored) => self.encode(&stored.floats()?, out),
            Values::Floats(values) => self.encode(values, out),
        }
        Ok(())
    }

    fn encode(&self, values: &[f32], out: &mut [u8]) {
        if self.dtype == DType::BF16 {
            let pairs = out.as_chunks_mut().0.iter_mut().zip(values);
            pairs.for_each(|(bytes, &value)| *bytes = bf16::from_f32(value).to_le_bytes());
        } else {
            let pairs = out.as_chunks_mut().0.iter_mut().zip(values);
            pairs.for_each(|(bytes, value)| *bytes = value.to_le_bytes());
        }
    }
}

impl<'a> Transfer<'a> {
    /// Each of `parts` but the last has `part_len` values.
    pub(super) fn new(
        dims: (usize, usize),
        dtype: DType,
        part_len: usize,
        parts: impl Iterator<Item = Values<'a>>,
    ) -> Self {
        let start = |index: usize| (index * part_len).min(dims.0 * dims.1) * dtype.size_in_bytes();
        let part = |(index, values)| Part {
            bytes: start(index)..start(index + 1),
            dtype,
            values,
        };
        Self {
            dims,
            dtype,
            parts: parts.enumerate().map(part).collect(),
        }
    }

    /// Visits the parts on threads of their own: the global pool's are for computing.
    pub fn for_each_part(&self, visit: impl Fn(&Part) -> Result<()> + Sync) -> Result<()> {
        let next = AtomicUsize::new(0);
        let take = || self.parts.get(next.fetch_add(1, Ordering::Relaxed));
        let read = || std::iter::from_fn(take).try_for_each(&visit);
        let readers = rayon::current_num_threads()
            .min(MAX_READERS)
            .min(self.parts.len());
        thread::scope(|scope| {
            let helpers: Vec<_> = (1..readers).map(|_| scope.spawn(read)).collect();
            read()?;
            let mut outcomes = helpers.into_iter().map(|helper| helper.join());
            outcomes
                .try_for_each(|outcome| outcome.unwrap_or_else(|cause| panic::resume_unwind(cause)))
        })
    }
}
