//! Picks an instruction set at run time, and holds loops that the compiler can vectorise for it.

/// Reductions keep this many partial results, whatever the instruction set.
pub const LANES: usize = 16;

/// An instruction set that this CPU has. It can only be had by detection.
#[derive(Clone, Copy, Debug)]
pub struct Isa {
    level: Level,
    /// Whether products with weights trade multiplications for additions. Only with AVX2.
    #[cfg_attr(not(target_arch = "x86_64"), expect(dead_code))]
    pairs_products: bool,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Level {
    Baseline,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Avx512,
}

impl Level {
    /// Slowest first.
    fn available() -> Vec<Self> {
        let mut levels = vec![Self::Baseline];
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
            levels.push(Self::Avx2);
            levels.extend(is_x86_feature_detected!("avx512f").then_some(Self::Avx512));
        }
        levels
    }

    fn gains_from_pairs(self) -> bool {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => has_separate_adders(),
            _ => false,
        }
    }
}

/// Whether this is an AMD core from Zen 3 on, which does two additions and two multiply-adds in a
/// cycle. On a core whose adders are its multipliers, pairs are slower.
#[cfg(target_arch = "x86_64")]
fn has_separate_adders() -> bool {
    use std::arch::x86_64::__cpuid;

    const ZEN_3_FAMILY: u32 = 0x19;
    let vendor = __cpuid(0);
    let vendor = [vendor.ebx, vendor.edx, vendor.ecx].map(u32::to_le_bytes);
    let signature = __cpuid(1).eax;
    let family = (signature >> 8 & 0xf) + (signature >> 20 & 0xff);
    vendor.as_flattened() == b"AuthenticAMD" && family >= ZEN_3_FAMILY
}

impl Isa {
    /// Every way to compute that this CPU can run, whether or not it is fast here.
    pub fn available() -> Vec<Self> {
        let mut all = Vec::new();
        for level in Level::available() {
            all.push(Self {
                level,
                pairs_products: false,
            });
            #[cfg(target_arch = "x86_64")]
            if let Level::Avx2 = level {
                all.push(Self {
                    level,
                    pairs_products: true,
                });
            }
        }
        all
    }

    /// The widest, with plain products. AVX2 and AVX-512 then take their sums in the same order.
    pub fn best() -> Self {
        Self {
            level: Level::available().pop().unwrap_or(Level::Baseline),
            pairs_products: false,
        }
    }

    /// Pairs products if this CPU gains from that.
    pub fn paired_if_faster(self) -> Self {
        Self {
            pairs_products: self.level.gains_from_pairs(),
            ..self
        }
    }

    pub(super) fn level(self) -> Level {
        self.level
    }

    #[cfg(target_arch = "x86_64")]
    pub(super) fn pairs_products(self) -> bool {
        self.pairs_products
    }

    /// The floats in one register.
    pub(super) fn lanes(self) -> usize {
        match self.level {
            Level::Baseline => 4,
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => 8,
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => 16,
        }
    }

    /// Runs `work` compiled for this instruction set. That reaches only code that is inlined, so
    /// the closure and its hot callees must be `#[inline(always)]`.
    pub(super) fn vectorised(self, work: impl FnOnce(Math)) {
        #[cfg(target_arch = "x86_64")]
        #[target_feature(enable = "avx2,fma")]
        fn avx2(work: impl FnOnce(Math)) {
            work(Math { fused: true });
        }
        #[cfg(target_arch = "x86_64")]
        #[target_feature(enable = "avx512f")]
        fn avx512(work: impl FnOnce(Math)) {
            work(Math { fused: true });
        }
        match self.level {
            Level::Baseline => work(Math { fused: false }),
            #[cfg(target_arch = "x86_64")]
            // SAFETY: `available` detected AVX2 and FMA.
            Level::Avx2 => unsafe { avx2(work) },
            #[cfg(target_arch = "x86_64")]
            // SAFETY: `available` detected AVX-512F.
            Level::Avx512 => unsafe { avx512(work) },
        }
    }
}

