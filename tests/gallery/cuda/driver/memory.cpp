// The card's memory, pinned memory, and copies between them.
//
// Each allocation has pages of its own that are never used again, with a closed page after them.
// So a kernel that reads or writes far outside it crashes, and a freed address is known as such.

#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "driver.h"

namespace {

constexpr size_t PAGE = 4096, ALIGNMENT = 256, ARENA_BYTES = size_t(4) << 40;
// Up to this size new memory is NaN or -1. Beyond it, only the pages that are used cost anything.
constexpr size_t MAX_SPOILT_BYTES = 256 << 20;
constexpr unsigned char SPOILT = 0xff;
// Fills the gap between an allocation and its closed page.
constexpr unsigned char GUARD = 0xfe;

struct Allocation {
    size_t bytes;
    // Null in a global, which is there from the start.
    Ticket last_use;
};

struct Pinned {
    size_t bytes;
    std::vector<Ticket> copies;
};

char *arena, *arena_top;
std::map<Address, Allocation> allocations;
std::map<Address, Pinned> pinned;
size_t allocated_bytes;
struct Pool {} pool;

size_t round_up(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }

char* pointer(Address address) { return reinterpret_cast<char*>(address); }

// The entry that holds the address, or the end.
template <class Map>
auto holding(Map& map, Address address) {
    auto after = map.upper_bound(address);
    if (after == map.begin()) return map.end();
    const auto entry = std::prev(after);
    return address < entry->first + entry->second.bytes ? entry : map.end();
}

Address allocate(size_t bytes) {
    if (!arena) {
        const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
        arena = arena_top = static_cast<char*>(mmap(nullptr, ARENA_BYTES, PROT_NONE, flags, -1, 0));
        require(arena != MAP_FAILED, "the host has no address space for the card");
    }
    const size_t padded = round_up(bytes, ALIGNMENT), paged = round_up(padded, PAGE);
    require(arena_top + paged + PAGE <= arena + ARENA_BYTES, "the card's addresses are used up");
    require(mprotect(arena_top, paged, PROT_READ | PROT_WRITE) == 0, "the host has no memory");
    char* start = arena_top + paged - padded;
    arena_top += paged + PAGE;
    memset(start + bytes, GUARD, padded - bytes);
    if (bytes <= MAX_SPOILT_BYTES) memset(start, SPOILT, bytes);
    return reinterpret_cast<Address>(start);
}

void release(Address address, size_t bytes) {
    char *start = pointer(address), *end = start + round_up(bytes, ALIGNMENT);
    const auto is_guard = [](unsigned char byte) { return byte == GUARD; };
    require(std::all_of(start + bytes, end, is_guard), "a write past the end of an allocation");
    char* first_page = start - address % PAGE;
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED;
    mmap(first_page, end - first_page, PROT_NONE, flags, -1, 0);
}

size_t free_bytes() {
    return settings.memory_bytes - settings.taken_bytes - CONTEXT_BYTES - allocated_bytes;
}

// How much of its allocation lies at or after the address.
size_t bytes_from(Address address) {
    require(is_device_address(address), "an address that is not on the card");
    const auto entry = holding(allocations, address);
    require(entry != allocations.end(), "a use of freed memory");
    return entry->first + entry->second.bytes - address;
}

}  // namespace

bool is_device_address(Address address) {
    return pointer(address) >= arena && pointer(address) < arena_top;
}

void use_memory(Extent extent, Ticket ticket) {
    require(extent.bytes <= bytes_from(extent.start), "a use past the end of an allocation");
    Ticket& last = holding(allocations, extent.start)->second.last_use;
    const bool is_ordered = !last.stream || last.stream == ticket.stream || last.is_awaited();
    require(is_ordered, "two streams use one allocation with no wait between them");
    last = ticket;
}

Address allocate_global(const void* values, size_t bytes) {
    const Address address = allocate(bytes);
    memcpy(pointer(address), values, bytes);
    allocations[address] = {bytes, {}};
    return address;
}

Status cuMemAllocAsync(Address* address, size_t bytes, Stream* stream) {
    ENTER(CONTEXT);
    require(bytes > 0, "an allocation of no bytes");
    if (bytes > free_bytes()) return OUT_OF_MEMORY;
    allocated_bytes += bytes;
    *address = allocate(bytes);
    allocations[*address] = {bytes, enqueue(stream, {}, [] {})};
    return SUCCESS;
}

