// The parts of the CUDA driver and cuBLAS that the stand-ins offer, with NVIDIA's constants.

#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>

#define EXPORT extern "C" __attribute__((visibility("default")))

enum Status : int {
    SUCCESS = 0,
    INVALID_VALUE = 1,
    OUT_OF_MEMORY = 2,
    NO_DEVICE = 100,
    INVALID_DEVICE = 101,
    INVALID_IMAGE = 200,
    NO_BINARY_FOR_GPU = 209,
    NOT_FOUND = 500,
    UNKNOWN = 999,
};

enum BlasStatus : int {
    BLAS_SUCCESS = 0,
    BLAS_NOT_INITIALIZED = 1,
    BLAS_EXECUTION_FAILED = 13,
    BLAS_INTERNAL_ERROR = 14,
};

enum : int { OP_N = 0, OP_T = 1, R_32F = 0, R_16BF = 14, COMPUTE_32F = 68 };
enum : int { DISALLOW_REDUCED_PRECISION_REDUCTION = 16, MAX_DYNAMIC_SHARED_SIZE_BYTES = 8 };

using Address = unsigned long long;
struct Context;
struct Stream;
struct Event;
struct Module;
struct Function;
struct Handle;

// A breach of NVIDIA's documented contracts ends the process. A real driver might return an error
// that the caller ignores, or do the wrong thing in silence.
inline void require(bool holds, const char* breach) {
    if (holds) return;
    fprintf(stderr, "CUDA stand-in: %s\n", breach);
    abort();
}

// Memory that queued work reaches.
struct Extent {
    Address start;
    size_t bytes;
};

// How the stand-in for cuBLAS queues a product. `run` gets a copy of the `bytes` at `work`.
EXPORT Status standInQueue(Stream* stream, const Extent* extents, size_t count,
                           void (*run)(const void*), const void* work, size_t bytes);
EXPORT size_t standInStreams();
// For tests: the name of each kernel, and null past the last.
EXPORT const char* standInKernelName(size_t index);
// For tests: how often the calling thread has launched a kernel, or "product".
EXPORT size_t standInLaunches(const char* name);

EXPORT Status cuInit(unsigned flags);
EXPORT Status cuDevicePrimaryCtxRetain(Context** context, int device);
EXPORT Status cuDevicePrimaryCtxRelease_v2(int device);
EXPORT Status cuCtxSetCurrent(Context* context);
EXPORT Status cuCtxGetCurrent(Context** context);
EXPORT Status cuStreamCreate(Stream** stream, unsigned flags);
EXPORT Status cuStreamSynchronize(Stream* stream);
EXPORT Status cuStreamDestroy_v2(Stream* stream);
EXPORT Status cuMemAllocAsync(Address* address, size_t bytes, Stream* stream);
EXPORT Status cuMemFreeAsync(Address address, Stream* stream);
EXPORT Status cuMemHostAlloc(void** memory, size_t bytes, unsigned flags);
EXPORT Status cuMemFreeHost(void* memory);
EXPORT Status cuMemsetD8Async(Address to, unsigned char value, size_t bytes, Stream* stream);
EXPORT Status cuMemcpyHtoDAsync_v2(Address to, const void* from, size_t bytes, Stream* stream);
EXPORT Status cuMemcpyDtoHAsync_v2(void* to, Address from, size_t bytes, Stream* stream);
EXPORT Status cuModuleLoadData(Module** module, const void* image);
EXPORT Status cuModuleGetFunction(Function** function, Module* module, const char* name);
EXPORT Status cuFuncSetAttribute(Function* function, int attribute, int value);
EXPORT Status cuLaunchKernel(Function* function, unsigned x, unsigned y, unsigned z,
                             unsigned threads, unsigned block_y, unsigned block_z,
                             unsigned shared_bytes, Stream* stream, void** parameters, void** extra);

EXPORT BlasStatus cublasCreate_v2(Handle** handle);
EXPORT BlasStatus cublasSetStream_v2(Handle* handle, Stream* stream);
EXPORT BlasStatus cublasSetWorkspace_v2(Handle* handle, Address workspace, size_t bytes);
EXPORT BlasStatus cublasGemmEx(Handle* handle, int op_a, int op_b, int m, int n, int k,
                               const float* alpha, Address a, int type_a, int lda, Address b,
                               int type_b, int ldb, const float* beta, Address c, int type_c,
                               int ldc, int compute, int algorithm);
