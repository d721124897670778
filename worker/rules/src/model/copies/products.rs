//! The sums of products that the comparisons are made of.
//!
//! Each is added up in [`LANES`] sums, in one fixed order, so that every caller gets the same bits.

/// The length of a part is a multiple of it.
const LANES: usize = 8;

/// A sum of products that can be continued.
#[derive(Clone, Copy, Default)]
pub(super) struct Sum([f64; LANES]);

impl Sum {
    /// Over the length of the shorter.
    pub fn add(&mut self, a: &[f32], b: &[f32]) {
        let mut sums = self.0;
        for (a, b) in a
            .as_chunks::<LANES>()
            .0
            .iter()
            .zip(b.as_chunks::<LANES>().0)
        {
            for lane in 0..LANES {
                sums[lane] += f64::from(a[lane]) * f64::from(b[lane]);
            }
        }
        self.0 = sums;
    }

    pub fn total(self) -> f64 {
        self.0.iter().sum()
    }
}

pub(super) fn dot(a: &[f32], b: &[f32]) -> f64 {
    let mut sum = Sum::default();
    sum.add(a, b);
    sum.total()
}
