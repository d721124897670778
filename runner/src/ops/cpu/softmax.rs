//! A softmax down the columns of a panel, whose rows come a block at a time.

use super::simd::Isa;
use super::tile::{self, MAX_WIDTH};

pub struct RunningSoftmax {
    isa: Isa,
    scale: f32,
    /// Each column's largest score so far. It starts finite, so that masked scores make no NaN.
    largest: [f32; MAX_WIDTH],
    /// The sum of each column's weights, in which its largest score counts one.
    total: [f32; MAX_WIDTH],
}

impl RunningSoftmax {
    /// For the softmax of the scores times `scale`, which is positive.
    pub fn new(isa: Isa, scale: f32) -> Self {
        Self {
            isa,
            scale,
            largest: [f32::MIN; MAX_WIDTH],
            total: [0.0; MAX_WIDTH],
        }
    }

    /// Divides each column of weighted `sums` by the total of its weights.
    pub fn normalise(&self, sums: &mut [f32]) {
        let factors = self.total.map(f32::recip);
        for row in sums.chunks_exact_mut(tile::width(self.isa)) {
            row.iter_mut()
                .zip(&factors)
                .for_each(|(sum, factor)| *sum *= factor);
        }
    }

    /// Turns a block of scores into weights, and brings `sums` of earlier weights to their scale.
    /// Scores of minus infinity change no bit of a column's state.
    pub fn absorb(&mut self, scores: &mut [f32], sums: &mut [f32]) {
        match tile::width(self.isa) {
            8 => self.absorb_rows::<8>(scores, sums),
            24 => self.absorb_rows::<24>(scores, sums),
            64 => self.absorb_rows::<64>(scores, sums),
            width => unreachable!("no instruction set has panels of {width} columns"),
        }
    }

    fn absorb_rows<const WIDTH: usize>(&mut self, scores: &mut [f32], sums: &mut [f32]) {
        let (scores, _) = scores.as_chunks_mut::<WIDTH>();
        let (sums, _) = sums.as_chunks_mut::<WIDTH>();
        let scale = self.scale;
        self.isa.vectorised(
            #[inline(always)]
            |math| {
                let earlier: [f32; WIDTH] = std::array::from_fn(|column| self.largest[column]);
                let mut largest = earlier;
                for row in scores.iter() {
                    for (largest, &score) in largest.iter_mut().zip(row) {
                        *largest = if score > *largest { score } else { *largest };
                    }
                }
                let mut shrink = [0.0; WIDTH];
                let mut total = [0.0; WIDTH];
                for column in 0..WIDTH {
                    shrink[column] = math.exp((earlier[column] - largest[column]) * scale);
                }
                for row in sums {
                    row.iter_mut()
                        .zip(&shrink)
                        .for_each(|(sum, shrink)| *sum *= shrink);
                }
                for row in scores.iter_mut() {
                    for (score, largest) in row.iter_mut().zip(&largest) {
                        *score = (*score - largest) * scale;
                    }
                }
                // One flat loop, whose steps do not wait for each other.
                for score in scores.as_flattened_mut() {
                    *score = math.exp(*score);
                }
                for row in scores.iter() {
                    total
                        .iter_mut()
                        .zip(row)
                        .for_each(|(total, weight)| *total += weight);
                }
                for column in 0..WIDTH {
                    self.total[column] = self.total[column] * shrink[column] + total[column];
                }
                self.largest[..WIDTH].copy_from_slice(&largest);
            },
        );
    }
}
