// The stand-in for libcublas: handles, and the checks of a product's arguments.

#include <dlfcn.h>

#include <algorithm>

#include "product.h"

struct Handle {
    Context* context;
    Stream* stream = nullptr;
    Extent workspace = {};
    int math_mode = 0;
    bool is_destroyed = false;
};

namespace {

// Like the real one, this library does not need the driver in order to load.
void* driver_library() {
    static void* const library = dlopen("libcuda.so.1", RTLD_NOW);
    return library;
}

#define DRIVER(function) reinterpret_cast<decltype(&function)>(dlsym(driver_library(), #function))

Context* current_context() {
    Context* context;
    DRIVER(cuCtxGetCurrent)(&context);
    return context;
}

void check_handle(const Handle* handle) {
    require(!handle->is_destroyed, "a destroyed cuBLAS handle");
    require(handle->context == current_context(), "a cuBLAS handle outside its context");
}

// Of a matrix that has this shape after its transposition.
Extent extent_of(const Product::Matrix& matrix, int rows, int columns, size_t value_bytes) {
    if (matrix.is_transposed) std::swap(rows, columns);
    require(matrix.leading >= std::max(rows, 1), "a leading dimension that is too small");
    require(matrix.start % value_bytes == 0, "a misaligned matrix");
    return {matrix.start, (size_t(columns - 1) * matrix.leading + rows) * value_bytes};
}

bool overlap(Extent a, Extent b) {
    return a.start < b.start + b.bytes && b.start < a.start + a.bytes;
}

}  // namespace

EXPORT BlasStatus cublasGetProperty(int part, int* value) {
    int version[3] = {13, 0, 0};
    if (const char* other = getenv("STAND_IN_CUBLAS")) sscanf(other, "%d.%d", version, version + 1);
    require(unsigned(part) < 3, "an unknown property");
    *value = version[part];
    return BLAS_SUCCESS;
}

BlasStatus cublasCreate_v2(Handle** handle) {
    if (!driver_library()) return BLAS_NOT_INITIALIZED;
    require(current_context(), "cublasCreate on a thread that has no current context");
    *handle = new Handle{current_context()};
    return BLAS_SUCCESS;
}

EXPORT BlasStatus cublasDestroy_v2(Handle* handle) {
    check_handle(handle);
    handle->is_destroyed = true;
    if (handle->stream) DRIVER(cuStreamSynchronize)(handle->stream);
    return BLAS_SUCCESS;
}

BlasStatus cublasSetStream_v2(Handle* handle, Stream* stream) {
    check_handle(handle);
    handle->stream = stream;
    handle->workspace = {};
    return BLAS_SUCCESS;
}

BlasStatus cublasSetWorkspace_v2(Handle* handle, Address workspace, size_t bytes) {
    check_handle(handle);
    require(workspace % 256 == 0, "a misaligned workspace");
    handle->workspace = {workspace, bytes};
    return BLAS_SUCCESS;
}

EXPORT BlasStatus cublasSetMathMode(Handle* handle, int mode) {
    check_handle(handle);
    require((mode & ~DISALLOW_REDUCED_PRECISION_REDUCTION) == 0, "an unknown math mode");
    handle->math_mode = mode;
    return BLAS_SUCCESS;
}

BlasStatus cublasGemmEx(Handle* handle, int op_a, int op_b, int m, int n, int k, const float* alpha,
                        Address a, int type_a, int lda, Address b, int type_b, int ldb,
                        const float* beta, Address c, int type_c, int ldc, int compute,
                        int algorithm) {
    check_handle(handle);
    require(unsigned(op_a) <= OP_T && unsigned(op_b) <= OP_T, "an unknown transposition");
    require(m >= 0 && n >= 0 && k > 0, "a negative size, or no depth");
    const bool is_bf16 = type_a == R_16BF;
    require(type_a == type_b && type_a == type_c && (is_bf16 || type_a == R_32F), "mixed types");
    require(compute == COMPUTE_32F && algorithm == -1, "an unknown compute type or algorithm");
    const bool is_reproducible = handle->workspace.bytes || DRIVER(standInStreams)() < 2;
    require(is_reproducible, "a product beside a second stream, with no workspace of its own");
    if (m == 0 || n == 0) return BLAS_SUCCESS;
    if (!standInPrepare()) return BLAS_INTERNAL_ERROR;

    const Product product = {{a, lda, op_a == OP_T}, {b, ldb, op_b == OP_T}, {c, ldc, false},
                             m, n, k, *alpha, *beta, is_bf16, handle->math_mode == 0};
    const size_t value_bytes = is_bf16 ? 2 : 4;
    const Extent extents[] = {extent_of(product.a, m, k, value_bytes),
                              extent_of(product.b, k, n, value_bytes),
                              extent_of(product.c, m, n, value_bytes), handle->workspace};
    require(!overlap(extents[2], extents[0]) && !overlap(extents[2], extents[1]),
            "a product that overwrites one of its factors");
    const size_t count = handle->workspace.bytes ? 4 : 3;
    const Status status = DRIVER(standInQueue)(handle->stream, extents, count, standInMultiply,
                                               &product, sizeof product);
    return status == SUCCESS ? BLAS_SUCCESS : BLAS_EXECUTION_FAILED;
}
