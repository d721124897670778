// Attention over packed spans, with an online softmax.
//
// A *query* is one head of one token. A block takes a tile of the queries of one span that share a
// key head, token by token, and each warp 16 of them. Tiles are padded by repeating their last
// query or key, so a block reads nothing from outside its span's path.

#pragma once

#include <type_traits>

#include "tiles.cuh"

struct QueryTile {
    // The row in `q` and the position of the span's first token that asks.
    int row, position;
    // The tile's queries, counted from that token's first.
    int start, end;
    // The tokens of the span's path, and its first stretch.
    int length, stretch;
};

// The positions of a path up to `end`, which are in consecutive rows.
struct Stretch {
    int end, row_minus_position;
};

// Heads of fewer than DIM channels are padded with zeros.
template <int DIM, int QUERIES, int KEYS>
struct Attention : Kernel<QUERIES / 16 * WARP, DIM <= 256 ? 2 : 1> {
    // Whether a warp keeps its queries in registers. They then only pass through shared memory,
    // where the keys and values take their place, and two blocks fit on a multiprocessor.
    static constexpr bool HOLDS_QUERIES = DIM <= 256;
    // Registers hold no more channels of the output. A wider head takes a block for each slice.
    static constexpr int SLICE = DIM < 256 ? DIM : 256;
    // Eight threads fetch a row together, so a block fetches this many at once.
    static constexpr int FETCHED = Attention::THREADS / 8;

    struct Args {
        const bf16 *q, *keys, *values;
        const QueryTile* tiles;
        const Stretch* stretches;
        bf16* out;
        // `group` query heads share each key head.
        int kv_heads, group, head_dim;
        // How many positions a token sees on either side of its own.
        int behind, ahead;
        float scale;
    };
    struct KeysAndValues {
        Tile<KEYS, DIM> keys;
        Tile<KEYS, SLICE> values;
    };
    union Overlaid {
        Tile<QUERIES, DIM> q;
        KeysAndValues path;
    };
    struct Apart {
        Tile<QUERIES, DIM> q;
        KeysAndValues path;
    };
    using Shared = std::conditional_t<HOLDS_QUERIES, Overlaid, Apart>;
    using HeldQueries = unsigned[HOLDS_QUERIES ? DIM / 16 : 1][4];
    // A lane's share of its two queries' softmax so far.
    struct Softmax {
        float highest[2] = {-INFINITY, -INFINITY}, total[2] = {};
        float mixed[SLICE / 8][4] = {};
    };

    template <int ROWS, int COLUMNS>
    static DEVICE void fetch_row(Tile<ROWS, COLUMNS>& tile, int pass, const bf16* head, int start,
                                 int head_dim) {
        bf16* to = tile.piece(pass * FETCHED + threadIdx.x / 8, 0);
#pragma unroll 4
        for (int done = 0; done < COLUMNS; done += 8 * PIECE) {
            const int column = done + threadIdx.x % 8 * PIECE;
            fetch_piece(to + column, head, start + column, head_dim);
        }
    }

    // Takes the queries that are being fetched, and leaves their place free.
    static DEVICE void hold(Shared& shared, HeldQueries& held) {
        end_copy_group();
        await_copies<0>();
        __syncthreads();
#pragma unroll
        for (int channel = 0; channel < DIM; channel += 16) {
            load_left(held[channel / 16], shared.q, threadIdx.x / WARP * 16, channel);
        }
        __syncthreads();
    }

    static DEVICE void score(Shared& shared, HeldQueries& held, float (&scores)[KEYS / 8][4]) {
#pragma unroll 16
        for (int channel = 0; channel < DIM; channel += 16) {
            unsigned(&q)[4] = held[HOLDS_QUERIES ? channel / 16 : 0];
            if (!HOLDS_QUERIES) load_left(q, shared.q, threadIdx.x / WARP * 16, channel);
            unsigned keys[4];
#pragma unroll
            for (int n = 0; n < KEYS / 8; n += 2) {
                load_right_rows(keys, shared.path.keys, n * 8, channel);
                multiply_add(scores[n], q, keys[0], keys[1]);
                multiply_add(scores[n + 1], q, keys[2], keys[3]);
            }
        }
    }

    // Turns one query's scores into weights. It sees the tile's keys from `first` to `last`.
    static DEVICE void weigh(Softmax& softmax, int half, float (&scores)[KEYS / 8][4], int first,
                             int last, float scale) {
        float highest = softmax.highest[half];
#pragma unroll
        for (int i = 0; i < KEYS / 4; i++) {
            const int key = i / 2 * 8 + sum_column() + i % 2;
            float& score = scores[i / 2][2 * half + i % 2];
            score = first <= key && key <= last ? score * scale : -INFINITY;
            highest = fmaxf(highest, score);
        }
        highest = fmaxf(highest, shuffle_xor(highest, 1));
        highest = fmaxf(highest, shuffle_xor(highest, 2));
        // A window may hide every key so far.
        const float base = highest == -INFINITY ? 0.0f : highest;
        const float shrink = __expf(softmax.highest[half] - base);
        softmax.highest[half] = highest;
        softmax.total[half] *= shrink;
#pragma unroll
        for (int i = 0; i < KEYS / 4; i++) {
            float& score = scores[i / 2][2 * half + i % 2];
            score = __expf(score - base);
            softmax.total[half] += score;
        }
#pragma unroll
        for (int i = 0; i < SLICE / 4; i++) softmax.mixed[i / 2][2 * half + i % 2] *= shrink;
    }

