// What the kernels share. Each runs on all of the engine's threads at once, with no barrier between them, so a
// thread prepares its own inputs.
#pragma once

#include <immintrin.h>
#include <math.h>
#include <string.h>

#include "tensor.h"

using Kernel = void (*)(ggml_tensor *node, int thread, int threads, void *);

// The kernels of one instruction set, which the CPU must have. Each function returns the kernel for a node, or
// null if the engine has to compute it.
struct Kernels {
    Kernel (*product)(const ggml_tensor *node);
    Kernel (*attention)(const ggml_tensor *node);
};
extern const Kernels avx2_kernels, avx512_kernels;
// For a product of any kind, with AVX2. Only a build for an installed engine has it.
Kernel stand_in_kernel(const ggml_tensor *node);

// A custom operation's parameters overwrite the node's own, which move up by this many places.
constexpr int moved_params = 8;
// The place between the two that counts a node's finished tasks. It is zero whenever the node starts.
constexpr int finished_param = moved_params - 1;

// Returns the calling thread's buffer, aligned to 64 bytes and valid until its next call.
void *scratch(size_t size);

// Code between these may use the named instructions whatever the build's flags are. It must not instantiate
// library templates, since the linker could pick those copies for everyone.
#define PRAGMA(text) _Pragma(#text)
#if defined(__clang__)
#define BEGIN_TARGET(names) PRAGMA(clang attribute push(__attribute__((target(names))), apply_to = function))
#define END_TARGET PRAGMA(clang attribute pop)
#else
#define BEGIN_TARGET(names) PRAGMA(GCC push_options) PRAGMA(GCC target(names))
#define END_TARGET PRAGMA(GCC pop_options)
#endif

#define INLINE inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 16")

static INLINE int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }

// Thread n starts with task n, and must call this after each task to get its next. So a slow core, or one that was
// interrupted, does fewer. A result of count or more means that none is left.
static INLINE int64_t next_task(ggml_tensor *node, int threads, int64_t count) {
    const int32_t finished = __atomic_add_fetch(node->op_params + finished_param, 1, __ATOMIC_RELAXED);
    if (finished == count) {
        __atomic_store_n(node->op_params + finished_param, 0, __ATOMIC_RELAXED);
    }
    return threads + finished - 1;
}

template <typename T> static INLINE T *element(const ggml_tensor *tensor, int64_t i1, int64_t i2 = 0) {
    return reinterpret_cast<T *>(static_cast<char *>(tensor->data) + i1 * tensor->nb[1] + i2 * tensor->nb[2]);
}

template <typename T> static INLINE T read(const void *from) {
    T value;
    memcpy(&value, from, sizeof value);
    return value;
}