/// Elementary functions for the instruction set that the caller is compiled for.
#[derive(Clone, Copy)]
pub struct Math {
    /// Whether that set multiplies and adds in one instruction.
    fused: bool,
}

impl Math {
    #[inline(always)]
    fn mul_add(self, left: f32, right: f32, sum: f32) -> f32 {
        if self.fused {
            left.mul_add(right, sum)
        } else {
            left * right + sum
        }
    }

    /// `e^x` to about 3e-7, without branches. Zero below -87, constant above 88, NaN for NaN.
    #[inline(always)]
    pub fn exp(self, x: f32) -> f32 {
        /// Adding 1.5 * 2^23 leaves the nearest integer in the low bits.
        const ROUNDER: f32 = 12_582_912.0;
        /// ln 2 in two parts, the first short enough for its multiples to be exact.
        const LN_2: (f32, f32) = (355.0 / 512.0, -2.121_944_4e-4);
        let bounded = x.clamp(-87.0, 88.0);
        let rounded = self.mul_add(bounded, std::f32::consts::LOG2_E, ROUNDER);
        let doublings = rounded - ROUNDER;
        let rest = self.mul_add(doublings, -LN_2.0, bounded);
        let rest = self.mul_add(doublings, -LN_2.1, rest);
        let mut series = 1.0 / 720.0;
        for coefficient in [1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0] {
            series = self.mul_add(series, rest, coefficient);
        }
        let power = f32::from_bits((rounded.to_bits() << 23).wrapping_add(1f32.to_bits()));
        if x < -87.0 { 0.0 } else { series * power }
    }

    #[inline(always)]
    pub fn sigmoid(self, x: f32) -> f32 {
        1.0 / (1.0 + self.exp(-x))
    }

    #[inline(always)]
    pub fn silu(self, x: f32) -> f32 {
        x / (1.0 + self.exp(-x))
    }

    /// The tanh approximation, through `(1 + tanh(y)) / 2 = sigmoid(2 y)`.
    #[inline(always)]
    pub fn gelu(self, x: f32) -> f32 {
        const TWICE_SQRT_2_OVER_PI: f32 = 1.595_769;
        x / (1.0 + self.exp(-TWICE_SQRT_2_OVER_PI * x * (1.0 + 0.044_715 * x * x)))
    }
}

/// Folds `map` of each value with `combine`, for which `start` must be neutral.
#[inline(always)]
pub fn reduce(
    values: &[f32],
    start: f32,
    map: impl Fn(f32) -> f32,
    combine: impl Fn(f32, f32) -> f32,
) -> f32 {
    let mut lanes = [start; LANES];
    let (chunks, rest) = values.as_chunks::<LANES>();
    for chunk in chunks {
        for lane in 0..LANES {
            lanes[lane] = combine(lanes[lane], map(chunk[lane]));
        }
    }
    // Keeps the final fold from reshaping the vectors of the loop above.
    let mut lanes = std::hint::black_box(lanes);
    for (lane, &value) in lanes.iter_mut().zip(rest) {
        *lane = combine(*lane, map(value));
    }
    for half in [8, 4, 2, 1] {
        for lane in 0..half {
            lanes[lane] = combine(lanes[lane], lanes[lane + half]);
        }
    }
    lanes[0]
}

#[cfg(test)]
mod tests {
    use super::Isa;

    #[test]
    fn exp_is_accurate_over_its_whole_range() {
        for isa in Isa::available() {
            isa.vectorised(|math| {
                for step in -8700..=8800 {
                    let x = step as f32 / 100.0;
                    let error = f64::from(math.exp(x)) / f64::from(x).exp() - 1.0;
                    assert!(error.abs() < 4e-7, "{x} with {isa:?}");
                }
                assert_eq!(math.exp(0.0), 1.0);
                assert_eq!(math.exp(f32::NEG_INFINITY), 0.0);
                assert!(math.exp(f32::NAN).is_nan());
            });
        }
    }
}
