//go:build !system_engine

#include "takeover.h"

#include <vector>

#include "kernels.h"

namespace {

// The parameters of GGML_OP_CUSTOM.
struct Custom {
    Kernel kernel;
    int threads;
    void *user_data;
};
constexpr int all_threads = -1;
static_assert(sizeof(Custom) <= finished_param * sizeof(int32_t));

// Returning false tells the engine that nothing needs to be shown after the node has run. A node that was
// taken over stays so while the engine reuses the graph.
template <const Kernels &kernels> bool take_over(ggml_tensor *node, bool, void *declined_attention) {
    Kernel kernel = nullptr;
    if (node->op == GGML_OP_MUL_MAT) {
        kernel = kernels.product(node);
    } else if (node->op == GGML_OP_FLASH_ATTN_EXT && !(kernel = kernels.attention(node))) {
        *static_cast<int *>(declined_attention) = 1;
    }
    if (kernel) {
        Custom custom = {kernel, all_threads, nullptr};
        memcpy(node->op_params + moved_params, node->op_params, moved_params * sizeof(int32_t));
        memcpy(node->op_params, &custom, sizeof custom);
        node->op_params[finished_param] = 0;
        node->op = GGML_OP_CUSTOM;
    }
    return false;
}

} // namespace

void *scratch(size_t size) {
    struct alignas(64) Line {
        char bytes[64];
    };
    thread_local std::vector<Line> buffer;
    if (buffer.size() * sizeof(Line) < size) {
        buffer.resize(size / sizeof(Line) + 1);
    }
    return buffer.data();
}

void *kernels_avx2_callback(void) { return reinterpret_cast<void *>(take_over<avx2_kernels>); }
void *kernels_avx512_callback(void) { return reinterpret_cast<void *>(take_over<avx512_kernels>); }