    static DEVICE void mix(Shared& shared, const float (&weights)[KEYS / 8][4], Softmax& softmax) {
#pragma unroll
        for (int n = 0; n < KEYS / 8; n += 2) {
            // Two blocks of sums lie in the lanes just as one left factor must.
            unsigned left[4], values[4];
#pragma unroll
            for (int i = 0; i < 4; i++) {
                const float(&block)[4] = weights[n + i / 2];
                left[i] = pack_pair(block[i % 2 * 2], block[i % 2 * 2 + 1]);
            }
#pragma unroll
            for (int m = 0; m < SLICE / 8; m += 2) {
                load_right_columns(values, shared.path.values, n * 8, m * 8);
                multiply_add(softmax.mixed[m], left, values[0], values[1]);
                multiply_add(softmax.mixed[m + 1], left, values[2], values[3]);
            }
        }
    }

    static DEVICE void run(const Args& a, Shared& shared) {
        const QueryTile tile = a.tiles[blockIdx.x];
        const int kv_head = blockIdx.y, slice_start = DIM > SLICE ? blockIdx.z * SLICE : 0;
        const int fetcher = threadIdx.x / 8, warp_start = tile.start + threadIdx.x / WARP * 16;
        const auto position = [&](int query) { return tile.position + query / a.group; };
        const auto offset = [&](int query) {
            const i64 heads = i64(tile.row + query / a.group) * a.kv_heads + kv_head;
            return (heads * a.group + query % a.group) * a.head_dim;
        };
        // Tiles of keys start at the same positions however a prompt is cut into spans.
        const int first_key = max(position(tile.start) - a.behind, 0) / KEYS * KEYS;
        const int last_key = min(position(tile.end - 1) + a.ahead, tile.length - 1);

        // Kept as ints, not as pointers: the widest head that holds its queries has no register
        // to spare.
        int stretch = tile.stretch, key_rows[KEYS / FETCHED] = {};
        const auto key_offset = [&](int pass) {
            return (i64(key_rows[pass]) * a.kv_heads + kv_head) * a.head_dim;
        };
        const auto fetch_keys = [&](int start) {
#pragma unroll
            for (int pass = 0; pass < KEYS / FETCHED; pass++) {
                const int key = min(start + pass * FETCHED + fetcher, last_key);
                while (key >= a.stretches[stretch].end) stretch++;
                key_rows[pass] = key + a.stretches[stretch].row_minus_position;
                fetch_row(shared.path.keys, pass, a.keys + key_offset(pass), 0, a.head_dim);
            }
            end_copy_group();
        };
        for (int pass = 0; pass < QUERIES / FETCHED; pass++) {
            const int query = min(tile.start + pass * FETCHED + fetcher, tile.end - 1);
            fetch_row(shared.q, pass, a.q + offset(query), 0, a.head_dim);
        }
        HeldQueries held;
        if constexpr (HOLDS_QUERIES) hold(shared, held);
        fetch_keys(first_key);

        Softmax softmax;
        const bool warp_has_queries = warp_start < tile.end;
        const int own[2] = {position(warp_start + sum_row(0)), position(warp_start + sum_row(1))};
        // Values arrive while keys are multiplied, and the next keys while values are.
        for (int start = first_key; start <= last_key; start += KEYS) {
            await_copies<0>();
            __syncthreads();
#pragma unroll
            for (int pass = 0; pass < KEYS / FETCHED; pass++) {
                const bf16* head = a.values + key_offset(pass);
                fetch_row(shared.path.values, pass, head, slice_start, a.head_dim);
            }
            end_copy_group();
            float scores[KEYS / 8][4] = {};
            if (warp_has_queries) score(shared, held, scores);

            await_copies<0>();
            __syncthreads();
            if (start + KEYS <= last_key) fetch_keys(start + KEYS);
            if (!warp_has_queries) continue;
#pragma unroll
            for (int half = 0; half < 2; half++) {
                const int first = own[half] - a.behind, last = min(own[half] + a.ahead, last_key);
                weigh(softmax, half, scores, first - start, last - start, a.scale);
            }
            mix(shared, scores, softmax);
        }

#pragma unroll
        for (int half = 0; half < 2; half++) {
            const float share = 1.0f / lane_sum(softmax.total[half], 4);
            const int query = warp_start + sum_row(half);
            if (query >= tile.end) continue;
            bf16* out = a.out + offset(query);
#pragma unroll
            for (int m = 0; m < SLICE / 8; m++) {
                const int channel = slice_start + m * 8 + sum_column();
                const Floats<2> pair = {{softmax.mixed[m][2 * half] * share,
                                         softmax.mixed[m][2 * half + 1] * share}};
                if (channel < a.head_dim) store(out + channel, pair);
            }
        }
    }
};
