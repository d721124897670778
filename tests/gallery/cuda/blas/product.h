// What the stand-in for cuBLAS asks of the one for cuBLASLt.

#pragma once

#include "../api.h"

// c = alpha * op(a) * op(b) + beta * c, with matrices stored column by column.
struct Product {
    struct Matrix {
        Address start;
        int leading;
        bool is_transposed;
    };
    Matrix a, b, c;
    int m, n, k;
    float alpha, beta;
    bool is_bf16;
    // Whether the two halves of each sum are rounded to BF16 before they are added.
    bool reduces_precision;
};

// False if NVRTC cannot be loaded.
EXPORT bool standInPrepare();
EXPORT void standInMultiply(const void* product);
