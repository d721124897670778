//! Every form of the CPU's matrix product keeps the digits of F32, and keeps its rows apart.

use candle_core::DType;
use reax_runner::error::ModelError;
use reax_runner::ops::{Backend, Isa};
use reax_runner::source::{Piece, Source, Stored, noise};

/// Over one block of depth in every form, and no multiple of a cache line.
const DEPTH: usize = 1604;
const ROWS: usize = 23;
const COLUMNS: usize = 53;
/// As a share of the sum of the terms' sizes, which is what a plain sum in F32 is good to.
const TOLERANCE: f64 = 4e-6;

/// Rows of [`DEPTH`] values: the input's rows, or the weights of each output.
#[derive(Clone)]
struct Lines(Vec<f32>);

impl Lines {
    fn noise(count: usize, seed: u64) -> Self {
        Self(noise(seed).take(count * DEPTH).collect())
    }

    /// `change` gets a line's index, a place in the line, and the value there.
    fn map(&self, change: impl Fn(usize, usize, f32) -> f32) -> Self {
        let changed = |(index, &value)| change(index / DEPTH, index % DEPTH, value);
        Self(self.0.iter().enumerate().map(changed).collect())
    }

    fn lines(&self) -> impl Iterator<Item = &[f32]> {
        self.0.chunks_exact(DEPTH)
    }
}

impl Source for Lines {
    fn dtype(&self, _: &str) -> Result<DType, ModelError> {
        Ok(DType::F32)
    }

    fn read(&self, _: &str, start: usize, out: &mut [u8]) -> Result<(), ModelError> {
        let values = &self.0[start / size_of::<f32>()..];
        for (bytes, value) in out.as_chunks_mut().0.iter_mut().zip(values) {
            *bytes = value.to_le_bytes();
        }
        Ok(())
    }
}

fn product(isa: Isa, input: &Lines, weights: &Lines) -> Vec<Vec<f32>> {
    let backend = Backend::fused_cpu(isa);
    let stored = Stored {
        source: weights,
        pieces: vec![Piece {
            tensor: "".into(),
            rows: 0..weights.lines().count(),
        }],
        width: DEPTH,
    };
    let input = backend.floats(input.0.clone(), DEPTH).unwrap();
    let output = backend.linear(&input, &backend.weight(&stored).unwrap(), None);
    output.unwrap().host().unwrap().to_vec2().unwrap()
}

#[track_caller]
fn assert_precise(input: &Lines, weights: &Lines) {
    assert_precise_for_size(input, weights, 0.0);
}

/// A sum whose terms are smaller than `least_size` is judged as if they had that size.
#[track_caller]
fn assert_precise_for_size(input: &Lines, weights: &Lines, least_size: f64) {
    for isa in Isa::available() {
        for (sums, row) in product(isa, input, weights).into_iter().zip(input.lines()) {
            for (sum, column) in sums.into_iter().zip(weights.lines()) {
                let terms = row.iter().zip(column);
                let terms = terms.map(|(&value, &weight)| f64::from(value) * f64::from(weight));
                let exact: f64 = terms.clone().sum();
                let size: f64 = terms.map(f64::abs).sum();
                assert!(
                    (f64::from(sum) - exact).abs() <= TOLERANCE * size.max(least_size),
                    "{isa:?} gives {sum:e} for {exact:e}, from terms of {size:e}"
                );
            }
        }
    }
}

fn input() -> Lines {
    Lines::noise(ROWS, 1)
}

fn weights() -> Lines {
    Lines::noise(COLUMNS, 2)
}

#[test]
fn rows_and_columns_of_very_different_sizes_keep_their_digits() {
    let power_of_ten = |line: usize| 10f32.powi(line as i32 % 11 - 5);
    let input = input().map(|row, _, value| value * power_of_ten(row));
    let weights = weights().map(|column, _, weight| weight * power_of_ten(column));
    assert_precise(&input, &weights);
}

