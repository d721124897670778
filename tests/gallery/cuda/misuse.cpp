// Uses the stand-ins rightly, but for the one breach that its first argument names. The second
// names the fatbin. The tests of the stand-ins expect each breach to end it.

#include <cstring>
#include <string>
#include <thread>
#include <vector>

#include "api.h"

namespace {

std::string breach;
Stream *stream, *second;

Address allocate(size_t bytes) {
    Address address;
    require(cuMemAllocAsync(&address, bytes, stream) == SUCCESS, "misuse: no memory");
    return address;
}

void use_memory() {
    const Address memory = allocate(100);
    if (breach == "no-context") std::thread([] { allocate(1); }).join();
    if (breach != "unordered-streams") cuStreamSynchronize(stream);
    cuMemsetD8Async(memory, 0, breach == "copy-past-end" ? 101 : 100, second);
    if (breach != "early-free") cuStreamSynchronize(second);

    void* pinned;
    cuMemHostAlloc(&pinned, 100, 0);
    memset(pinned, 1, 100);
    if (breach != "early-free") cuMemcpyHtoDAsync_v2(memory, pinned, 100, stream);
    if (breach == "pinned-reused") memset(pinned, 2, 100);
    cuMemFreeAsync(memory, stream);
    if (breach == "use-after-free") cuMemsetD8Async(memory, 0, 1, stream);
    if (breach != "pinned-freed") cuStreamSynchronize(stream);
    cuMemFreeHost(pinned);
}

void use_kernels(const char* fatbin) {
    std::vector<Address> image(8 << 20);
    FILE* file = fopen(fatbin, "rb");
    require(file && fread(image.data(), sizeof(Address), image.size(), file), "misuse: no fatbin");
    Module* module;
    Function *copy, *attention;
    require(cuModuleLoadData(&module, image.data()) == SUCCESS, "misuse: no module");
    cuModuleGetFunction(&copy, module, "copy_rows_bf16_x8");
    cuModuleGetFunction(&attention, module, "attention512_bf16");

    // A row of 16 values from one allocation to another.
    const Address from = allocate(64) + (breach == "misaligned-load" ? 2 : 0);
    const Address to = allocate(breach == "write-past-end" ? 16 : 32);
    const Address values = breach == "read-past-end" ? 1024 : 16;
    Address args[32] = {from, values, 0, breach == "read-past-end" ? allocate(2048) : to};
    args[4] = args[5] = args[6] = values;
    void* parameters[] = {args};
    if (breach == "kernel-after-free") cuMemFreeAsync(from, stream);
    const unsigned grid_y = breach == "tall-grid" ? 1 << 16 : 1;
    cuLaunchKernel(copy, 1, grid_y, 1, 256, 1, 1, 0, stream, parameters, nullptr);
    cuMemFreeAsync(to, stream);

    if (breach == "shared-unasked") {
        cuLaunchKernel(attention, 1, 1, 1, 128, 1, 1, 99 << 10, stream, parameters, nullptr);
    }
    const int shared_kib = breach == "shared-too-large" ? 100 : 99;
    cuFuncSetAttribute(attention, MAX_DYNAMIC_SHARED_SIZE_BYTES, shared_kib << 10);
    cuStreamSynchronize(stream);
}

void use_blas() {
    Handle* handle;
    cublasCreate_v2(&handle);
    cublasSetStream_v2(handle, stream);
    cublasSetWorkspace_v2(handle, allocate(1024) + (breach == "misaligned-workspace" ? 16 : 0), 512);
    if (breach == "workspace-reset") cublasSetStream_v2(handle, stream);
    // 2 by 4 times 4 by 3.
    const float one = 1, zero = 0;
    const Address a = allocate(32), b = allocate(48), c = allocate(24);
    const int lda = breach == "short-leading" ? 2 : breach == "long-leading" ? 5 : 4;
    const BlasStatus status = cublasGemmEx(handle, OP_T, OP_N, 2, 3, 4, &one, a, R_32F, lda, b, R_32F,
                                           4, &zero, c, R_32F, 2, COMPUTE_32F, -1);
    require(status == BLAS_SUCCESS, "misuse: no product");
    cuStreamSynchronize(stream);
}

}  // namespace

int main(int count, char** words) {
    require(count == 3, "usage: misuse BREACH FATBIN");
    breach = words[1];
    Context* context;
    if (breach != "no-init") cuInit(0);
    cuDevicePrimaryCtxRetain(&context, 0);
    cuCtxSetCurrent(context);
    cuStreamCreate(&stream, 1);
    cuStreamCreate(&second, 1);
    if (breach == "destroyed-stream") cuStreamDestroy_v2(second);
    if (breach == "released-context") cuDevicePrimaryCtxRelease_v2(0);
    use_memory();
    use_kernels(words[2]);
    use_blas();
}
