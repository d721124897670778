// BF16 tiles in shared memory, and their fragments for the tensor cores.
//
// Of a 16 by 8 block of sums, a lane holds `sum[2 * half + i]` at row `sum_row(half)` and column
// `sum_column() + i`.

#pragma once

#include "common.cuh"

// Values in one 16-byte copy.
constexpr int PIECE = 8;

// A piece of padding puts any eight consecutive rows in different banks.
template <int ROWS, int COLUMNS>
struct alignas(16) Tile {
    bf16 values[ROWS][COLUMNS + PIECE];

    // The piece that starts at `column`.
    DEVICE bf16* piece(int row, int column) { return &values[row][column]; }
};

// A tile of 32 columns that needs no padding. Two rows fill the banks once, so each pair of rows
// has its four pieces in another order.
template <int ROWS>
struct alignas(16) NarrowTile {
    static constexpr int COLUMNS = 4 * PIECE;
    bf16 values[ROWS][COLUMNS];

    DEVICE bf16* piece(int row, int column) { return &values[row][column ^ (row & 6) * 4]; }
};

DEVICE int sum_row(int half) { return threadIdx.x % WARP / 4 + 8 * half; }

DEVICE int sum_column() { return threadIdx.x % 4 * 2; }

// Fills a piece from `column` on of a row that has `width` values, and with zeros beyond them.
// It is there after `await_copies` and a barrier.
DEVICE void fetch_piece(bf16* to, const bf16* row, int column, int width) {
    if (width % PIECE == 0 && column < width) {
        start_copy(to, row + column);
    } else if (column >= width) {
        *reinterpret_cast<Pack<unsigned, 4>*>(to) = {};
    } else {
#pragma unroll 1
        for (int i = 0; i < PIECE; i++) to[i] = column + i < width ? row[column + i] : bf16(0.0f);
    }
}

// The 16 by 16 block at `row` and `column`, as a left factor.
template <class From>
DEVICE void load_left(unsigned (&to)[4], From& tile, int row, int column) {
    const int lane = threadIdx.x % WARP;
    load_matrices(to, tile.piece(row + lane % 16, column + lane / 16 * 8));
}

// That block as two right factors: `to[0]` and `to[1]` give sums for its first eight rows.
template <class From>
DEVICE void load_right_rows(unsigned (&to)[4], From& tile, int row, int column) {
    const int lane = threadIdx.x % WARP;
    load_matrices(to, tile.piece(row + lane % 8 + lane / 16 * 8, column + lane / 8 % 2 * 8));
}

// That block as two right factors: `to[0]` and `to[1]` give sums for its first eight columns.
template <class From>
DEVICE void load_right_columns(unsigned (&to)[4], From& tile, int row, int column) {
    const int lane = threadIdx.x % WARP;
    load_matrices_transposed(to, tile.piece(row + lane % 16, column + lane / 16 * 8));
}
