/* Preloaded into a program, it moves the monotonic clock forward by one millisecond for each byte of
   the file FAST_FORWARD_FILE. A length can be changed and read atomically, which content cannot. */
#define _GNU_SOURCE
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *time) {
    int failed = syscall(SYS_clock_gettime, clock, time);
    struct stat file;
    if (!failed && clock == CLOCK_MONOTONIC && stat(getenv("FAST_FORWARD_FILE"), &file) == 0) {
        long long nanoseconds = time->tv_nsec + file.st_size * 1000000LL;
        time->tv_sec += nanoseconds / 1000000000;
        time->tv_nsec = nanoseconds % 1000000000;
    }
    return failed;
}
