// SiLU of a causal depthwise convolution. A thread slides N channels along a tile of one span.

#pragma once

#include "common.cuh"

struct ConvolveTile {
    // The span's number and first row; the tile's rows.
    int span, span_start, start, end;
};

// A filter of fewer than TAPS taps is padded with zeros at its old end.
template <class T, int N, int TAPS>
struct Convolve : Kernel<128> {
    // Rows whose loads are in flight together.
    static constexpr int AHEAD = 4;

    struct Args {
        Strided<const T> input;
        const T* history;
        const float* taps;
        const ConvolveTile* tiles;
        T* out;
        int width, reach;
    };

    static DEVICE void run(const Args& a, Shared&) {
        const int channel = (blockIdx.y * THREADS + threadIdx.x) * N;
        if (channel >= a.width) return;
        const ConvolveTile tile = a.tiles[blockIdx.x];
        const auto at = [&](i64 row) { return row * a.width + channel; };

        Floats<N> taps[TAPS] = {}, window[TAPS - 1 + AHEAD] = {};
#pragma unroll
        for (int tap = 0; tap < TAPS; tap++) {
            const int back = TAPS - 1 - tap, row = tile.start - back;
            if (back > a.reach) continue;
            taps[tap] = load<N>(a.taps + at(a.reach - back));
            if (back == 0) continue;
            const i64 in_history = i64(tile.span + 1) * a.reach + row - tile.span_start;
            const bool own = row >= tile.span_start;
            window[tap] = load<N>(own ? a.input.at(row, channel) : a.history + at(in_history));
        }

        for (int row = tile.start; row < tile.end; row += AHEAD) {
#pragma unroll
            for (int next = 0; next < AHEAD; next++) {
                const int source = min(row + next, tile.end - 1);
                window[TAPS - 1 + next] = load<N>(a.input.at(source, channel));
            }
#pragma unroll
            for (int next = 0; next < AHEAD; next++) {
                Floats<N> sum = {};
#pragma unroll
                for (int i = 0; i < N; i++) {
#pragma unroll
                    for (int tap = 0; tap < TAPS; tap++) {
                        sum.at[i] += taps[tap].at[i] * window[next + tap].at[i];
                    }
                    sum.at[i] = activate(SILU, sum.at[i]);
                }
                if (row + next < tile.end) store(a.out + at(row + next), sum);
            }
#pragma unroll
            for (int tap = 0; tap < TAPS - 1; tap++) window[tap] = window[tap + AHEAD];
        }
    }
};
