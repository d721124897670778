// A block's threads as fibers, which run one at a time and meet at barriers and warp operations.

#pragma once

#include <cstddef>

struct Index {
    unsigned x, y, z;
};

extern Index threadIdx, blockIdx;

// Gets each lane's `own` of `meet_warp`.
using WarpOperation = void (*)(void* const* lanes);

// Returns once all 32 lanes have come and `operation` has run.
void meet_warp(WarpOperation operation, void* own);

void meet_block();

// Each warp runs to its next barrier before another starts, so a missing barrier shows as a wrong
// result, in one of the two orders. Gives an error, or null.
const char* run_block(unsigned threads, bool backwards, void (*thread)());
