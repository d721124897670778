// Cards, their one context, and the loss of a card.

#include <sys/stat.h>
#include <unistd.h>

#include <cstring>

#include "driver.h"

struct Context {
    int device = 0, retained = 0;
};

namespace {

std::mutex driver_lock;
bool is_initialised;
std::vector<std::string> visible;
Context primary;
thread_local Context* current;
size_t launches;
thread_local std::map<std::string, size_t> own_launches;

// Each item is an index or the start of a UUID. The first that names no card ends the list.
std::vector<std::string> visible_cards() {
    const char* wanted = getenv("CUDA_VISIBLE_DEVICES");
    if (!wanted) return settings.cards;
    std::vector<std::string> cards;
    for (const char* start = wanted; *start;) {
        const std::string item(start, strcspn(start, ","));
        std::vector<std::string> matches;
        for (size_t index = 0; index < settings.cards.size(); index++) {
            const std::string& uuid = settings.cards[index];
            const bool by_uuid = item.size() > 4 && uuid.rfind(item, 0) == 0;
            if (by_uuid || item == std::to_string(index)) matches.push_back(uuid);
        }
        if (matches.size() != 1) break;
        cards.push_back(matches[0]);
        start += item.size() + (start[item.size()] == ',');
    }
    return cards;
}

void check_device(int device) { require(size_t(device) < visible.size(), "no such device"); }

}  // namespace

Call::Call(Needs needs) : lock(driver_lock) {
    require(needs < INIT || is_initialised, "a call before cuInit");
    require(needs < CONTEXT || current, "a call on a thread that has no current context");
    require(needs < CONTEXT || current->retained, "a call in a context that has been released");
}

bool Call::is_lost() const { return launches >= settings.lose_after; }

size_t count_launch(const std::string& name) {
    own_launches[name]++;
    return launches++;
}

size_t standInLaunches(const char* name) { return own_launches[name]; }

Status cuInit(unsigned flags) {
    ENTER(NOTHING);
    require(flags == 0, "cuInit with flags");
    const char* node = settings.node.c_str();
    if (*node && access(node, F_OK) != 0 && mknod(node, S_IFREG | 0600, 0) != 0) return UNKNOWN;
    visible = visible_cards();
    is_initialised = !visible.empty();
    return is_initialised ? SUCCESS : NO_DEVICE;
}

EXPORT Status cuDriverGetVersion(int* version) {
    *version = 13000;
    return SUCCESS;
}

EXPORT Status cuGetErrorString(Status status, const char** text) {
    *text = status == UNKNOWN     ? "the stand-in's card is lost"
            : status == NO_DEVICE ? "the stand-in has no visible card"
                                  : "an error of the stand-in";
    return SUCCESS;
}

EXPORT Status cuDeviceGet(int* device, int ordinal) {
    ENTER(INIT);
    *device = ordinal;
    return size_t(ordinal) < visible.size() ? SUCCESS : INVALID_DEVICE;
}

EXPORT Status cuDeviceGetName(char* name, int length, int device) {
    ENTER(INIT);
    check_device(device);
    snprintf(name, length, "CUDA stand-in (no GPU)");
    return SUCCESS;
}

EXPORT Status cuDeviceGetUuid_v2(unsigned char* uuid, int device) {
    ENTER(INIT);
    check_device(device);
    const char* digits = visible[device].c_str() + strlen("GPU");
    for (int byte = 0; byte < 16; byte++, digits += 2) {
        digits += *digits == '-';
        require(sscanf(digits, "%2hhx", &uuid[byte]) == 1, "cards.conf has a bad UUID");
    }
    return SUCCESS;
}

EXPORT Status cuDeviceGetAttribute(int* value, int attribute, int device) {
    constexpr int CAPABILITY_MAJOR = 75, CAPABILITY_MINOR = 76;
    ENTER(INIT);
    check_device(device);
    require(attribute == CAPABILITY_MAJOR || attribute == CAPABILITY_MINOR, "an unknown attribute");
    *value = attribute == CAPABILITY_MAJOR ? settings.capability / 10 : settings.capability % 10;
    return SUCCESS;
}

EXPORT Status cuDeviceTotalMem_v2(size_t* bytes, int device) {
    ENTER(INIT);
    check_device(device);
    *bytes = settings.memory_bytes;
    return SUCCESS;
}

Status cuDevicePrimaryCtxRetain(Context** context, int device) {
    ENTER(INIT);
    check_device(device);
    require(!primary.retained || primary.device == device, "one process uses two cards");
    if (settings.taken_bytes + CONTEXT_BYTES > settings.memory_bytes) return OUT_OF_MEMORY;
    primary = {device, primary.retained + 1};
    *context = &primary;
    return SUCCESS;
}

Status cuDevicePrimaryCtxRelease_v2(int device) {
    ENTER(INIT);
    require(primary.retained-- > 0 && primary.device == device, "a context is released too often");
    return SUCCESS;
}

// As with a real driver, this works on a lost card too.
Status cuCtxSetCurrent(Context* context) {
    const Call call(Call::INIT);
    require(!context || (context == &primary && primary.retained), "no such context");
    current = context;
    return SUCCESS;
}

Status cuCtxGetCurrent(Context** context) {
    const Call call(Call::INIT);
    *context = current;
    return SUCCESS;
}
