// Deals a product's work to the threads. The arithmetic is in rows.h and tiled.h.

#include <vector>

#include "kernels.h"

namespace {

// Rows are dealt in runs that are whole bands of tiled.h, and whole cache lines of the result.
constexpr int64_t run_rows = 32;

// Returns the first row after so many of some equal parts.
int64_t row_at(int64_t part, int64_t parts, int64_t height) { return least(height, divide_up(height, run_rows) * part / parts * run_rows); }

// Returns one of so many nearly equal parts of a span.
Span part_of(Span whole, int64_t part, int64_t parts) {
    const int64_t count = whole.end - whole.begin;
    return {whole.begin + count * part / parts, whole.begin + count * (part + 1) / parts};
}

Matrix matrix_at(const ggml_tensor *weights, int64_t index) {
    const uint8_t *rows = element<uint8_t>(weights, 0, index % weights->ne[2]) + index / weights->ne[2] * weights->nb[3];
    return {rows, weights->nb[1], weights->ne[1], weights->ne[0]};
}

// Returns the method for so many tokens, or else the other.
const Method *method_for(const Kernels &kernels, const ggml_tensor *weights, int64_t tokens) {
    const Method *by_rows = kernels.by_rows(weights->type, weights->ne[0]);
    const Method *by_tiles = kernels.by_tiles(weights->type, weights->ne[0]);
    return by_tiles && (tokens >= least_tiled_tokens || !by_rows) ? by_tiles : by_rows;
}

// The rows are cut into rounds of one slice for each thread. The rounds get shorter: long slices keep the weights
// streaming, and short ones let the threads end together.
constexpr int rounds = 3;

int64_t slice_start(int64_t slice, int64_t height, int threads) {
    constexpr int64_t eighths[rounds + 2] = {0, 5, 7, 8, 8};
    const int64_t *round = eighths + slice / threads;
    return row_at(round[0] * threads + (round[1] - round[0]) * (slice % threads), 8 * threads, height);
}

// A product with one matrix. Tiles are prepared once, each thread doing a piece of every batch of them. The few tokens
// of other methods are prepared by every thread, which is sooner than waiting for each other.
template <const Kernels &kernels> void dense(ggml_tensor *node, int thread, int threads, void *team) {
    const Matrix weights = matrix_at(node->src[0], 0);
    const int64_t tokens = node->ne[1];
    const Method &method = *method_for(kernels, node->src[0], tokens);
    const bool shares = method.tile_tokens > 0;
    const int pieces = shares ? threads : 1;
    const int64_t tile = shares ? method.tile_tokens : 1, tiles = divide_up(tokens, tile);
    const int64_t batches = divide_up(tiles, method.most_tokens / tile);
    const size_t piece_bytes = divide_up(method.bytes(divide_up(tiles, batches * pieces) * tile, weights.width), 64) * 64;

    auto *own = static_cast<Panel *>(scratch(batches * (sizeof(Panel) + piece_bytes)));
    for (int64_t batch = 0; batch < batches; batch++) {
        const Span span = part_of({0, tiles}, batch * pieces + thread % pieces, batches * pieces);
        Panel &panel = own[batch];
        panel.count = least(span.end * tile, tokens) - span.begin * tile;
        panel.prepared = reinterpret_cast<char *>(own + batches) + batch * piece_bytes;
        for (int64_t t = 0; t < panel.count; t++) {
            panel.inputs[t] = element<float>(node->src[1], span.begin * tile + t);
            panel.results[t] = element<float>(node, span.begin * tile + t);
        }
        method.prepare(panel, weights.width);
    }
    void *const alone = own;
    void *const *all = shares ? meet(team, thread, threads, own) : &alone;

    const int64_t slices = rounds * threads, tasks = batches * slices;
    for (int64_t task = thread; task < tasks; task = next_task(node, threads, tasks)) {
        const Panel *panels[sizeof kernels_team::shown / sizeof(void *)];
        for (int i = 0; i < pieces; i++) {
            panels[i] = static_cast<const Panel *>(all[i]) + task / slices;
        }
        const Span rows = {slice_start(task % slices, weights.height, threads), slice_start(task % slices + 1, weights.height, threads)};
        method.multiply(weights, rows, panels, pieces);
    }
}

// Pairing tells, for each row of a node's result, its matrix and its row of the input.
struct Pairing {
    const ggml_tensor *node, *weights, *input, *choices;

    explicit Pairing(const ggml_tensor *node) : node(node), weights(node->src[0]), input(node->src[1]), choices(node->src[2]) {}

    int64_t rows() const { return node->ne[1] * node->ne[2] * node->ne[3]; }
    int64_t matrices() const { return weights->ne[2] * weights->ne[3]; }

    // It is negative for an expert's place that is left empty.
    int64_t matrix_of(int64_t row) const {
        const int64_t plane = row / node->ne[1];
        if (choices) {
            return read<int32_t>(element<char>(choices, plane) + row % node->ne[1] * choices->nb[0]);
        }
        const int64_t i2 = plane % node->ne[2] / (node->ne[2] / weights->ne[2]), i3 = plane / node->ne[2] / (node->ne[3] / weights->ne[3]);
        return i3 * weights->ne[2] + i2;
    }

