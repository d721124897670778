//! What a paired product must know of a row or a column before it starts.

use std::arch::x86_64::*;

use super::tile::Quad;
use crate::ops::cpu::vector::prefetch;

/// In values. This is the first pass over them, and the next row or column follows in memory.
const PREFETCH_DISTANCE: usize = 512;
/// Sums that do not wait for each other. Their quads fill a cache line.
const CHAINS: usize = 4;

#[derive(Clone, Copy, Default)]
pub struct Measure {
    /// The root mean square of the values.
    pub scale: f32,
    /// What brings the values to a root mean square of 1.
    pub factor: f32,
    /// After that, the sum of the products of each quad's first pair, and that of its second pair.
    pub surpluses: [f32; 2],
}

impl Measure {
    /// Sums in F64, where no product of two F32 values overflows or vanishes.
    #[target_feature(enable = "avx2,fma")]
    pub fn of(values: &[Quad]) -> Self {
        let mut squares = [_mm256_setzero_pd(); CHAINS];
        let mut products = [_mm256_setzero_pd(); CHAINS];
        let mut add = |chain: usize, &[a, b, c, d]: &Quad| {
            let quad = _mm256_cvtps_pd(_mm_setr_ps(a, b, c, d));
            let neighbours = _mm256_permute_pd::<0b0101>(quad);
            squares[chain] = _mm256_fmadd_pd(quad, quad, squares[chain]);
            products[chain] = _mm256_fmadd_pd(quad, neighbours, products[chain]);
        };
        let (lines, rest) = values.as_chunks::<CHAINS>();
        for line in lines {
            prefetch(line[0].as_ptr().wrapping_add(PREFETCH_DISTANCE), 1);
            (0..CHAINS).for_each(|chain| add(chain, &line[chain]));
        }
        rest.iter().for_each(|quad| add(0, quad));

        let sum_of_squares: f64 = lanes(squares).iter().sum();
        if sum_of_squares == 0.0 {
            return Self::default();
        }
        let scale = (sum_of_squares / values.as_flattened().len() as f64).sqrt() as f32;
        // The factor for subnormal values would be infinite. `max` would hide a NaN.
        let scale = scale.clamp(f32::MIN_POSITIVE, f32::INFINITY);
        let factor = scale.recip();
        let [first, _, second, _] = lanes(products);
        Self {
            scale,
            factor,
            surpluses: [first, second].map(|sum| (sum * f64::from(factor).powi(2)) as f32),
        }
    }
}

/// The sum of the chains, lane by lane.
#[target_feature(enable = "avx2,fma")]
fn lanes([a, b, c, d]: [__m256d; CHAINS]) -> [f64; 4] {
    let sum = _mm256_add_pd(_mm256_add_pd(a, b), _mm256_add_pd(c, d));
    // SAFETY: the vector is four numbers.
    unsafe { std::mem::transmute(sum) }
}