Status cuMemFreeAsync(Address address, Stream* stream) {
    ENTER(CONTEXT);
    const size_t bytes = bytes_from(address);
    require(allocations.count(address), "a free of an address within an allocation");
    enqueue(stream, {{address, bytes}}, [=] { release(address, bytes); });
    allocations.erase(address);
    allocated_bytes -= bytes;
    return SUCCESS;
}

EXPORT Status cuMemGetInfo_v2(size_t* free, size_t* total) {
    ENTER(CONTEXT);
    *free = free_bytes();
    *total = settings.memory_bytes;
    return SUCCESS;
}

EXPORT Status cuDeviceGetMemPool(Pool** of_device, int) {
    ENTER(INIT);
    *of_device = &pool;
    return SUCCESS;
}

EXPORT Status cuMemPoolSetAttribute(Pool* which, int attribute, void* value) {
    constexpr int REUSE_ALLOW_INTERNAL_DEPENDENCIES = 3, RELEASE_THRESHOLD = 4;
    ENTER(INIT);
    const bool is_known =
        attribute == REUSE_ALLOW_INTERNAL_DEPENDENCIES || attribute == RELEASE_THRESHOLD;
    require(which == &pool && is_known && value, "an unknown pool or attribute");
    return SUCCESS;
}

EXPORT Status cuMemPoolGetAttribute(Pool* which, int attribute, uint64_t* value) {
    constexpr int RESERVED_MEM_CURRENT = 5;
    ENTER(INIT);
    require(which == &pool && attribute == RESERVED_MEM_CURRENT, "an unknown pool or attribute");
    *value = allocated_bytes;
    return SUCCESS;
}

Status cuMemHostAlloc(void** memory, size_t bytes, unsigned) {
    ENTER(CONTEXT);
    *memory = aligned_alloc(PAGE, round_up(bytes, PAGE));
    if (!*memory) return OUT_OF_MEMORY;
    pinned[reinterpret_cast<Address>(*memory)] = {bytes, {}};
    return SUCCESS;
}

Status cuMemFreeHost(void* memory) {
    ENTER(CONTEXT);
    const auto entry = pinned.find(reinterpret_cast<Address>(memory));
    require(entry != pinned.end(), "a free of memory that is not pinned");
    for (const Ticket& copy : entry->second.copies) {
        require(copy.is_awaited(), "a free of pinned memory that a copy is reading");
    }
    pinned.erase(entry);
    free(memory);
    return SUCCESS;
}

Status cuMemsetD8Async(Address to, unsigned char value, size_t bytes, Stream* stream) {
    ENTER(CONTEXT);
    enqueue(stream, {{to, bytes}}, [=] {
        char *start = pointer(to), *end = start + bytes;
        if (value == 0 && bytes > MAX_SPOILT_BYTES) {
            // Whole pages become zero without being touched.
            char *first = pointer(round_up(to, PAGE)), *last = end - (to + bytes) % PAGE;
            madvise(first, last - first, MADV_DONTNEED);
            memset(start, 0, first - start);
            start = last;
        }
        memset(start, value, end - start);
    });
    return SUCCESS;
}

// Pinned memory is read when the copy runs, and any other before the call returns.
Status cuMemcpyHtoDAsync_v2(Address to, const void* from, size_t bytes, Stream* stream) {
    ENTER(CONTEXT);
    const Address source = reinterpret_cast<Address>(from);
    require(!is_device_address(source), "a copy from the host has its source on the card");
    const auto entry = holding(pinned, source);
    if (entry == pinned.end()) {
        const std::vector<char> staged(pointer(source), pointer(source) + bytes);
        enqueue(stream, {{to, bytes}}, [=] { memcpy(pointer(to), staged.data(), bytes); });
        return SUCCESS;
    }
    require(source + bytes <= entry->first + entry->second.bytes, "a copy past pinned memory");
    const std::vector<char> promised(pointer(source), pointer(source) + bytes);
    entry->second.copies.push_back(enqueue(stream, {{to, bytes}}, [=] {
        require(memcmp(from, promised.data(), bytes) == 0, "pinned memory changes during a copy");
        memcpy(pointer(to), from, bytes);
    }));
    return SUCCESS;
}

Status cuMemcpyDtoHAsync_v2(void* to, Address from, size_t bytes, Stream* stream) {
    ENTER(CONTEXT);
    const bool is_on_card = is_device_address(reinterpret_cast<Address>(to));
    require(!is_on_card, "a copy to the host has its target on the card");
    enqueue(stream, {{from, bytes}}, [=] { memcpy(to, pointer(from), bytes); });
    return SUCCESS;
}
