// What the files of the stand-in for libcuda share. One lock guards all of it.

#pragma once

#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "../api.h"

// From cards.conf.
struct Settings {
    std::vector<std::string> cards;
    size_t memory_bytes = size_t(97887) << 20, taken_bytes = 0;
    // Ten times the major version, plus the minor.
    unsigned capability = 120;
    size_t lose_after = SIZE_MAX, wrong_after = 0;
    std::string wrong_kernel;
    // A file that cuInit must find or make, as a real one does its device nodes.
    std::string node;
};

extern const Settings settings;

// Work runs as late as it may, so that a missing wait shows as a wrong result.
struct Stream {
    std::deque<std::function<void()>> pending;
    // Counts of its work: all that was queued, and what the host has waited for. Only the second
    // orders it before another stream's.
    size_t queued = 0, awaited = 0;
    bool is_destroyed = false;
};

// A place in a stream's work.
struct Ticket {
    Stream* stream;
    size_t number;

    bool is_awaited() const { return stream->awaited >= number; }
};

// Takes the lock for one call of the API, and checks what that call needs.
class Call {
public:
    enum Needs { NOTHING, INIT, CONTEXT };
    explicit Call(Needs needs);
    bool is_lost() const;

private:
    std::lock_guard<std::mutex> lock;
};

// Starts a function of the API.
#define ENTER(needs)             \
    const Call call(Call::needs); \
    if (call.is_lost()) return UNKNOWN

// Counts a kernel or a product, and gives how many came before it.
size_t count_launch(const std::string& name);

// Queues work after checking that the stream may use this memory now.
Ticket enqueue(Stream* stream, const std::vector<Extent>& extents, std::function<void()> work);
void await(Ticket ticket);
void check_stream(const Stream* stream);

// What a context takes of the card's memory.
constexpr size_t CONTEXT_BYTES = 16 << 20;

bool is_device_address(Address address);
// Notes that the work at `ticket` uses this memory.
void use_memory(Extent extent, Ticket ticket);
// Memory that the driver itself fills.
Address allocate_global(const void* values, size_t bytes);