#[test]
fn values_whose_squares_overflow_or_vanish_keep_their_digits() {
    for (input_size, weight_size) in [
        (1e30, 1e-30),
        (1e-30, 1e30),
        (1e-3, 1e38),
        (1e38, 1e-3),
        (4e-39, 1e30),
    ] {
        let input = input().map(|_, _, value| value * input_size);
        let weights = weights().map(|_, _, weight| weight * weight_size);
        assert_precise(&input, &weights);
    }
}

#[test]
fn a_huge_input_with_tiny_weights_takes_no_digits_from_the_others() {
    for factor in [8.0, 1e3, 1e6, 1e-6] {
        let factor_at = |place: usize| if place % 400 < 2 { factor } else { 1.0 };
        let input = input().map(|_, place, value| value * factor_at(place));
        let weights = weights().map(|_, place, weight| weight / factor_at(place));
        assert_precise(&input, &weights);
    }
}

#[test]
fn an_output_that_reads_only_the_huge_input_does_not_hide_it() {
    let input = input().map(|_, place, value| if place == 9 { value * 1e6 } else { value });
    let weights = weights().map(|column, place, weight| match (column, place) {
        (3, 9) => 1.0,
        (3, _) => 0.0,
        (_, 9) => weight / 1e6,
        _ => weight,
    });
    assert_precise(&input, &weights);
}

#[test]
fn a_huge_weight_of_an_idle_input_takes_no_digits_from_its_column() {
    let input = input().map(|_, place, value| if place == 9 { 0.0 } else { value });
    let weights = weights().map(|column, place, weight| {
        if (column, place) == (3, 9) {
            1e6
        } else {
            weight
        }
    });
    assert_precise(&input, &weights);
}

/// Which also shows that the other tests reach the paired form.
#[cfg(target_arch = "x86_64")]
#[test]
fn only_the_paired_form_changes_the_last_bits_among_wide_instruction_sets() {
    let usual = product(Isa::best(), &input(), &weights());
    let wide = Isa::available().into_iter().skip(1);
    let differing = wide.filter(|&isa| product(isa, &input(), &weights()) != usual);
    assert_eq!(differing.count(), usize::from(Isa::available().len() > 1));
}

#[test]
fn an_outlier_costs_no_more_digits_than_if_it_met_a_typical_weight() {
    let spiked = input().map(|row, place, value| if place == row { 1e4 } else { value });
    assert_precise_for_size(&spiked, &weights(), 1e4 * 0.5);
}

#[test]
fn values_of_one_sign_keep_their_digits() {
    let positive = |lines: Lines| lines.map(|_, _, value| value.abs());
    assert_precise(&positive(input()), &weights());
    assert_precise(&input(), &positive(weights()));
}

#[test]
fn a_row_or_a_column_of_zeros_gives_exactly_zero() {
    let cleared = |lines: Lines| lines.map(|line, _, value| if line == 3 { 0.0 } else { value });
    assert_precise(&cleared(input()), &cleared(weights()));
}

#[test]
fn a_value_that_is_not_finite_spoils_its_own_row_or_column_and_no_other() {
    for bad in [f32::NAN, f32::INFINITY] {
        let spoiled = |lines: Lines| {
            lines.map(|line, place, value| if (line, place) == (3, 9) { bad } else { value })
        };
        for isa in Isa::available() {
            let by_input = product(isa, &spoiled(input()), &weights());
            let by_weight = product(isa, &input(), &spoiled(weights()));
            for row in 0..ROWS {
                for column in 0..COLUMNS {
                    assert_eq!(by_input[row][column].is_finite(), row != 3, "{isa:?}");
                    assert_eq!(by_weight[row][column].is_finite(), column != 3, "{isa:?}");
                }
            }
        }
    }
}

#[test]
fn a_row_gets_the_same_bits_whatever_rows_share_its_tile() {
    for isa in Isa::available() {
        let all = product(isa, &input(), &weights());
        for first in [1, 7, ROWS - 1] {
            let last_rows = Lines(input().0[first * DEPTH..].to_vec());
            assert_eq!(
                product(isa, &last_rows, &weights()),
                all[first..],
                "{isa:?}"
            );
        }
    }
}
