// The runner's real kernels, compiled for a CPU.

#pragma once

#include <vector>

#include "threads.h"

struct EmulatedKernel {
    const char* name;
    // As `Launch` in the kernels' common.cuh.
    unsigned threads, shared_bytes, arg_bytes;
    void (*thread)();
};

const std::vector<EmulatedKernel>& emulated_kernels();

// One launch at a time. Gives an error, or null.
const char* emulate(const EmulatedKernel& kernel, Index grid, const void* args);
