// Modules and launches. A fatbin decides whether it loads and which kernels it has; the emulator's
// build of the same sources is what runs.

#include <algorithm>
#include <cstring>
#include <string_view>

#include "../emulator/kernels.h"
#include "driver.h"

struct Module {
    // The cubin or the PTX that suits the card.
    std::string code;
    bool is_unloaded = false;
};

struct Function {
    const Module* module;
    const EmulatedKernel* kernel;
    // More must be asked for.
    unsigned max_shared_bytes = 48 << 10;
};

namespace {

struct FatbinHeader {
    uint32_t magic;
    uint16_t version, header_bytes;
    uint64_t body_bytes;
};

struct EntryHeader {
    enum : uint16_t { PTX = 1, CUBIN = 2 } kind;
    uint16_t version;
    uint32_t header_bytes;
    uint64_t code_bytes;
    uint32_t unused[3], capability;
};

// A cubin runs on later minor versions of its own major one, and PTX on everything later.
std::string_view code_for_card(const FatbinHeader* fatbin) {
    std::string_view ptx;
    const char* start = reinterpret_cast<const char*>(fatbin) + fatbin->header_bytes;
    for (const char* at = start; at < start + fatbin->body_bytes;) {
        EntryHeader entry;
        memcpy(&entry, at, sizeof entry);
        const std::string_view code(at + entry.header_bytes, entry.code_bytes);
        at = code.end();
        if (entry.capability > settings.capability) continue;
        if (entry.kind == EntryHeader::PTX) ptx = code;
        else if (entry.capability / 10 == settings.capability / 10) return code;
    }
    return ptx;
}

// What a block may ask for, by the programming guide's table.
unsigned shared_limit() {
    const unsigned capability = settings.capability;
    return (capability == 90 || capability == 100 ? 227 : capability == 80 ? 163 : 99) << 10;
}

void check_module(const Module* module) { require(!module->is_unloaded, "an unloaded module"); }

const EmulatedKernel* find(const Module* module, const std::string& name, const char* suffix) {
    check_module(module);
    for (const EmulatedKernel& kernel : emulated_kernels()) {
        const bool is_named = name == kernel.name + std::string(suffix);
        if (is_named && module->code.find(name) != std::string::npos) return &kernel;
    }
    return nullptr;
}

// A word of the arguments counts as a pointer if it lies in the card's addresses.
std::vector<Extent> pointers_in(const std::vector<Address>& args) {
    std::vector<Extent> pointers;
    for (const Address word : args) {
        if (is_device_address(word)) pointers.push_back({word, 1});
    }
    return pointers;
}

// Makes the first values about 8 in either float type: wrong, but finite.
void spoil(Address result) {
    const uint16_t eights[4] = {0x4100, 0x4100, 0x4100, 0x4100};
    memcpy(reinterpret_cast<void*>(result), eights, sizeof eights);
}

}  // namespace

const char* standInKernelName(size_t index) {
    return index < emulated_kernels().size() ? emulated_kernels()[index].name : nullptr;
}

Status cuModuleLoadData(Module** module, const void* image) {
    ENTER(CONTEXT);
    const auto is_wrong = [](const EmulatedKernel& kernel) {
        return settings.wrong_kernel == kernel.name;
    };
    const auto& all = emulated_kernels();
    require(settings.wrong_kernel.empty() || std::any_of(all.begin(), all.end(), is_wrong),
            "wrong_kernel in cards.conf names no kernel");
    require(reinterpret_cast<Address>(image) % 8 == 0, "a misaligned fatbin");
    const auto* fatbin = static_cast<const FatbinHeader*>(image);
    if (fatbin->magic != 0xba55ed50) return INVALID_IMAGE;
    const std::string_view code = code_for_card(fatbin);
    if (code.empty()) return NO_BINARY_FOR_GPU;
    *module = new Module{std::string(code)};
    return SUCCESS;
}

EXPORT Status cuModuleUnload(Module* module) {
    ENTER(CONTEXT);
    check_module(module);
    *module = {{}, true};
    return SUCCESS;
}

Status cuModuleGetFunction(Function** function, Module* module, const char* name) {
    ENTER(CONTEXT);
    const EmulatedKernel* kernel = find(module, name, "");
    if (!kernel) return NOT_FOUND;
    *function = new Function{module, kernel};
    return SUCCESS;
}

EXPORT Status cuModuleGetGlobal_v2(Address* address, size_t* bytes, Module* module,
                                   const char* name) {
    ENTER(CONTEXT);
    const EmulatedKernel* kernel = find(module, name, "_launch");
    if (!kernel) return NOT_FOUND;
    const unsigned launch[] = {kernel->threads, kernel->shared_bytes, kernel->arg_bytes};
    *bytes = sizeof launch;
    *address = allocate_global(launch, sizeof launch);
    return SUCCESS;
}

Status cuFuncSetAttribute(Function* function, int attribute, int value) {
    ENTER(CONTEXT);
    check_module(function->module);
    require(attribute == MAX_DYNAMIC_SHARED_SIZE_BYTES, "an unknown attribute");
    require(unsigned(value) <= shared_limit(), "more shared memory than the card has for a block");
    function->max_shared_bytes = value;
    return SUCCESS;
}

Status cuLaunchKernel(Function* function, unsigned x, unsigned y, unsigned z, unsigned threads,
                      unsigned block_y, unsigned block_z, unsigned shared_bytes, Stream* stream,
                      void** parameters, void** extra) {
    ENTER(CONTEXT);
    check_module(function->module);
    const EmulatedKernel& kernel = *function->kernel;
    require(x && y && z, "an empty grid");
    require(!(x >> 31 || y >> 16 || z >> 16), "a grid that is too large");
    require(threads == kernel.threads && block_y == 1 && block_z == 1, "a block of the wrong size");
    require(shared_bytes <= function->max_shared_bytes, "more shared memory than was asked for");
    require(shared_bytes >= kernel.shared_bytes, "less shared memory than the kernel uses");
    require(parameters && !extra, "arguments that are not in `kernelParams`");

    std::vector<Address> args(kernel.arg_bytes / sizeof(Address));
    memcpy(args.data(), parameters[0], kernel.arg_bytes);
    const std::vector<Extent> pointers = pointers_in(args);
    const bool is_late = count_launch(kernel.name) >= settings.wrong_after;
    const bool is_wrong = is_late && settings.wrong_kernel == kernel.name;
    enqueue(stream, pointers, [=, &kernel] {
        const char* error = emulate(kernel, {x, y, z}, args.data());
        require(!error, error);
        // A kernel's last pointer is its result.
        if (is_wrong) spoil(pointers.back().start);
    });
    return SUCCESS;
}
