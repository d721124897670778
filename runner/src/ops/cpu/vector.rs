//! The few register operations that the hand-shaped loops are written in.

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::*;

pub const CACHE_LINE_FLOATS: usize = 16;

/// How many floats to skip so that the rest of `values` starts on a cache line.
pub fn floats_to_cache_line(values: &[f32]) -> usize {
    values.as_ptr().addr().wrapping_neg() / size_of::<f32>() % CACHE_LINE_FLOATS
}

/// Asks for the cache lines of `count` floats that are needed soon. `start` may dangle.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
pub fn prefetch(start: *const f32, count: usize) {
    #[cfg(target_arch = "x86_64")]
    for offset in (0..count).step_by(CACHE_LINE_FLOATS) {
        // SAFETY: every x86-64 CPU has SSE, and a prefetch never faults.
        unsafe { _mm_prefetch::<_MM_HINT_T1>(start.wrapping_add(offset).cast()) }
    }
}

/// A register of `LANES` floats. Calling a method needs the CPU to have that register.
pub trait Vector: Copy {
    const LANES: usize = size_of::<Self>() / size_of::<f32>();

    unsafe fn splat(value: f32) -> Self;

    /// `self * factor + sum`.
    unsafe fn mul_add(self, factor: Self, sum: Self) -> Self;

    #[inline(always)]
    unsafe fn load(from: *const f32) -> Self {
        // SAFETY: the caller passes `LANES` readable floats, and any floats are a valid vector.
        unsafe { from.cast::<Self>().read_unaligned() }
    }

    #[inline(always)]
    unsafe fn store(self, to: *mut f32) {
        // SAFETY: the caller passes `LANES` writable floats.
        unsafe { to.cast::<Self>().write_unaligned(self) }
    }

    /// As many of `values` as fit, and then zeros.
    #[inline(always)]
    unsafe fn load_padded<const N: usize>(values: &[f32]) -> [Self; N] {
        // SAFETY: no more floats are copied than either side has, and any floats are valid vectors.
        unsafe {
            if values.len() >= N * Self::LANES {
                return values.as_ptr().cast::<[Self; N]>().read_unaligned();
            }
            let mut vectors = [Self::splat(0.0); N];
            values
                .as_ptr()
                .copy_to_nonoverlapping(vectors.as_mut_ptr().cast(), values.len());
            vectors
        }
    }

    /// Stores as many floats as `out` has room for.
    #[inline(always)]
    fn store_leading<const N: usize>(vectors: [Self; N], out: &mut [f32]) {
        // SAFETY: no more floats are copied than either side has.
        unsafe {
            if out.len() >= N * Self::LANES {
                return out
                    .as_mut_ptr()
                    .cast::<[Self; N]>()
                    .write_unaligned(vectors);
            }
            out.as_mut_ptr()
                .copy_from_nonoverlapping(vectors.as_ptr().cast(), out.len());
        }
    }
}

impl Vector for [f32; 4] {
    #[inline(always)]
    unsafe fn splat(value: f32) -> Self {
        [value; 4]
    }

    #[inline(always)]
    unsafe fn mul_add(self, factor: Self, sum: Self) -> Self {
        std::array::from_fn(|lane| self[lane] * factor[lane] + sum[lane])
    }
}

macro_rules! x86_vector {
    ($register:ty, $splat:ident, $mul_add:ident) => {
        #[cfg(target_arch = "x86_64")]
        impl Vector for $register {
            #[inline(always)]
            unsafe fn splat(value: f32) -> Self {
                // SAFETY: the caller knows that the CPU has the instruction.
                unsafe { $splat(value) }
            }

            #[inline(always)]
            unsafe fn mul_add(self, factor: Self, sum: Self) -> Self {
                // SAFETY: the caller knows that the CPU has the instruction.
                unsafe { $mul_add(self, factor, sum) }
            }
        }
    };
}

x86_vector!(__m256, _mm256_set1_ps, _mm256_fmadd_ps);
x86_vector!(__m512, _mm512_set1_ps, _mm512_fmadd_ps);
