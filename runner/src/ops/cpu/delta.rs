//! The two sequence ops of Gated DeltaNet.
//!
//! A state's columns do not interact, so the recurrence takes a strip of them through a whole span
//! while the strip stays in the L1 cache.

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::{__m256, __m512};
use std::ops::Range;

use candle_core::{Device, Result, Tensor};
use rayon::prelude::*;

use super::blocks::by_row_blocks;
use super::floats::Floats;
use super::simd::{Isa, Level, reduce};
use super::vector::{Vector, prefetch};
use crate::ops::shapes::{DeltaInput, DeltaShape};
use crate::wave::Batch;

const ROWS_PER_TASK: usize = 16;

pub fn convolve(
    isa: Isa,
    input: &Tensor,
    history: &Tensor,
    taps: &Tensor,
    batch: &Batch,
) -> Result<Tensor> {
    let shape = input.dims2()?;
    let earlier = taps.dim(0)? - 1;
    let input = &*Floats::of(input)?;
    let history = &*Floats::of(history)?;
    let taps = &*Floats::of(taps)?;
    let width = shape.1;
    by_row_blocks(shape, ROWS_PER_TASK, |rows, out| {
        isa.vectorised(
            #[inline(always)]
            |math| {
                for (row, out) in rows.zip(out.chunks_exact_mut(width)) {
                    let span = batch
                        .spans
                        .partition_point(|span| batch.local(span).end <= row);
                    let offset = row - batch.local(&batch.spans[span]).start;
                    for (tap, weights) in taps.chunks_exact(width).enumerate() {
                        let values = if offset + tap >= earlier {
                            &input[(row + tap - earlier) * width..]
                        } else {
                            &history[(span * earlier + offset + tap) * width..]
                        };
                        for ((out, weight), value) in out.iter_mut().zip(weights).zip(values) {
                            *out += weight * value;
                        }
                    }
                    for out in out {
                        *out = math.silu(*out);
                    }
                }
            },
        );
    })
}

pub fn delta_rule(
    isa: Isa,
    input: &DeltaInput,
    states: &Tensor,
    batch: &Batch,
    shape: &DeltaShape,
) -> Result<Tensor> {
    let rows = input.qkv.dim(0)?;
    let width = shape.value_width();
    let qkv = Floats::of(input.qkv)?;
    let a = Floats::of(input.a)?;
    let b = Floats::of(input.b)?;
    let a_log = Floats::of(input.a_log)?;
    let dt_bias = Floats::of(input.dt_bias)?;
    let rule = Rule {
        isa,
        shape,
        qkv: &qkv,
        a: &a,
        b: &b,
        a_log: &a_log,
        dt_bias: &dt_bias,
    };
    // What one key head's value heads take of a row of the output, and of a state.
    let columns = width / shape.key_heads;
    let state_len = shape.state_len() / shape.key_heads;

    let mut output = vec![0.0; rows * width];
    for generation in batch.generations() {
        let mut tasks = Vec::new();
        let earlier = Floats::of(states)?;
        let mut rest = output.as_mut_slice();
        let mut row = 0;
        for span in &generation {
            let rows = batch.local(span);
            let out;
            (out, rest) = rest[(rows.start - row) * width..].split_at_mut(rows.len() * width);
            row = rows.end;
            let resumed = span
                .resumes
                .map(|place| &earlier[place * shape.state_len()..]);
            tasks.push((span, rows, resumed, out));
        }
        let saved: Vec<(usize, Vec<f32>)> = (tasks.into_par_iter())
            .filter_map(|(span, rows, resumed, out)| {
                let mut by_head: Vec<Vec<&mut [f32]>> = Vec::new();
                by_head.resize_with(shape.key_heads, Vec::new);
                for (index, part) in out.chunks_exact_mut(columns).enumerate() {
                    by_head[index % shape.key_heads].push(part);
                }
                let mut state = match resumed {
                    Some(resumed) => resumed[..shape.state_len()].to_vec(),
                    None => vec![0.0; shape.state_len()],
                };
                let heads = state
                    .par_chunks_exact_mut(state_len)
                    .zip(by_head)
                    .enumerate();
                heads.for_each(|(head, (state, out))| rule.key_head(head, &rows, state, out));
                Some((span.saves?, state))
            })
            .collect();
        drop(earlier);
        for (place, state) in saved {
            let state = Tensor::from_vec(state, (1, shape.state_len()), &Device::Cpu)?;
            states.slice_set(&state, 0, place)?;
        }
    }
    Tensor::from_vec(output, (rows, width), &Device::Cpu)
}