    // All the experts of a token may share one row of the input.
    float *in(const ggml_tensor *tensor, int64_t row) const {
        const int64_t plane = row / node->ne[1];
        char *start = element<char>(tensor, row % node->ne[1] % tensor->ne[1], plane % node->ne[2]);
        return reinterpret_cast<float *>(start + plane / node->ne[2] * tensor->nb[3]);
    }
};

// Sorts the rows by matrix. Those of matrix m are then order[starts[m]] up to order[starts[m + 1]], and those with
// none come before them. Returns how many matrices have rows, and lists them in used.
int64_t sort_rows(const Pairing &pairing, int32_t *order, int32_t *starts, int32_t *used) {
    const int64_t matrices = pairing.matrices();
    memset(starts - 1, 0, (matrices + 2) * sizeof(int32_t));
    for (int64_t row = 0; row < pairing.rows(); row++) {
        starts[pairing.matrix_of(row)]++;
    }
    int64_t count = 0;
    for (int64_t m = 0; m <= matrices; m++) {
        if (starts[m] > 0) {
            used[count++] = m;
        }
        starts[m] += starts[m - 1];
    }
    for (int64_t row = pairing.rows() - 1; row >= 0; row--) {
        order[--starts[pairing.matrix_of(row)]] = row;
    }
    return count;
}

// A product with several matrices: a mixture's experts, or the planes of a batch. The rows that meet one are gathered.
template <const Kernels &kernels> void gathered(ggml_tensor *node, int thread, int threads, void *) {
    const Pairing pairing(node);
    const int64_t height = node->ne[0];
    thread_local std::vector<int32_t> indices;
    indices.resize(pairing.rows() + 2 * pairing.matrices() + 2);
    int32_t *order = indices.data(), *used = order + pairing.rows(), *starts = used + pairing.matrices() + 1;
    const int64_t count = sort_rows(pairing, order, starts, used);
    for (int64_t i = thread; i < starts[0]; i += threads) {
        memset(pairing.in(node, order[i]), 0, height * sizeof(float));
    }

    // Few matrices are cut into slices, so that all threads have work.
    const int64_t slices = count > 0 ? divide_up(2 * threads, count) : 0, tasks = count * slices;
    for (int64_t task = thread; task < tasks; task = next_task(node, threads, tasks)) {
        const int64_t m = used[task / slices];
        const Matrix weights = matrix_at(pairing.weights, m);
        const Span rows = {row_at(task % slices, slices, height), row_at(task % slices + 1, slices, height)};
        const Span tokens = {starts[m], starts[m + 1]};
        const Method &method = *method_for(kernels, pairing.weights, tokens.end - tokens.begin);
        const int64_t panels = divide_up(tokens.end - tokens.begin, method.most_tokens);
        for (int64_t i = 0; i < panels && rows.begin < rows.end; i++) {
            const Span span = part_of(tokens, i, panels);
            Panel panel;
            panel.count = span.end - span.begin;
            for (int64_t t = 0; t < panel.count; t++) {
                panel.inputs[t] = pairing.in(pairing.input, order[span.begin + t]);
                panel.results[t] = pairing.in(node, order[span.begin + t]);
            }
            panel.prepared = scratch(method.bytes(panel.count, weights.width));
            method.prepare(panel, weights.width);
            const Panel *const only = &panel;
            method.multiply(weights, rows, &only, 1);
        }
    }
}

// Weights with extra data have been rearranged by the engine, for its own kernels. Transposed ones are a view.
bool has_plain_sources(const ggml_tensor *node) {
    const ggml_tensor *weights = node->src[0], *input = node->src[1];
    const bool rearranged = weights->extra || (weights->view_src && weights->view_src->extra);
    return !rearranged && weights->nb[0] == ggml_type_size(ggml_type(weights->type)) && input->type == GGML_TYPE_F32 &&
           input->nb[0] == sizeof(float);
}

} // namespace

template <const Kernels &kernels> Kernel product_kernel(const ggml_tensor *node, bool standing_in) {
    const Pairing pairing(node);
    if (!has_plain_sources(node) || pairing.rows() == 0) {
        return nullptr;
    }
    const ggml_tensor *weights = pairing.weights;
    const int64_t tokens = divide_up(pairing.rows(), pairing.matrices());
    const Method *method = (tokens >= least_tiled_tokens ? kernels.by_tiles : kernels.by_rows)(weights->type, weights->ne[0]);
    // Planes that are not experts are attention without flash, whose matrices are too small for tiles to pay.
    const bool is_attention = !pairing.choices && pairing.matrices() > 1;
    if (!method || ((tokens < method->least_tokens || is_attention) && !standing_in)) {
        return nullptr;
    }
    return pairing.choices || node->ne[2] * node->ne[3] > 1 ? gathered<kernels> : dense<kernels>;
}

template Kernel product_kernel<avx2_kernels>(const ggml_tensor *, bool);
template Kernel product_kernel<avxvnni_kernels>(const ggml_tensor *, bool);
template Kernel product_kernel<avx512_kernels>(const ggml_tensor *, bool);
