#include "takeover.h"

#include <sched.h>

#include <algorithm>
#include <iterator>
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
static_assert(sizeof(ggml_tensor::op_params) >= 2 * moved_params * sizeof(int32_t));

// A node's buffer is that of the back end which computes it.
bool runs_on_cpu(const ggml_tensor *node) { return node->buffer && ggml_backend_buffer_is_host(node->buffer); }

// Whether a node has no more sources and parameters than our kernels know of. Newer engines add some.
bool is_plain(const ggml_tensor *node, int sources, int parameters) {
    const auto is_unset = [](auto value) { return !value; };
    return std::all_of(node->src + sources, std::end(node->src), is_unset) &&
           std::all_of(node->op_params + parameters, std::end(node->op_params), is_unset);
}

enum Kind { product, attention, experts };

struct Choice {
    Kernel kernel; // null to leave the node to the engine
    Kind kind;
};

// A product's parameters are precisions and hints, which do not change what it means.
template <const Kernels &kernels> Choice choose(const ggml_tensor *node, kernels_report &report) {
    if (node->op == GGML_OP_FLASH_ATTN_EXT && runs_on_cpu(node)) {
        const Kernel kernel = is_plain(node, 5, 5) ? kernels.attention(node) : nullptr;
        report.declined_attention |= !kernel;
        return {kernel, attention};
    }
    const bool has_experts = node->op == GGML_OP_MUL_MAT_ID;
    const bool is_product = (has_experts || node->op == GGML_OP_MUL_MAT) && runs_on_cpu(node) && is_plain(node, 2 + has_experts, 4);
    return {is_product ? product_kernel<kernels>(node, report.standing_in) : nullptr, has_experts ? experts : product};
}

// A node stays taken over while the engine reuses the graph.
void take_over(ggml_tensor *node, Kernel kernel, kernels_team *team) {
    const Custom custom = {kernel, all_threads, team};
    memcpy(node->op_params + moved_params, node->op_params, moved_params * sizeof(int32_t));
    memcpy(node->op_params, &custom, sizeof custom);
    node->op_params[finished_param] = 0;
    node->op = GGML_OP_CUSTOM;
}

// Computes a node that the engine has just run once more, on this thread, and returns the relative difference.
float difference(const ggml_tensor *node, Kernel kernel, kernels_team *team) {
    std::vector<float> ours(node->ne[0] * node->ne[1] * node->ne[2] * node->ne[3]);
    ggml_tensor copy = *node;
    if (copy.op != GGML_OP_CUSTOM) {
        take_over(&copy, kernel, team);
    }
    copy.data = ours.data();
    kernel(&copy, 0, 1, team);

    const float *theirs = static_cast<const float *>(node->data);
    double distance = 0, length = 0;
    for (size_t i = 0; i < ours.size(); i++) {
        distance += pow(double(ours[i]) - theirs[i], 2);
        length += pow(theirs[i], 2);
    }
    if (distance == 0 || !isfinite(length)) { // the latter is the model's fault
        return 0;
    }
    return distance < length ? sqrt(distance / length) : 1;
}

// The engine calls this before a node runs, and if that returns true again afterwards, when false would end the
// graph. While comparing, the first node of a kind is left to the engine, which tests our arithmetic, and the second
// is taken over, which tests that the engine calls us as we expect.
template <const Kernels &kernels> bool callback(ggml_tensor *node, bool before, void *user_data) {
    kernels_report &report = *static_cast<kernels_report *>(user_data);
    static thread_local Choice choice; // kept from before the node to after it
    if (!before) {
        float &worst = report.errors[choice.kind];
        worst = std::max(worst, difference(node, choice.kernel, &report.team));
        return true;
    }
    choice = choose<kernels>(node, report);
    if (!choice.kernel) {
        return false;
    }
    uint8_t &compared = report.compared[choice.kind][node->src[choice.kind == attention]->type % std::size(report.compared[0])];
    const bool compare = report.comparing && compared < 2;
    if (!compare || compared > 0) {
        take_over(node, choice.kernel, &report.team);
    }
    compared += compare;
    return compare;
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

void *const *meet(void *shared, int thread, int threads, void *memory) {
    constexpr int patience = 2000; // spins, after which the missing thread may be waiting for this core
    kernels_team &team = *static_cast<kernels_team *>(shared);
    team.shown[thread] = memory;
    const uint32_t meetings = __atomic_load_n(&team.meetings, __ATOMIC_RELAXED);
    if (__atomic_add_fetch(&team.arrived, 1, __ATOMIC_ACQ_REL) == uint32_t(threads)) {
        __atomic_store_n(&team.arrived, 0, __ATOMIC_RELAXED);
        __atomic_store_n(&team.meetings, meetings + 1, __ATOMIC_RELEASE);
    }
    for (int64_t spins = 0; __atomic_load_n(&team.meetings, __ATOMIC_ACQUIRE) == meetings; spins++) {
        if (spins < patience) {
            _mm_pause();
        } else {
            sched_yield();
        }
    }
    return team.shown;
}

void *kernels_avx2_callback(void) { return reinterpret_cast<void *>(callback<avx2_kernels>); }
void *kernels_avxvnni_callback(void) { return reinterpret_cast<void *>(callback<avxvnni_kernels>); }
void *kernels_avx512_callback(void) { return reinterpret_cast<void *>(callback<avx512_kernels>); }
