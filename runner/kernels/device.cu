// What nvcc compiles: the kernels, on top of the only lines that need a GPU.
// tests/gallery/cuda/emulator/device.h defines the same names for a CPU.

#include <cuda_bf16.h>

#define DEVICE __device__ __forceinline__

using bf16 = __nv_bfloat16;

constexpr unsigned ALL_LANES = 0xffffffff;

template <class T>
DEVICE T shuffle_xor(T value, int lanes) {
    return __shfl_xor_sync(ALL_LANES, value, lanes);
}

DEVICE unsigned lane_votes(bool vote) { return __ballot_sync(ALL_LANES, vote); }

// Two values rounded to BF16, `low` first in memory.
DEVICE unsigned pack_pair(float low, float high) {
    const __nv_bfloat162_raw pair = __floats2bfloat162_rn(low, high);
    return pair.x | unsigned(pair.y) << 16;
}

DEVICE unsigned shared_address(const void* pointer) { return __cvta_generic_to_shared(pointer); }

// Starts a copy of 16 aligned bytes into shared memory.
DEVICE void start_copy(void* to, const void* from) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;"
                 :
                 : "r"(shared_address(to)), "l"(__cvta_generic_to_global(from))
                 : "memory");
}

DEVICE void end_copy_group() { asm volatile("cp.async.commit_group;" ::: "memory"); }

// Waits for all of this thread's groups but the latest `PENDING`.
template <int PENDING>
DEVICE void await_copies() {
    asm volatile("cp.async.wait_group %0;" : : "n"(PENDING) : "memory");
}

// Lanes 8i to 8i + 7 point at the rows of the 8 by 8 matrix that goes to `to[i]`.
DEVICE void load_matrices(unsigned (&to)[4], const bf16* row) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                 : "r"(shared_address(row))
                 : "memory");
}

DEVICE void load_matrices_transposed(unsigned (&to)[4], const bf16* row) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                 : "r"(shared_address(row))
                 : "memory");
}

// Adds a 16 by 16 matrix times a 16 by 8 one to `sum`, on the tensor cores.
DEVICE void multiply_add(float (&sum)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 "
                 "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                 : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

extern __shared__ __align__(16) unsigned char shared_memory[];

// The host reads `NAME_launch`, so a block's size can be tuned without building the host again.
#define KERNEL(name, ...)                                                                   \
    using name##_kernel = __VA_ARGS__;                                                      \
    constexpr Launch name##_sizes = launch_of<name##_kernel>();                             \
    extern "C" {                                                                            \
    __device__ Launch name##_launch = name##_sizes;                                         \
    __global__ void __launch_bounds__(name##_kernel::THREADS, name##_kernel::RESIDENT)      \
        name(const name##_kernel::Args args) {                                              \
        name##_kernel::run(args, *reinterpret_cast<name##_kernel::Shared*>(shared_memory)); \
    }                                                                                       \
    }

#include "kernels.cuh"
