// The RMS norm of each group of a row, alone or in one pass with the op before or after it.
// A thread takes packs of N values; N divides every width and stride.

#pragma once

#include "common.cuh"

enum NormKind {
    PLAIN,
    // The norm of `input + other`, which is also written to `sum`.
    ADDED,
    // The norm of `input`, times the SiLU of `other`.
    GATED_BY_SILU,
};

template <class T, int N, NormKind KIND>
struct RmsNorm : Kernel<256> {
    struct Args {
        Strided<const T> input, other;
        const float* scale;
        T *sum, *out;
        i64 groups;
        int groups_in_row, width;
        // The threads of one group: a power of two, up to a block.
        int team;
        float eps;
    };
    struct Shared {
        float of_warp[THREADS / WARP];
    };

    static DEVICE float team_sum(float value, int team, Shared& shared) {
        value = lane_sum(value, min(team, WARP));
        if (team <= WARP) return value;
        const int thread = threadIdx.x, warps = team / WARP;
        if (thread % WARP == 0) shared.of_warp[thread / WARP] = value;
        __syncthreads();
        float total = 0;
        for (int i = 0; i < warps; i++) total += shared.of_warp[thread / team * warps + i];
        return total;
    }

    static DEVICE void run(const Args& a, Shared& shared) {
        const int thread = threadIdx.x, first = thread % a.team * N, step = a.team * N;
        const i64 group = i64(blockIdx.x) * (THREADS / a.team) + thread / a.team;
        // Threads past the last group have no values, but still take part in the sums.
        const int width = group < a.groups ? a.width : 0;
        const auto [row, in_row] = Cell(group, a.groups_in_row);
        const T* input = a.input.at(row, in_row * width);
        const T* other = a.other.at(row, in_row * width);
        const i64 start = group * width;

        float squares = 0;
#pragma unroll 4
        for (int column = first; column < width; column += step) {
            Floats<N> x = load<N>(input + column);
            if constexpr (KIND == ADDED) {
                const Floats<N> addend = load<N>(other + column);
                // Rounded first, so that the norm is that of the sum as it is stored.
#pragma unroll
                for (int i = 0; i < N; i++) x.at[i] = float(T(x.at[i] + addend.at[i]));
                store(a.sum + start + column, x);
            }
#pragma unroll
            for (int i = 0; i < N; i++) squares += x.at[i] * x.at[i];
        }

        const float factor = rsqrtf(team_sum(squares, a.team, shared) / a.width + a.eps);
        // A thread reads back only what it has read or written itself, which is in the cache.
        const T* normed = KIND == ADDED ? a.sum + start : input;
        for (int column = first; column < width; column += step) {
            Floats<N> x = load<N>(normed + column);
            const Floats<N> scale = load<N>(a.scale + column);
#pragma unroll
            for (int i = 0; i < N; i++) x.at[i] = x.at[i] * factor * scale.at[i];
            if constexpr (KIND == GATED_BY_SILU) {
                const Floats<N> gate = load<N>(other + column);
#pragma unroll
                for (int i = 0; i < N; i++) x.at[i] *= activate(SILU, gate.at[i]);
            }
            store(a.out + start + column, x);
        }
    }
};
