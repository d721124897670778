// What the kernels' device.cu and CUDA's headers give the kernels, for a CPU.
//
// Fragments are laid out as the PTX manual describes `ldmatrix` and `mma.m16n8k16`.

#pragma once

#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

#include "bf16.h"
#include "threads.h"

#define DEVICE inline

using std::isfinite;
using std::max;
using std::min;

inline unsigned __float_as_uint(float value) { return __builtin_bit_cast(unsigned, value); }
inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
inline float rsqrtf(float x) { return 1 / sqrtf(x); }
inline float __fdividef(float x, float y) { return x / y; }
inline void __syncthreads() { meet_block(); }
#define __expf expf

inline unsigned pack_pair(float low, float high) {
    return bf16(low).bits | unsigned(bf16(high).bits) << 16;
}

inline float unpack(unsigned pair, int index) {
    return __builtin_bit_cast(float, index ? pair & 0xffff0000 : pair << 16);
}

// Runs `Lane::all` once for the warp, on every lane's `own`.
template <class Lane>
void together(Lane& own) {
    meet_warp([](void* const* lanes) { Lane::all(reinterpret_cast<Lane* const*>(lanes)); }, &own);
}

template <class T>
T shuffle_xor(T value, int mask) {
    struct Lane {
        T given;
        int mask;
        T got;

        static void all(Lane* const* lanes) {
            for (int i = 0; i < 32; i++) lanes[i]->got = lanes[i ^ lanes[i]->mask]->given;
        }
    } own = {value, mask, {}};
    together(own);
    return own.got;
}

inline unsigned lane_votes(bool vote) {
    unsigned votes = unsigned(vote) << threadIdx.x % 32;
    for (int step = 1; step < 32; step *= 2) votes |= shuffle_xor(votes, step);
    return votes;
}

struct alignas(16) SixteenBytes {
    bf16 at[8];
};

// A copy spoils its target when it starts and lands as late as it may, so that reading too early
// and overwriting too early both show.
struct Copy {
    SixteenBytes* to;
    SixteenBytes bytes;
    int groups_ended;
};

inline std::vector<Copy> copies[1024];

inline void start_copy(void* to, const void* from) {
    const Copy copy = {static_cast<SixteenBytes*>(to), *static_cast<const SixteenBytes*>(from), 0};
    copies[threadIdx.x].push_back(copy);
    memset(to, 0xff, sizeof(SixteenBytes));
}

inline void end_copy_group() {
    for (Copy& copy : copies[threadIdx.x]) copy.groups_ended++;
}

template <int PENDING>
void await_copies() {
    std::vector<Copy>& own = copies[threadIdx.x];
    auto copy = own.begin();
    for (; copy != own.end() && copy->groups_ended > PENDING; ++copy) *copy->to = copy->bytes;
    own.erase(own.begin(), copy);
}

template <bool TRANSPOSED>
struct MatrixLoad {
    unsigned* to;
    SixteenBytes row;

    static void all(MatrixLoad* const* lanes) {
        for (int matrix = 0; matrix < 4; matrix++) {
            const auto at = [&](int row, int column) -> unsigned {
                if (TRANSPOSED) std::swap(row, column);
                return lanes[8 * matrix + row]->row.at[column].bits;
            };
            for (int i = 0; i < 32; i++) {
                lanes[i]->to[matrix] = at(i / 4, i % 4 * 2) | at(i / 4, i % 4 * 2 + 1) << 16;
            }
        }
    }
};

inline void load_matrices(unsigned (&to)[4], const bf16* row) {
    MatrixLoad<false> own = {to, *reinterpret_cast<const SixteenBytes*>(row)};
    together(own);
}

inline void load_matrices_transposed(unsigned (&to)[4], const bf16* row) {
    MatrixLoad<true> own = {to, *reinterpret_cast<const SixteenBytes*>(row)};
    together(own);
}

struct Product {
    float* sum;
    const unsigned* a;
    unsigned b[2];

    static void all(Product* const* lanes) {
        using Row = float __attribute__((vector_size(8 * sizeof(float))));
        float a[16][16];
        Row b[16], sums[16] = {};
        for (int i = 0; i < 32; i++) {
            const int group = i / 4, pair = i % 4 * 2;
            for (int j = 0; j < 8; j++) {
                const int row = group + j / 2 % 2 * 8;
                a[row][pair + j % 2 + j / 4 * 8] = unpack(lanes[i]->a[j / 2], j % 2);
            }
            for (int j = 0; j < 4; j++) {
                b[pair + j % 2 + j / 2 * 8][group] = unpack(lanes[i]->b[j / 2], j % 2);
            }
        }
        for (int k = 0; k < 16; k++) {
            for (int m = 0; m < 16; m++) sums[m] += a[m][k] * b[k];
        }
        for (int i = 0; i < 32; i++) {
            for (int j = 0; j < 4; j++) {
                lanes[i]->sum[j] += sums[i / 4 + j / 2 * 8][i % 4 * 2 + j % 2];
            }
        }
    }
};

inline void multiply_add(float (&sum)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
    Product own = {sum, a, {b0, b1}};
    together(own);
}
