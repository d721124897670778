// Reads cards.conf from the library's own folder, as the library is loaded: a sandbox has no
// environment to speak of, and hides the file later.

#include <dlfcn.h>

#include "driver.h"

namespace {

// The self-check's CPU side starts a pool of candle's, whose threads spin while they wait for each
// other. Beside other tests that takes longer than the check, so by default there is one thread.
const char* const CANDLE_THREADS = "CANDLE_NUM_THREADS";

void apply(Settings& settings, const std::string& key, const char* value) {
    const size_t number = strtoull(value, nullptr, 10);
    if (key == "card") settings.cards.push_back(value);
    else if (key == "memory_mib") settings.memory_bytes = number << 20;
    else if (key == "taken_mib") settings.taken_bytes = number << 20;
    else if (key == "capability") settings.capability = number;
    else if (key == "lose_after") settings.lose_after = number;
    else if (key == "wrong_kernel") settings.wrong_kernel = value;
    else if (key == "wrong_after") settings.wrong_after = number;
    else if (key == "node") settings.node = value;
    else if (key == "candle_threads") setenv(CANDLE_THREADS, value, 1);
    else require(false, "cards.conf has an unknown key");
}

Settings read_settings() {
    Settings read;
    setenv(CANDLE_THREADS, "1", 0);
    Dl_info library;
    require(dladdr(reinterpret_cast<void*>(apply), &library), "the library has no file");
    const std::string path = library.dli_fname;
    const std::string folder = path.substr(0, path.rfind('/') + 1);
    if (FILE* file = fopen((folder + "cards.conf").c_str(), "r")) {
        char key[64], value[256];
        while (fscanf(file, "%63s %255s", key, value) == 2) apply(read, key, value);
        fclose(file);
    }
    if (read.cards.empty()) read.cards.push_back("GPU-00000000-0000-0000-0000-000000000001");
    return read;
}

}  // namespace

const Settings settings = read_settings();
