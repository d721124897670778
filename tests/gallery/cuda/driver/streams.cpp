// Streams and events. Neither is ever deleted, so that a use after its end is noticed.

#include "driver.h"

struct Event {
    Ticket recorded = {};
    bool is_destroyed = false;
};

namespace {

// A real queue is also finite, and makes the host wait.
constexpr size_t MAX_PENDING = 1024;

size_t live_streams;

void run_oldest(Stream* stream) {
    stream->pending.front()();
    stream->pending.pop_front();
}

void check_event(const Event* event) { require(!event->is_destroyed, "a destroyed event"); }

}  // namespace

void check_stream(const Stream* stream) {
    require(stream, "the default stream, which does not wait for the others");
    require(!stream->is_destroyed, "a destroyed stream");
}

Ticket enqueue(Stream* stream, const std::vector<Extent>& extents, std::function<void()> work) {
    check_stream(stream);
    const Ticket ticket = {stream, ++stream->queued};
    for (const Extent& extent : extents) use_memory(extent, ticket);
    stream->pending.push_back(std::move(work));
    if (stream->pending.size() > MAX_PENDING) run_oldest(stream);
    return ticket;
}

void await(Ticket ticket) {
    Stream* stream = ticket.stream;
    while (stream->queued - stream->pending.size() < ticket.number) run_oldest(stream);
    stream->awaited = std::max(stream->awaited, ticket.number);
}

Status standInQueue(Stream* stream, const Extent* extents, size_t count, void (*run)(const void*),
                    const void* work, size_t bytes) {
    ENTER(CONTEXT);
    count_launch("product");
    const std::vector<char> copy((const char*)work, (const char*)work + bytes);
    enqueue(stream, {extents, extents + count}, [=] { run(copy.data()); });
    return SUCCESS;
}

size_t standInStreams() {
    const Call call(Call::CONTEXT);
    return live_streams;
}

Status cuStreamCreate(Stream** stream, unsigned flags) {
    ENTER(CONTEXT);
    require(flags <= 1, "unknown flags of a stream");
    *stream = new Stream;
    live_streams++;
    return SUCCESS;
}

Status cuStreamSynchronize(Stream* stream) {
    ENTER(CONTEXT);
    check_stream(stream);
    await({stream, stream->queued});
    return SUCCESS;
}

Status cuStreamDestroy_v2(Stream* stream) {
    ENTER(CONTEXT);
    check_stream(stream);
    while (!stream->pending.empty()) run_oldest(stream);
    stream->is_destroyed = true;
    live_streams--;
    return SUCCESS;
}

EXPORT Status cuEventCreate(Event** event, unsigned flags) {
    ENTER(CONTEXT);
    require(flags < 8, "unknown flags of an event");
    *event = new Event;
    return SUCCESS;
}

EXPORT Status cuEventRecord(Event* event, Stream* stream) {
    ENTER(CONTEXT);
    check_event(event);
    check_stream(stream);
    event->recorded = {stream, stream->queued};
    return SUCCESS;
}

EXPORT Status cuEventSynchronize(Event* event) {
    ENTER(CONTEXT);
    check_event(event);
    if (event->recorded.stream) await(event->recorded);
    return SUCCESS;
}

EXPORT Status cuEventDestroy_v2(Event* event) {
    ENTER(CONTEXT);
    check_event(event);
    event->is_destroyed = true;
    return SUCCESS;
}