struct Rule<'a> {
    isa: Isa,
    shape: &'a DeltaShape,
    qkv: &'a [f32],
    a: &'a [f32],
    b: &'a [f32],
    a_log: &'a [f32],
    dt_bias: &'a [f32],
}

/// One value head along one span.
struct Head<'a, 'out> {
    shape: &'a DeltaShape,
    /// Scaled, with a row per token.
    queries: &'a [f32],
    /// Scaled, with a row per token and a last one of zeros.
    keys: &'a [f32],
    /// Starts at the first token's values for this head; rows are as wide as the input's.
    values: &'a [f32],
    /// Each token's decay and strength.
    gates: Vec<(f32, f32)>,
    state: &'a mut [f32],
    /// A slice per token, in which this head's columns start at `first_column`.
    out: &'a mut [&'out mut [f32]],
    first_column: usize,
}

impl Rule<'_> {
    /// Runs the value heads that share this key head.
    fn key_head(
        &self,
        head: usize,
        rows: &Range<usize>,
        states: &mut [f32],
        mut out: Vec<&mut [f32]>,
    ) {
        let DeltaShape {
            key_heads,
            value_heads,
            key_dim,
            value_dim,
        } = *self.shape;
        let key_width = self.shape.key_width();
        let queries = self.unit_rows(rows, head * key_dim, (key_dim as f32).sqrt().recip());
        let keys = self.unit_rows(rows, key_width + head * key_dim, 1.0);
        for (index, state) in states.chunks_exact_mut(key_dim * value_dim).enumerate() {
            let value_head = head * (value_heads / key_heads) + index;
            let first_value = 2 * key_width + value_head * value_dim;
            let head = Head {
                shape: self.shape,
                queries: &queries,
                keys: &keys,
                values: &self.qkv[rows.start * self.shape.qkv_width() + first_value..],
                gates: rows
                    .clone()
                    .map(|row| self.gates(row, value_head))
                    .collect(),
                state,
                out: &mut out,
                first_column: index * value_dim,
            };
            head.run(self.isa);
        }
    }

    /// One head of each row, scaled to `length`, and then a row of zeros.
    fn unit_rows(&self, rows: &Range<usize>, column: usize, length: f32) -> Vec<f32> {
        let dim = self.shape.key_dim;
        let stride = self.shape.qkv_width();
        let mut scaled = vec![0.0; (rows.len() + 1) * dim];
        self.isa.vectorised(
            #[inline(always)]
            |_| {
                for (row, out) in rows.clone().zip(scaled.chunks_exact_mut(dim)) {
                    let head = &self.qkv[row * stride + column..][..dim];
                    let squares = reduce(head, 0.0, |x| x * x, |a, b| a + b);
                    let factor = length / (squares + DeltaShape::UNIT_EPS).sqrt();
                    for (out, x) in out.iter_mut().zip(head) {
                        *out = x * factor;
                    }
                }
            },
        );
        scaled
    }

    fn gates(&self, row: usize, head: usize) -> (f32, f32) {
        let at = row * self.shape.value_heads + head;
        let step = self.a[at] + self.dt_bias[head];
        let softplus = step.max(0.0) + (-step.abs()).exp().ln_1p();
        let decay = (-self.a_log[head].exp() * softplus).exp();
        // A subnormal factor is slow, and as good as zero.
        (
            if decay.is_subnormal() { 0.0 } else { decay },
            (1.0 + (-self.b[at]).exp()).recip(),
        )
    }
}

