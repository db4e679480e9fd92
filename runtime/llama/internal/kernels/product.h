// The product of quantized weights and a batch of activations. A block of weights is unpacked once for up to
// eight tokens, so a short batch costs little more than one token. Each result is summed in the same order
// whatever the batch holds.
#pragma once

constexpr int group = 8;        // tokens whose sums stay in registers
constexpr int panel = 64;       // tokens that are quantized at once, and stay in the L2 cache
constexpr int band = 32;        // rows that stay in the cache while a panel passes
constexpr int look_ahead = 2048; // bytes of weights that are asked for before their turn

struct Matrix {
    const uint8_t *rows;
    size_t stride;
    int64_t blocks; // in a row
};

// Panel is the rows of the input and of the result for some tokens.
struct Panel {
    int64_t count;
    const float *inputs[panel];
    float *results[panel];
};

// Multiplies some rows by one group. Its activations are ordered by block, and then by token.
template <typename Format, int tokens>
void multiply(const Matrix weights, int64_t first_row, int64_t end_row, float *const *results,
              const typename Format::Activations *activations) {
    for (int64_t row = first_row; row < end_row; row++) {
        const uint8_t *block = weights.rows + row * weights.stride;
        Floats sums[tokens] = {};
        for (auto *x = activations, *end = x + weights.blocks * tokens; x < end; x += tokens, block += Format::size) {
            UNROLL for (int line = 0; line < Format::size; line += 64) { __builtin_prefetch(block + look_ahead + line); }
            Format unpacked;
            unpacked.unpack(block);
            UNROLL for (int t = 0; t < tokens; t++) { sums[t] = unpacked.multiply_add(x[t], sums[t]); }
        }
        UNROLL for (int t = 0; t < tokens; t++) { results[t][row] = sum_of(sums[t]); }
    }
}

// Quantizes a panel, group after group.
template <typename Format> void quantize_panel(const Panel &tokens, int64_t blocks, typename Format::Activations *activations) {
    for (int64_t t = 0; t < tokens.count; t++) {
        const int64_t first = t / group * group, size = least(group, tokens.count - first);
        for (int64_t b = 0; b < blocks; b++) {
            activations[first * blocks + b * size + t % group].set(tokens.inputs[t] + b * Format::length);
        }
    }
}

template <typename Format>
void multiply_panel(const Matrix weights, int64_t first_row, int64_t end_row, const Panel &tokens,
                    const typename Format::Activations *activations) {
    static constexpr decltype(&multiply<Format, 1>) by_tokens[group] = {
        multiply<Format, 1>, multiply<Format, 2>, multiply<Format, 3>, multiply<Format, 4>,
        multiply<Format, 5>, multiply<Format, 6>, multiply<Format, 7>, multiply<Format, 8>,
    };
    for (int64_t row = first_row; row < end_row; row += band) {
        for (int64_t t = 0; t < tokens.count; t += group) {
            const auto multiply_group = by_tokens[least(group, tokens.count - t) - 1];
            multiply_group(weights, row, least(row + band, end_row), tokens.results + t, activations + t * weights.blocks);
        }
    }
}

// The rows are cut into rounds of one slice for each thread. The rounds get shorter: long slices keep the weights
// streaming, and short ones let the threads end together.
constexpr int rounds = 3;

// Returns the first row of a slice. Slices are whole cache lines of the output.
INLINE int64_t slice_start(int64_t slice, int64_t rows, int threads) {
    constexpr int64_t eighths[rounds + 2] = {0, 5, 7, 8, 8};
    const int64_t *round = eighths + slice / threads, parts = round[0] * threads + (round[1] - round[0]) * (slice % threads);
    return least(rows, (rows + 15) / 16 * parts / (8 * threads) * 16);
}

template <typename Format> void product(ggml_tensor *node, int thread, int threads, void *) {
    using Activations = typename Format::Activations;
    const int64_t rows = node->ne[0], tokens = node->ne[1];
    const Matrix weights = {element<uint8_t>(node->src[0], 0), node->src[0]->nb[1], node->src[0]->ne[0] / Format::length};
    const int64_t slices = rounds * threads, tasks = (tokens + panel - 1) / panel * slices;
    auto *activations = static_cast<Activations *>(scratch(least(tokens, panel) * weights.blocks * sizeof(Activations)));

    Panel current;
    int64_t quantized = -1; // the first token of the current panel
    for (int64_t task = thread; task < tasks; task = next_task(node, threads, tasks)) {
        const int64_t start = task / slices * panel;
        const int64_t first_row = slice_start(task % slices, rows, threads), end_row = slice_start(task % slices + 1, rows, threads);
        if (quantized != start && first_row < end_row) {
            current.count = least(panel, tokens - start);
            for (int64_t t = 0; t < current.count; t++) {
                current.inputs[t] = element<float>(node->src[1], start + t);
                current.results[t] = element<float>(node, start + t);
            }
            quantize_panel<Format>(current, weights.blocks, activations);
            quantized = start;
        }
        multiply_panel<Format>(weights, first_row, end_row, current, activations);
    }
}

template <typename Format> Kernel if_whole_blocks(const ggml_tensor *weights) {
    return weights->ne[0] % Format::length == 0 ? product<Format> : nullptr;
}

// Weights with extra data have been rearranged by the engine, for its own kernels.
INLINE bool has_plain_sources(const ggml_tensor *node) {
    const ggml_tensor *weights = node->src[0], *input = node->src[1];
    const bool rearranged = weights->extra || (weights->view_src && weights->view_src->extra);
    return !rearranged && input->type == GGML_TYPE_F32 && input->nb[0] == sizeof(float);
}

[[maybe_unused]] Kernel product_kernel(const ggml_tensor *node) {
    const ggml_tensor *weights = node->src[0];
    if (!has_plain_sources(node) || node->ne[2] * node->ne[3] != 1) {
        return nullptr;
    }
    switch (weights->type) {
    case GGML_TYPE_Q4_K:
        return if_whole_blocks<Q4K>(weights);
    case GGML_TYPE_Q5_K:
        return if_whole_blocks<Q5K>(weights);
    case GGML_TYPE_Q6_K:
        return if_whole_blocks<Q6K>(weights);
    case GGML_TYPE_Q8_0:
        return if_whole_blocks<Q8>(weights);
    default:
        return nullptr;
    }
}
