// What the kernels share. Each runs on all of the engine's threads at once, and is given their team.
#pragma once

#include <immintrin.h>
#include <math.h>
#include <string.h>

#include "takeover.h"
#include "tensor.h"

using Kernel = void (*)(ggml_tensor *node, int thread, int threads, void *team);

// Matrix is weights, in the engine's layout.
struct Matrix {
    const uint8_t *rows;
    size_t stride;
    int64_t height, width;
};

// Panel is the rows of the input and of the result for some tokens.
struct alignas(64) Panel {
    static constexpr int capacity = 264;

    int64_t count;
    void *prepared; // the inputs as a Method wants them, aligned to 64 bytes
    const float *inputs[capacity];
    float *results[capacity];
};

// Span is a range of rows, tokens or blocks.
struct Span {
    int64_t begin, end;
};

// Method multiplies one type of weights by panels. A panel is prepared once, and may then meet any rows.
struct Method {
    int64_t tile_tokens; // that are computed at once, or zero if panels are not worth sharing between threads
    int64_t most_tokens; // in all the panels of one call
    // From so many tokens on it is faster than an engine that was compiled for the CPU.
    int64_t least_tokens;
    size_t (*bytes)(int64_t tokens, int64_t width);
    void (*prepare)(const Panel &panel, int64_t width);
    void (*multiply)(Matrix weights, Span rows, const Panel *const *panels, int count);
};

// The least_tokens of a method that only stands in for an engine without AVX2.
constexpr int64_t never = INT64_MAX;

// With fewer tokens, unpacking rows for tiles costs more than it saves.
constexpr int least_tiled_tokens = 16;

// The kernels of one instruction set, which the CPU must have. Each function returns null for what it cannot compute.
struct Kernels {
    const Method *(*by_rows)(int32_t type, int64_t width);  // for few tokens
    const Method *(*by_tiles)(int32_t type, int64_t width); // for many
    Kernel (*attention)(const ggml_tensor *node);
};
extern const Kernels avx2_kernels, avxvnni_kernels, avx512_kernels;

// Returns the kernel for a product, with experts or without, or null if the engine has to compute it.
template <const Kernels &kernels> Kernel product_kernel(const ggml_tensor *node, bool standing_in);

// A custom operation's parameters overwrite the node's own, which move up by this many places.
constexpr int moved_params = 8;
// The place between the two that counts a node's finished tasks. It is zero whenever the node starts.
constexpr int finished_param = moved_params - 1;

// Returns the calling thread's buffer, aligned to 64 bytes and valid until its next call.
void *scratch(size_t size);

// Shows a thread's memory to its team, and returns everyone's once all have done so. A kernel may meet once.
void *const *meet(void *team, int thread, int threads, void *memory);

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

static INLINE int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }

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
