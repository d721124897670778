// The ops that have a thread for each pack of N values. N divides every width and stride.

#pragma once

#include "common.cuh"

template <class T, int N>
struct CopyRows : Kernel<256> {
    struct Args {
        Strided<const T> from;
        // The row of `from` for each row of `out`. Null takes them in order.
        const int* rows;
        Strided<T> out;
        i64 count;
        int width;
    };

    static DEVICE void run(const Args& a, Shared&) {
        const i64 at = thread_in_grid() * N;
        if (at >= a.count) return;
        const auto [row, column] = Cell(at, a.width);
        const T* from = a.from.at(a.rows ? a.rows[row] : row, column);
        *reinterpret_cast<Pack<T, N>*>(a.out.at(row, column)) =
            *reinterpret_cast<const Pack<T, N>*>(from);
    }
};

// input * factor + addend + bias. Either of the last two may be null.
template <class T, int N>
struct Affine : Kernel<256> {
    struct Args {
        Strided<const T> input, addend;
        const float* bias;
        T* out;
        i64 count;
        int width;
        float factor;
    };

    static DEVICE void run(const Args& a, Shared&) {
        const i64 at = thread_in_grid() * N;
        if (at >= a.count) return;
        const auto [row, column] = Cell(at, a.width);
        Floats<N> x = load<N>(a.input.at(row, column));
        const Floats<N> addend = a.addend.values ? load<N>(a.addend.at(row, column)) : Floats<N>{};
        const Floats<N> bias = a.bias ? load<N>(a.bias + column) : Floats<N>{};
#pragma unroll
        for (int i = 0; i < N; i++) x.at[i] = x.at[i] * a.factor + addend.at[i] + bias.at[i];
        store(a.out + at, x);
    }
};

template <class T, int N>
struct Gate : Kernel<256> {
    struct Args {
        Strided<const T> gate, values;
        T* out;
        i64 count;
        int width;
        // Whether one gate serves a whole row.
        int shared_by_row;
        Activation activation;
    };

    static DEVICE void run(const Args& a, Shared&) {
        const i64 at = thread_in_grid() * N;
        if (at >= a.count) return;
        const auto [row, column] = Cell(at, a.width);
        Floats<N> x = load<N>(a.values.at(row, column));
        if (a.shared_by_row) {
            const float gate = activate(a.activation, float(*a.gate.at(row, 0)));
#pragma unroll
            for (int i = 0; i < N; i++) x.at[i] *= gate;
        } else {
            const Floats<N> gate = load<N>(a.gate.at(row, column));
#pragma unroll
            for (int i = 0; i < N; i++) x.at[i] *= activate(a.activation, gate.at[i]);
        }
        store(a.out + at, x);
    }
};

template <class T, int N>
struct Rope : Kernel<256> {
    struct Args {
        Strided<const T> input;
        const float* angles;
        T* out;
        i64 count;
        int width, head_dim, pairs;
    };

    static DEVICE void run(const Args& a, Shared&) {
        const i64 at = thread_in_grid() * N;
        if (at >= a.count) return;
        const auto [row, column] = Cell(at, a.width);
        const int channel = column % a.head_dim;
        const T* own = a.input.at(row, column);
        Floats<N> x = load<N>(own);
        if (channel < 2 * a.pairs) {
            const bool leads = channel < a.pairs;
            const float* angle = a.angles + row * 2 * a.pairs + channel - (leads ? 0 : a.pairs);
            const Floats<N> cosine = load<N>(angle), sine = load<N>(angle + a.pairs);
            const Floats<N> other = load<N>(own + (leads ? a.pairs : -a.pairs));
#pragma unroll
            for (int i = 0; i < N; i++) {
                const float turned = other.at[i] * sine.at[i];
                x.at[i] = x.at[i] * cosine.at[i] + (leads ? -turned : turned);
            }
        }
        store(a.out + at, x);
    }
};
