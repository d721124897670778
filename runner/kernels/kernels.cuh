// Every kernel that can be launched, by the name that src/ops/cuda gives it.

#include "attention.cuh"
#include "convolve.cuh"
#include "delta_rule.cuh"
#include "experts.cuh"
#include "norm.cuh"
#include "routing.cuh"
#include "rowwise.cuh"

// A thread takes eight values at once where the widths allow it.
#define PACKED_KERNELS(name, Kind)          \
    KERNEL(name##_bf16_x8, Kind<bf16, 8>)   \
    KERNEL(name##_bf16_x1, Kind<bf16, 1>)   \
    KERNEL(name##_f32_x1, Kind<float, 1>)

template <class T, int N>
using Convolve4 = Convolve<T, N, 4>;
template <class T, int N>
using Convolve8 = Convolve<T, N, 8>;
template <class T, int N>
using PlainNorm = RmsNorm<T, N, PLAIN>;
template <class T, int N>
using AddNorm = RmsNorm<T, N, ADDED>;
template <class T, int N>
using GatedNorm = RmsNorm<T, N, GATED_BY_SILU>;

PACKED_KERNELS(copy_rows, CopyRows)
PACKED_KERNELS(affine, Affine)
PACKED_KERNELS(gate, Gate)
PACKED_KERNELS(rms_norm, PlainNorm)
PACKED_KERNELS(add_norm, AddNorm)
PACKED_KERNELS(gated_norm, GatedNorm)
PACKED_KERNELS(rope, Rope)
PACKED_KERNELS(convolve4, Convolve4)
PACKED_KERNELS(convolve8, Convolve8)

KERNEL(delta_rule128_bf16, DeltaRule<bf16, 128>)
KERNEL(delta_rule256_bf16, DeltaRule<bf16, 256>)
KERNEL(delta_rule128_f32, DeltaRule<float, 128>)
KERNEL(delta_rule256_f32, DeltaRule<float, 256>)

KERNEL(attention64_bf16, Attention<64, 64, 64>)
KERNEL(attention128_bf16, Attention<128, 64, 64>)
KERNEL(attention256_bf16, Attention<256, 64, 32>)
KERNEL(attention512_bf16, Attention<512, 64, 16>)
KERNEL(attention1024_bf16, Attention<1024, 16, 16>)

KERNEL(route_bf16, Route)
KERNEL(group_bf16, Group)
KERNEL(experts_in_bf16, ExpertProduct<true>)
KERNEL(experts_out_bf16, ExpertProduct<false>)
KERNEL(combine_bf16_x8, Combine<8>)
KERNEL(combine_bf16_x1, Combine<1>)
