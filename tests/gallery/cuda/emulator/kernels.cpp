#include "kernels.h"

#include <sys/mman.h>

#include "device.h"

namespace {

std::vector<EmulatedKernel> all;
const void* launch_args;
unsigned char* shared_memory;

// It ends at closed pages, so that a block that goes past its shared memory crashes.
unsigned char* shared_memory_of(unsigned bytes) {
    constexpr size_t SIZE = 256 << 10;
    static unsigned char* const end = [] {
        void* start = mmap(nullptr, 2 * SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        mprotect(start, SIZE, PROT_READ | PROT_WRITE);
        return static_cast<unsigned char*>(start) + SIZE;
    }();
    return end - (bytes + 15) / 16 * 16;
}

template <class Kind>
void run_thread() {
    const auto& args = *static_cast<const typename Kind::Args*>(launch_args);
    Kind::run(args, *reinterpret_cast<typename Kind::Shared*>(shared_memory));
}

}  // namespace

#define KERNEL(name, ...)                                                                \
    constexpr Launch name##_sizes = launch_of<__VA_ARGS__>();                            \
    static const EmulatedKernel name = all.emplace_back(                                 \
        EmulatedKernel{#name, name##_sizes.threads, name##_sizes.shared_bytes,           \
                       name##_sizes.arg_bytes, run_thread<__VA_ARGS__>});

#include "kernels.cuh"

const std::vector<EmulatedKernel>& emulated_kernels() { return all; }

const char* emulate(const EmulatedKernel& kernel, Index grid, const void* args) {
    launch_args = args;
    shared_memory = shared_memory_of(kernel.shared_bytes);

    for (blockIdx.z = 0; blockIdx.z < grid.z; blockIdx.z++) {
        for (blockIdx.y = 0; blockIdx.y < grid.y; blockIdx.y++) {
            for (blockIdx.x = 0; blockIdx.x < grid.x; blockIdx.x++) {
                // NaN in either float type.
                memset(shared_memory, 0xff, kernel.shared_bytes);
                const bool backwards = (blockIdx.x + blockIdx.y) % 2;
                const char* error = run_block(kernel.threads, backwards, kernel.thread);
                if (error) return error;
                for (unsigned thread = 0; thread < kernel.threads; thread++) {
                    if (!copies[thread].empty()) return "a block ends with a copy in flight";
                }
            }
        }
    }
    return nullptr;
}
