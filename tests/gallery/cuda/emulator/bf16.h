// CUDA's BF16 type, for a CPU.

#pragma once

#include <cmath>

struct bf16 {
    unsigned short bits;

    bf16() = default;
    // To the nearest, and to even on a tie.
    explicit bf16(float value) {
        const unsigned all = __builtin_bit_cast(unsigned, value);
        bits = std::isnan(value) ? 0x7fff : (all + 0x7fff + (all >> 16 & 1)) >> 16;
    }
    explicit operator float() const { return __builtin_bit_cast(float, unsigned(bits) << 16); }
};
