/* Stands in for libnvidia-ml.so.1: one card, described by the environment.
 *
 * FAKE_GPU is "NAME|USED_MIB". Once the file FAKE_GPU_MARK exists, FAKE_GPU_EVENT happens: "lost",
 * "hangs", "capped", or "busy" or "grows" for as long as the file is locked. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

/* The default card of the stand-in for the driver. */
#define UUID "GPU-00000000-0000-0000-0000-000000000001"

enum { SUCCESS = 0, INVALID_ARGUMENT = 2, NOT_FOUND = 6, GPU_IS_LOST = 15, SW_POWER_CAP = 4 };
typedef unsigned long long u64;
typedef struct { unsigned version; u64 total, reserved, free, used; } Memory;
typedef struct { unsigned gpu, memory; } Utilization;

static int happens(const char *event, int only_while_locked) {
    int mark = strcmp(getenv("FAKE_GPU_EVENT"), event) ? -1 : open(getenv("FAKE_GPU_MARK"), O_RDONLY | O_CLOEXEC);
    if (mark < 0) return 0;
    int locked = flock(mark, LOCK_SH | LOCK_NB) != 0;
    close(mark);
    return locked || !only_while_locked;
}

int nvmlInit_v2(void) { return SUCCESS; }
int nvmlShutdown(void) { return SUCCESS; }
int nvmlSystemGetDriverVersion(char *out, unsigned size) { snprintf(out, size, "580.0"); return SUCCESS; }
int nvmlDeviceGetUUID(void *device, char *out, unsigned size) { snprintf(out, size, UUID); return SUCCESS; }

int nvmlDeviceGetHandleByIndex_v2(unsigned index, void **device) {
    *device = device;
    return index == 0 ? SUCCESS : INVALID_ARGUMENT;
}

int nvmlDeviceGetHandleByUUID(const char *uuid, void **device) {
    *device = device;
    return strcmp(uuid, UUID) ? NOT_FOUND : SUCCESS;
}

int nvmlDeviceGetName(void *device, char *out, unsigned size) {
    const char *card = getenv("FAKE_GPU");
    snprintf(out, size, "%.*s", (int)strcspn(card, "|"), card);
    return SUCCESS;
}

int nvmlDeviceGetMemoryInfo_v2(void *device, Memory *memory) {
    u64 used_mib = atoll(strchr(getenv("FAKE_GPU"), '|') + 1) + (happens("grows", 1) ? 50000 : 0);
    memory->total = 96000ull << 20;
    memory->used = used_mib << 20;
    memory->free = memory->total - memory->used;
    return happens("lost", 0) ? GPU_IS_LOST : SUCCESS;
}

int nvmlDeviceGetUtilizationRates(void *device, Utilization *rates) {
    while (happens("hangs", 0)) sleep(1);
    rates->gpu = happens("busy", 1) ? 100 : 0;
    return SUCCESS;
}

int nvmlDeviceGetComputeRunningProcesses_v3(void *device, unsigned *count, void *processes) {
    *count = 0;
    return SUCCESS;
}

int nvmlDeviceGetCurrentClocksThrottleReasons(void *device, u64 *reasons) {
    *reasons = happens("capped", 0) ? SW_POWER_CAP : 0;
    return SUCCESS;
}
