//! The innermost matrix product: rows times one panel, a tile of them at a time in registers.

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::{__m256, __m512};
use std::marker::PhantomData;
use std::mem::MaybeUninit;

use super::simd::{Isa, Level};
use super::vector::{Vector, prefetch};

/// A multiple of every instruction set's [`rows`].
pub const ROW_MULTIPLE: usize = 12;
/// The largest [`width`].
pub const MAX_WIDTH: usize = 64;

/// `out (+)= left * right`. Each sum runs over the depth in order, whatever tile holds it.
pub struct PanelProduct<'a> {
    /// `rows` rows of `depth` values.
    pub left: &'a [f32],
    /// From one row of `left` to the next.
    pub left_stride: usize,
    /// From one value of a row of `left` to the next.
    pub left_step: usize,
    /// `depth` rows of [`width`] values.
    pub right: &'a [f32],
    /// `rows` rows of `columns` values, `out_stride` apart.
    pub out: Out<'a>,
    pub out_stride: usize,
    pub rows: usize,
    pub columns: usize,
    pub depth: usize,
    /// The start of values that are needed soon. Never read, so it may dangle.
    pub prefetch: *const f32,
    /// How many of them to fetch in each step of each tile.
    pub prefetch_pace: usize,
}

/// Where a product goes. It is read only if the product is added to it.
pub struct Out<'a> {
    start: *mut f32,
    length: usize,
    accumulate: bool,
    borrow: PhantomData<&'a mut [f32]>,
}

impl<'a> Out<'a> {
    pub fn initialise(values: &'a mut [MaybeUninit<f32>]) -> Self {
        let start = values.as_mut_ptr().cast();
        Self {
            start,
            length: values.len(),
            accumulate: false,
            borrow: PhantomData,
        }
    }

    pub fn replace(values: &'a mut [f32]) -> Self {
        let start = values.as_mut_ptr();
        Self {
            start,
            length: values.len(),
            accumulate: false,
            borrow: PhantomData,
        }
    }

    pub fn add_to(values: &'a mut [f32]) -> Self {
        Self {
            accumulate: true,
            ..Self::replace(values)
        }
    }

    /// Asks for the cache lines of `count` values from `offset` on, which need not exist.
    #[inline(always)]
    pub fn prefetch(&self, offset: usize, count: usize) {
        // One more, for values that do not start on a cache line.
        prefetch(self.start.wrapping_add(offset), count + 1);
    }

    /// Stores or adds the first `rows` by `columns` values of a tile, in rows that are `stride` apart.
    ///
    /// # Safety
    /// The CPU has `V`.
    #[inline(always)]
    pub unsafe fn put<V: Vector, const ROWS: usize, const N: usize>(
        &mut self,
        sums: [[V; N]; ROWS],
        (rows, columns): (usize, usize),
        stride: usize,
    ) {
        assert!(rows > 0 && (rows - 1) * stride + columns <= self.length);
        // SAFETY: the size was just checked. `accumulate` is set only for initialised values.
        unsafe {
            if (rows, columns) == (ROWS, N * V::LANES) {
                return store(sums, self.start, stride, self.accumulate);
            }
            let mut whole = [[0.0; MAX_WIDTH]; ROWS];
            store(sums, whole.as_mut_ptr().cast(), MAX_WIDTH, false);
            for (row, sums) in whole[..rows].iter().enumerate() {
                for (column, &sum) in sums[..columns].iter().enumerate() {
                    let to = self.start.add(row * stride + column);
                    to.write(if self.accumulate {
                        to.read() + sum
                    } else {
                        sum
                    });
                }
            }
        }
    }

    /// The part from `offset` on.
    pub fn skip(&mut self, offset: usize) -> Out<'_> {
        assert!(offset <= self.length);
        Out {
            start: self.start.wrapping_add(offset),
            length: self.length - offset,
            ..*self
        }
    }
}

/// The most rows of a tile. With AVX2, four rows of three vectors need one load fewer for each
/// step than six rows of two.
pub fn rows(isa: Isa) -> usize {
    match isa.level() {
        Level::Baseline => 6,
        #[cfg(target_arch = "x86_64")]
        Level::Avx2 => 4,
        #[cfg(target_arch = "x86_64")]
        Level::Avx512 => 6,
    }
}

/// The columns of a panel: as many as leave [`rows`] rows of sums in registers.
pub fn width(isa: Isa) -> usize {
    match isa.level() {
        Level::Baseline => 2 * isa.lanes(),
        #[cfg(target_arch = "x86_64")]
        Level::Avx2 => 3 * isa.lanes(),
        #[cfg(target_arch = "x86_64")]
        Level::Avx512 => 4 * isa.lanes(),
    }
}

/// The columns that a product computes when it is asked for `columns`: two vectors, or the width.
pub fn padded_columns(isa: Isa, columns: usize) -> usize {
    let narrow = 2 * isa.lanes();
    if columns <= narrow {
        narrow
    } else {
        width(isa)
    }
}

