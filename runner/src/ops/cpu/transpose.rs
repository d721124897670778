//! Moves columns into and out of a panel, in squares of four by four values.

const SIDE: usize = 4;

type Square = [[f32; SIDE]; SIDE];

/// Writes the leading columns of a panel of `width`. Each has a value for every row.
pub fn fill_panel(panel: &mut [f32], width: usize, columns: &[&[f32]]) {
    let depth = panel.len() / width;
    let (groups, _) = columns.as_chunks::<SIDE>();
    for (index, group) in groups.iter().enumerate() {
        let [a, b, c, d] = group.map(|column| column[..depth].as_chunks().0);
        let squares = a.iter().zip(b).zip(c).zip(d);
        for (rows, (((a, b), c), d)) in panel.chunks_exact_mut(SIDE * width).zip(squares) {
            for (row, values) in transposed([*a, *b, *c, *d]).iter().enumerate() {
                rows[row * width + SIDE * index..][..SIDE].copy_from_slice(values);
            }
        }
    }
    for (index, column) in columns.iter().enumerate() {
        for row in rows_in_squares(index, columns.len(), depth)..depth {
            panel[row * width + index] = column[row];
        }
    }
}

/// The reverse of [`fill_panel`].
pub fn read_panel(panel: &[f32], width: usize, columns: &mut [&mut [f32]]) {
    let depth = panel.len() / width;
    let (groups, _) = columns.as_chunks_mut::<SIDE>();
    for (index, group) in groups.iter_mut().enumerate() {
        let [a, b, c, d] = group
            .each_mut()
            .map(|column| column[..depth].as_chunks_mut().0);
        let squares = a.iter_mut().zip(b).zip(c).zip(d);
        for (rows, (((a, b), c), d)) in panel.chunks_exact(SIDE * width).zip(squares) {
            let mut square = Square::default();
            for (row, values) in square.iter_mut().enumerate() {
                values.copy_from_slice(&rows[row * width + SIDE * index..][..SIDE]);
            }
            [*a, *b, *c, *d] = transposed(square);
        }
    }
    let count = columns.len();
    for (index, column) in columns.iter_mut().enumerate() {
        for row in rows_in_squares(index, count, depth)..depth {
            column[row] = panel[row * width + index];
        }
    }
}

/// How many leading rows of one of `count` columns lie in whole squares.
fn rows_in_squares(column: usize, count: usize, depth: usize) -> usize {
    if column < count - count % SIDE {
        depth - depth % SIDE
    } else {
        0
    }
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn transposed(square: Square) -> Square {
    use std::arch::x86_64::{__m128, _MM_TRANSPOSE4_PS};
    use std::mem::transmute;

    // SAFETY: every x86-64 CPU has SSE, and its register is four floats.
    unsafe {
        let mut rows = transmute::<Square, [__m128; SIDE]>(square);
        let [a, b, c, d] = &mut rows;
        _MM_TRANSPOSE4_PS(a, b, c, d);
        transmute::<[__m128; SIDE], Square>(rows)
    }
}

#[cfg(not(target_arch = "x86_64"))]
#[inline(always)]
fn transposed(square: Square) -> Square {
    std::array::from_fn(|row| square.map(|column| column[row]))
}
