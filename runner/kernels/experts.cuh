// All experts' matrix products in one launch. A block multiplies a tile of one expert's choices by
// 128 rows of its weights, and writes a row for each choice.
//
// Tiles are padded by repeating their last row, whose sums are then dropped.

#pragma once

#include "routing.cuh"
#include "tiles.cuh"

// If GATED, gate and up rows alternate in eights, so that one lane gets both sums of an output.
template <bool GATED>
struct ExpertProduct : Kernel<256, 2> {
    static constexpr int ROWS = EXPERT_TILE_ROWS, WEIGHT_ROWS = 128, STAGES = 3;
    static constexpr int DEPTH = NarrowTile<ROWS>::COLUMNS;
    static constexpr int OUTPUTS = GATED ? WEIGHT_ROWS / 2 : WEIGHT_ROWS;
    // Two warps down and four across.
    static constexpr int WARP_ROWS = ROWS / 2, WARP_WEIGHT_ROWS = WEIGHT_ROWS / 4;
    static constexpr int FETCHERS = DEPTH / PIECE, FETCHED = THREADS / FETCHERS;
    static_assert(ROWS == WEIGHT_ROWS, "one loop fetches both");

    struct Args {
        // `up` is null unless GATED.
        const bf16 *input, *weights, *up;
        const ExpertTile* tiles;
        const int* by_expert;
        bf16* out;
        int inputs, outputs;
        // How many consecutive choices read the same row of `input`.
        int sharing;
        Activation activation;
    };
    struct Stage {
        NarrowTile<ROWS> input;
        NarrowTile<WEIGHT_ROWS> weights;
    };
    struct Shared {
        Stage stages[STAGES];
    };
    using Sums = float[WARP_ROWS / 16][WARP_WEIGHT_ROWS / 8][4];

    static DEVICE int warp_row() { return threadIdx.x / WARP / 4 * WARP_ROWS; }

    static DEVICE int warp_weight_row() { return threadIdx.x / WARP % 4 * WARP_WEIGHT_ROWS; }

    static DEVICE int output_of(int weight_row) {
        return GATED ? weight_row / 16 * 8 + weight_row % 8 : weight_row;
    }

    static DEVICE void multiply(Stage& stage, Sums& sums) {
#pragma unroll
        for (int depth = 0; depth < DEPTH; depth += 16) {
            unsigned weights[WARP_WEIGHT_ROWS / 16][4], input[4];
#pragma unroll
            for (int n = 0; n < WARP_WEIGHT_ROWS / 16; n++) {
                load_right_rows(weights[n], stage.weights, warp_weight_row() + n * 16, depth);
            }
#pragma unroll
            for (int m = 0; m < WARP_ROWS / 16; m++) {
                load_left(input, stage.input, warp_row() + m * 16, depth);
#pragma unroll
                for (int n = 0; n < WARP_WEIGHT_ROWS / 16; n++) {
                    multiply_add(sums[m][2 * n], input, weights[n][0], weights[n][1]);
                    multiply_add(sums[m][2 * n + 1], input, weights[n][2], weights[n][3]);
                }
            }
        }
    }

    static DEVICE void write_row(const Args& a, bf16* out, int first_output, int half,
                                 const float (&sums)[WARP_WEIGHT_ROWS / 8][4]) {
#pragma unroll
        for (int n = 0; n < WARP_WEIGHT_ROWS / 8; n += GATED ? 2 : 1) {
            Floats<2> pair;
#pragma unroll
            for (int i = 0; i < 2; i++) {
                pair.at[i] = sums[n][2 * half + i];
                if constexpr (GATED) {
                    pair.at[i] = activate(a.activation, pair.at[i]) * sums[n + 1][2 * half + i];
                }
            }
            const int output = first_output + output_of(warp_weight_row() + n * 8) + sum_column();
            if (output >= a.outputs) continue;
            if (a.outputs % 2 == 0) {
                store(out + output, pair);
            } else {
                out[output] = bf16(pair.at[0]);
                if (output + 1 < a.outputs) out[output + 1] = bf16(pair.at[1]);
            }
        }
    }

    static DEVICE void run(const Args& a, Shared& shared) {
        // Neighbouring blocks have the same choices, and find their rows in the cache.
        const int across = (a.outputs + OUTPUTS - 1) / OUTPUTS;
        const ExpertTile tile = a.tiles[blockIdx.x / across];
        const int first_output = blockIdx.x % across * OUTPUTS;
        if (tile.start >= tile.end) return;

        const int fetcher = threadIdx.x / FETCHERS, piece = threadIdx.x % FETCHERS * PIECE;
        const bf16 *input[ROWS / FETCHED], *weights[ROWS / FETCHED];
#pragma unroll
        for (int pass = 0; pass < ROWS / FETCHED; pass++) {
            const int row = pass * FETCHED + fetcher;
            const int choice = a.by_expert[min(tile.start + row, tile.end - 1)];
            const int output = min(first_output + output_of(row), a.outputs - 1);
            input[pass] = a.input + i64(choice / a.sharing) * a.inputs;
            weights[pass] = (GATED && row / 8 % 2 ? a.up : a.weights) +
                            (i64(tile.expert) * a.outputs + output) * a.inputs;
        }
        const int steps = (a.inputs + DEPTH - 1) / DEPTH;
        const auto fetch = [&](int step) {
            Stage& stage = shared.stages[step % STAGES];
#pragma unroll
            for (int pass = 0; pass < ROWS / FETCHED && step < steps; pass++) {
                const int row = pass * FETCHED + fetcher, column = step * DEPTH + piece;
                fetch_piece(stage.input.piece(row, piece), input[pass], column, a.inputs);
                fetch_piece(stage.weights.piece(row, piece), weights[pass], column, a.inputs);
            }
            // Empty past the last step, which keeps the number of pending groups the same.
            end_copy_group();
        };

        Sums sums = {};
        for (int step = 0; step < STAGES - 1; step++) fetch(step);
        for (int step = 0; step < steps; step++) {
            await_copies<STAGES - 2>();
            __syncthreads();
            fetch(step + STAGES - 1);
            if (tile.start + warp_row() < tile.end) multiply(shared.stages[step % STAGES], sums);
        }

#pragma unroll
        for (int i = 0; i < WARP_ROWS / 8; i++) {
            const int place = tile.start + warp_row() + i / 2 * 16 + sum_row(i % 2);
            if (place >= tile.end) continue;
            bf16* out = a.out + i64(a.by_expert[place]) * a.outputs;
            write_row(a, out, first_output, i % 2, sums[i / 2]);
        }
    }
};
