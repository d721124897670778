// The stand-in for libcublasLt: the arithmetic. Like the real one, it opens NVRTC late.

#include <dlfcn.h>

#include <vector>

#include "../emulator/bf16.h"
#include "product.h"

namespace {

template <class T>
T* cell(const Product::Matrix& matrix, size_t row, size_t column) {
    if (matrix.is_transposed) std::swap(row, column);
    return reinterpret_cast<T*>(matrix.start) + column * matrix.leading + row;
}

template <class T>
void multiply(const Product& p) {
    // Column by column with no gaps, so that the inner loop runs along both sides.
    std::vector<float> a(size_t(p.m) * p.k);
    for (int row = 0; row < p.m; row++) {
        for (int step = 0; step < p.k; step++) {
            a[size_t(step) * p.m + row] = float(*cell<T>(p.a, row, step));
        }
    }
    for (int column = 0; column < p.n; column++) {
        std::vector<float> halves[2] = {std::vector<float>(p.m), std::vector<float>(p.m)};
        for (int step = 0; step < p.k; step++) {
            const float factor = float(*cell<T>(p.b, step, column));
            const float* from = &a[size_t(step) * p.m];
            float* sums = halves[2 * step / p.k].data();
            for (int row = 0; row < p.m; row++) sums[row] += from[row] * factor;
        }
        for (int row = 0; row < p.m; row++) {
            float sum = 0;
            for (const auto& half : halves) {
                sum += p.reduces_precision ? float(T(half[row])) : half[row];
            }
            T* out = cell<T>(p.c, row, column);
            *out = T(p.alpha * sum + (p.beta == 0 ? 0 : p.beta * float(*out)));
        }
    }
}

}  // namespace

// Only its address is used, to find this file.
EXPORT void cublasLtCreate() { require(false, "cuBLASLt is called directly"); }

bool standInPrepare() {
    static const bool is_ready = [] {
        void* compiler = dlopen("libnvrtc.so.13", RTLD_NOW);
        return compiler && reinterpret_cast<bool (*)()>(dlsym(compiler, "standInCompile"))();
    }();
    return is_ready;
}

void standInMultiply(const void* work) {
    const Product& product = *static_cast<const Product*>(work);
    product.is_bf16 ? multiply<bf16>(product) : multiply<float>(product);
}
