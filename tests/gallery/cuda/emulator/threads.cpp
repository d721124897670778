// Fibers start on a ucontext and then switch by longjmp, which makes no system call.

#undef _FORTIFY_SOURCE  // It forbids a longjmp to another stack.

#include "threads.h"

#include <setjmp.h>
#include <ucontext.h>

Index threadIdx, blockIdx;

namespace {

constexpr unsigned WARP = 32, MAX_THREADS = 1024, STACK_BYTES = 64 << 10;

enum class Stop { Warp, Block, End };

struct Fiber {
    jmp_buf resume;
    bool started;
    Stop stop;
    WarpOperation operation;
    void* own;
    alignas(16) char stack[STACK_BYTES];
};

Fiber fibers[MAX_THREADS];
jmp_buf scheduler;
void (*body)();

void stop_at(Stop stop) {
    Fiber& fiber = fibers[threadIdx.x];
    fiber.stop = stop;
    if (!_setjmp(fiber.resume)) _longjmp(scheduler, 1);
}

void fiber_main() {
    for (;;) {
        body();
        stop_at(Stop::End);
    }
}

void start(Fiber& fiber) {
    fiber.started = true;
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = {fiber.stack, 0, STACK_BYTES};
    makecontext(&context, fiber_main, 0);
    setcontext(&context);
}

void resume(unsigned thread) {
    threadIdx.x = thread;
    if (_setjmp(scheduler)) return;
    Fiber& fiber = fibers[threadIdx.x];
    if (fiber.started) _longjmp(fiber.resume, 1);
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