impl Head<'_, '_> {
    fn run(self, isa: Isa) {
        // SAFETY: an `Isa` exists only if the CPU has it.
        unsafe {
            match isa.level() {
                Level::Baseline => self.strips::<[f32; 4], 2>(),
                #[cfg(target_arch = "x86_64")]
                Level::Avx2 => self.avx2(),
                #[cfg(target_arch = "x86_64")]
                Level::Avx512 => self.avx512(),
            }
        }
    }

    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2,fma")]
    unsafe fn avx2(self) {
        // SAFETY: this function has the vector's features.
        unsafe { self.strips::<__m256, 2>() }
    }

    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx512f")]
    unsafe fn avx512(self) {
        // SAFETY: this function has the vector's features.
        unsafe { self.strips::<__m512, 4>() }
    }

    /// One pass over a strip for each token: it writes the token, reads the query's answer, and
    /// reads what the next key recalls.
    ///
    /// # Safety
    /// The CPU has `V`.
    #[inline(always)]
    unsafe fn strips<V: Vector, const N: usize>(self) {
        let DeltaShape {
            key_dim, value_dim, ..
        } = *self.shape;
        // SAFETY: the caller knows that the CPU has `V`, which is all that its methods ask for.
        unsafe {
            let zero = V::splat(0.0);
            for first in (0..value_dim).step_by(N * V::LANES) {
                let columns = first..value_dim.min(first + N * V::LANES);
                let mut strip = Vec::with_capacity(key_dim);
                for row in self.state.chunks_exact(value_dim) {
                    strip.push(V::load_padded::<N>(&row[columns.clone()]));
                }
                let mut recalled = [zero; N];
                for (row, &key) in strip.iter().zip(self.keys) {
                    for lane in 0..N {
                        recalled[lane] = row[lane].mul_add(V::splat(key), recalled[lane]);
                    }
                }
                for (token, &(decay, beta)) in self.gates.iter().enumerate() {
                    let values = &self.values[token * self.shape.qkv_width()..][columns.clone()];
                    // Rows lie too far apart for the processor to predict them.
                    prefetch(
                        values.as_ptr().wrapping_add(self.shape.qkv_width()),
                        values.len() + 1,
                    );
                    prefetch(
                        self.out[token]
                            .as_ptr()
                            .wrapping_add(self.first_column + first),
                        values.len() + 1,
                    );
                    let mut delta = V::load_padded::<N>(values);
                    for lane in 0..N {
                        let error = recalled[lane].mul_add(V::splat(-decay), delta[lane]);
                        delta[lane] = error.mul_add(V::splat(beta), zero);
                    }
                    let (keys, next_keys) = self.keys[token * key_dim..].split_at(key_dim);
                    let keys = keys
                        .iter()
                        .zip(next_keys)
                        .zip(&self.queries[token * key_dim..]);
                    let decay = V::splat(decay);
                    let mut answer = [zero; N];
                    recalled = [zero; N];
                    for (row, ((&key, &next_key), &query)) in strip.iter_mut().zip(keys) {
                        for lane in 0..N {
                            let written = delta[lane].mul_add(V::splat(key), zero);
                            let cell = row[lane].mul_add(decay, written);
                            answer[lane] = cell.mul_add(V::splat(query), answer[lane]);
                            recalled[lane] = cell.mul_add(V::splat(next_key), recalled[lane]);
                            row[lane] = cell;
                        }
                    }
                    let out = &mut self.out[token][self.first_column..][columns.clone()];
                    V::store_leading(answer, out);
                }
                for (row, cells) in self.state.chunks_exact_mut(value_dim).zip(strip) {
                    V::store_leading(cells, &mut row[columns.clone()]);
                }
            }
        }
    }
}
