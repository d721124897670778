// Fibers start on a ucontext and then switch by the compiler's own longjmp, which is several times
// faster than the C library's. It must not be in the same function as its setjmp.

#include "threads.h"

#include <ucontext.h>

Index threadIdx, blockIdx;

namespace {

constexpr unsigned WARP = 32, MAX_THREADS = 1024, STACK_BYTES = 64 << 10;

enum class Stop { Warp, Block, End };

using Place = void* [5];

struct Fiber {
    Place resume;
    bool started;
    Stop stop;
    WarpOperation operation;
    void* own;
};

Fiber fibers[MAX_THREADS];
// The padding keeps the stacks' tops from falling on the same cache lines.
alignas(64) char stacks[MAX_THREADS][STACK_BYTES + 320];
Place scheduler;
void (*body)();

[[noreturn, gnu::noinline]] void jump(Place place) { __builtin_longjmp(place, 1); }

void stop_at(Stop stop) {
    Fiber& fiber = fibers[threadIdx.x];
    fiber.stop = stop;
    if (!__builtin_setjmp(fiber.resume)) jump(scheduler);
}

void fiber_main() {
    for (;;) {
        body();
        stop_at(Stop::End);
    }
}

[[gnu::noinline]] void start(Fiber& fiber) {
    fiber.started = true;
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = {stacks[threadIdx.x], 0, STACK_BYTES};
    makecontext(&context, fiber_main, 0);
    setcontext(&context);
}

void resume(unsigned thread) {
    threadIdx.x = thread;
    if (__builtin_setjmp(scheduler)) return;
    Fiber& fiber = fibers[threadIdx.x];
    if (fiber.started) jump(fiber.resume);
    start(fiber);
}

// Until the warp is at a barrier or has ended. False if its lanes go different ways.
bool run_warp(unsigned first) {
    for (;;) {
        void* lanes[WARP];
        const Fiber& leader = fibers[first];
        for (unsigned lane = 0; lane < WARP; lane++) {
            resume(first + lane);
            const Fiber& fiber = fibers[first + lane];
            if (fiber.stop != leader.stop) return false;
            if (fiber.stop == Stop::Warp && fiber.operation != leader.operation) return false;
            lanes[lane] = fiber.own;
        }
        if (leader.stop != Stop::Warp) return true;
        leader.operation(lanes);
    }
}

const char* abandon(const char* error) {
    for (Fiber& fiber : fibers) fiber.started = false;
    return error;
}

}  // namespace

void meet_warp(WarpOperation operation, void* own) {
    fibers[threadIdx.x].operation = operation;
    fibers[threadIdx.x].own = own;
    stop_at(Stop::Warp);
}

void meet_block() { stop_at(Stop::Block); }

const char* run_block(unsigned threads, bool backwards, void (*thread)()) {
    body = thread;
    do {
        for (unsigned done = 0; done < threads; done += WARP) {
            const unsigned first = backwards ? threads - WARP - done : done;
            if (!run_warp(first)) return abandon("a warp's lanes stop at different operations");
        }
        for (unsigned first = 0; first < threads; first += WARP) {
            if (fibers[first].stop != fibers[0].stop) return abandon("a warp misses a barrier");
        }
    } while (fibers[0].stop != Stop::End);
    return nullptr;
}