impl PanelProduct<'_> {
    pub fn run(mut self, isa: Isa) {
        assert!(self.rows > 0 && self.columns <= width(isa));
        assert!(self.depth > 0 && self.right.len() >= self.depth * width(isa));
        let last_left = (self.rows - 1) * self.left_stride + (self.depth - 1) * self.left_step;
        assert!(last_left < self.left.len());
        assert!(self.out.length >= (self.rows - 1) * self.out_stride + self.columns);
        // SAFETY: the sizes were just checked, and an `Isa` exists only if the CPU has it.
        unsafe {
            match isa.level() {
                Level::Baseline => self.multiply::<[f32; 4], 6, 2, 2>(),
                #[cfg(target_arch = "x86_64")]
                Level::Avx2 => self.avx2(),
                #[cfg(target_arch = "x86_64")]
                Level::Avx512 => self.avx512(),
            }
        }
    }

    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2,fma")]
    unsafe fn avx2(&mut self) {
        // SAFETY: the caller checked the sizes; this function has the vector's features.
        unsafe {
            match self.columns.div_ceil(__m256::LANES) {
                ..=2 => self.multiply::<__m256, 4, 2, 3>(),
                _ => self.multiply::<__m256, 4, 3, 3>(),
            }
        }
    }

    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx512f")]
    unsafe fn avx512(&mut self) {
        // SAFETY: the caller checked the sizes; this function has the vector's features.
        unsafe {
            match self.columns.div_ceil(__m512::LANES) {
                ..=2 => self.multiply::<__m512, 6, 2, 4>(),
                _ => self.multiply::<__m512, 6, 4, 4>(),
            }
        }
    }

    /// Computes the first `N` vectors of a panel that has `PANEL` of them.
    ///
    /// # Safety
    /// The CPU has `V`, the columns fit in `N` vectors, and the checks of [`Self::run`] hold for a
    /// width of `PANEL` vectors.
    #[inline(always)]
    unsafe fn multiply<V: Vector, const ROWS: usize, const N: usize, const PANEL: usize>(
        &mut self,
    ) {
        let whole_tiles = if self.columns == N * V::LANES {
            self.rows / ROWS
        } else {
            0
        };
        // SAFETY: every offset below is within the sizes that the caller checked.
        unsafe {
            for first in (0..whole_tiles).map(|tile| tile * ROWS) {
                let sums = self.sums::<V, ROWS, N, PANEL>(first, ROWS);
                let out = self.out.start.add(first * self.out_stride);
                store(sums, out, self.out_stride, self.out.accumulate);
            }
            for first in (whole_tiles * ROWS..self.rows).step_by(ROWS) {
                let rows = ROWS.min(self.rows - first);
                let sums = self.sums::<V, ROWS, N, PANEL>(first, rows);
                let mut out = self.out.skip(first * self.out_stride);
                out.put(sums, (rows, self.columns), self.out_stride);
            }
        }
    }

    /// The tile of `rows` rows from `first` on. A short tile repeats its last row.
    ///
    /// # Safety
    /// As for [`Self::multiply`], and the product has those rows.
    #[inline(always)]
    unsafe fn sums<V: Vector, const ROWS: usize, const N: usize, const PANEL: usize>(
        &mut self,
        first: usize,
        rows: usize,
    ) -> [[V; N]; ROWS] {
        // SAFETY: every offset below is within the sizes that the caller checked.
        unsafe {
            let mut left = [self.left.as_ptr(); ROWS];
            for (row, start) in left.iter_mut().enumerate() {
                let row = first + row.min(rows - 1);
                *start = start.add(row * self.left_stride);
                self.out.prefetch(row * self.out_stride, N * V::LANES);
            }
            let mut sums = [[V::splat(0.0); N]; ROWS];
            // Not unrolled: the compiler would start the next step's loads early. It has no
            // registers for them, and the rate would halve.
            for step in 0..self.depth {
                prefetch(self.prefetch.wrapping_add(step * self.prefetch_pace), 1);
                let mut right = [V::splat(0.0); N];
                for (index, vector) in right.iter_mut().enumerate() {
                    *vector = V::load(self.right.as_ptr().add((step * PANEL + index) * V::LANES));
                }
                for (sums, left) in sums.iter_mut().zip(&left) {
                    let factor = V::splat(*left.add(step * self.left_step));
                    for (sum, right) in sums.iter_mut().zip(&right) {
                        *sum = factor.mul_add(*right, *sum);
                    }
                }
            }
            self.prefetch = self.prefetch.wrapping_add(self.depth * self.prefetch_pace);
            sums
        }
    }
}

/// # Safety
/// The CPU has `V`, and `out` has `ROWS` rows of `N` vectors, `stride` apart. They are initialised
/// if `accumulate` is set.
#[inline(always)]
unsafe fn store<V: Vector, const ROWS: usize, const N: usize>(
    sums: [[V; N]; ROWS],
    out: *mut f32,
    stride: usize,
    accumulate: bool,
) {
    for (row, sums) in sums.iter().enumerate() {
        for (index, &sum) in sums.iter().enumerate() {
            // SAFETY: the row and the vector are within what the caller promised.
            unsafe {
                let to = out.add(row * stride + index * V::LANES);
                let sum = if accumulate {
                    V::splat(1.0).mul_add(V::load(to), sum)
                } else {
                    sum
                };
                sum.store(to);
            }
        }
    }
}
