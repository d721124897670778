// The stand-in for libnvrtc. Like the real one, it opens its builtins late.

#include <dlfcn.h>

#include "../api.h"

// Only its address is used, to find this file.
EXPORT void nvrtcVersion() { require(false, "NVRTC is called directly"); }

EXPORT bool standInCompile() { return dlopen("libnvrtc-builtins.so.13.0", RTLD_NOW); }
