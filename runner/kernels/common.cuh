// What all kernels share: their form, packs of values, sums over lanes and the activations.

#pragma once

using i64 = long long;

constexpr int WARP = 32;
// The shared memory of a multiprocessor at compute capability 12.0, the least of any supported
// card, and what the driver keeps of it for each block.
constexpr unsigned SM_SHARED_BYTES = 100 * 1024, RESERVED_SHARED_BYTES = 1024;

// A kernel derives from this, and adds `Args` and `run(Args, Shared&)`. The fields of `Args` are
// those of its launch, in order.
template <int BLOCK_THREADS, int RESIDENT_BLOCKS = 1>
struct Kernel {
    static constexpr int THREADS = BLOCK_THREADS;
    // This many blocks fit on one multiprocessor, by their registers and their shared memory.
    static constexpr int RESIDENT = RESIDENT_BLOCKS;
    struct Shared {};

    static DEVICE i64 thread_in_grid() { return i64(blockIdx.x) * THREADS + threadIdx.x; }
};

// What the host needs to know to launch a kernel.
struct Launch {
    unsigned threads, shared_bytes, arg_bytes;
};

template <class Kind>
constexpr Launch launch_of() {
    using Shared = typename Kind::Shared;
    static_assert(Kind::RESIDENT * (sizeof(Shared) + RESERVED_SHARED_BYTES) <= SM_SHARED_BYTES);
    return {Kind::THREADS, __is_empty(Shared) ? 0 : sizeof(Shared), sizeof(typename Kind::Args)};
}

// A matrix whose rows start `stride` values apart, such as some columns of a wider one.
template <class T>
struct Strided {
    T* values;
    i64 stride;

    DEVICE T* at(i64 row, int column) const { return values + row * stride + column; }
};

// A thread's first value, in a kernel that has a thread for each pack.
struct Cell {
    i64 row;
    int column;

    DEVICE Cell(i64 index, int width) : row(index / width), column(int(index - row * width)) {}
};

// Aligned so that it moves in as few instructions as there can be.
template <class T, int N>
struct alignas(sizeof(T) * N < 16 ? sizeof(T) * N : 16) Pack {
    T at[N];
};

template <int N>
using Floats = Pack<float, N>;

template <int N, class T>
DEVICE Floats<N> load(const T* from) {
    const Pack<T, N> stored = *reinterpret_cast<const Pack<T, N>*>(from);
    Floats<N> values;
#pragma unroll
    for (int i = 0; i < N; i++) values.at[i] = float(stored.at[i]);
    return values;
}

template <int N, class T>
DEVICE void store(T* to, const Floats<N>& values) {
    Pack<T, N> rounded;
#pragma unroll
    for (int i = 0; i < N; i++) rounded.at[i] = T(values.at[i]);
    *reinterpret_cast<Pack<T, N>*>(to) = rounded;
}

// Over each run of `lanes` lanes, a power of two. All of them get the same bits.
template <class T>
DEVICE T lane_sum(T value, int lanes) {
#pragma unroll
    for (int step = 1; step < lanes; step *= 2) value += shuffle_xor(value, step);
    return value;
}

DEVICE float sigmoid(float x) { return __fdividef(1.0f, 1.0f + __expf(-x)); }

enum Activation : int { SILU, GELU, SIGMOID };

DEVICE float activate(Activation activation, float x) {
    // (1 + tanh(u)) / 2 is sigmoid(2u).
    const float inner = activation == GELU ? 1.5957691216f * x * (1.0f + 0.044715f * x * x) : x;
    return (activation == SIGMOID ? 1.0f : x) * sigmoid(inner);
}
