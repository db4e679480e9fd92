// Products with several matrices: a mixture's experts, or the planes of a batch. The rows that meet one matrix are
// gathered, and multiplied as in product.h.
#pragma once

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

    const uint8_t *matrix(int64_t index) const {
        return element<uint8_t>(weights, 0, index % weights->ne[2]) + index / weights->ne[2] * weights->nb[3];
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

template <typename Format> void gathered(ggml_tensor *node, int thread, int threads, void *) {
    using Activations = typename Format::Activations;
    const Pairing pairing(node);
    const int64_t height = node->ne[0], blocks = pairing.weights->ne[0] / Format::length;
    const size_t activation_bytes = least(pairing.rows(), panel) * blocks * sizeof(Activations);
    char *memory = static_cast<char *>(scratch(activation_bytes + (pairing.rows() + 2 * pairing.matrices() + 2) * sizeof(int32_t)));
    auto *activations = reinterpret_cast<Activations *>(memory);
    auto *order = reinterpret_cast<int32_t *>(memory + activation_bytes);
    int32_t *used = order + pairing.rows(), *starts = used + pairing.matrices() + 1;
    const int64_t count = sort_rows(pairing, order, starts, used);
    for (int64_t i = thread; i < starts[0]; i += threads) {
        memset(pairing.in(node, order[i]), 0, height * sizeof(float));
    }

    // Few matrices are cut into slices, so that all threads have work.
    const int64_t slices = count > 0 ? (2 * threads + count - 1) / count : 0, tasks = count * slices;
    for (int64_t task = thread; task < tasks; task = next_task(node, threads, tasks)) {
        const int64_t m = used[task / slices], lines = (height + 15) / 16;
        const int64_t first_row = lines * (task % slices) / slices * 16, end_row = least(height, lines * (task % slices + 1) / slices * 16);
        for (int64_t start = starts[m]; start < starts[m + 1] && first_row < end_row; start += panel) {
            Panel rows;
            rows.count = least(panel, starts[m + 1] - start);
            for (int64_t t = 0; t < rows.count; t++) {
                rows.inputs[t] = pairing.in(pairing.input, order[start + t]);
                rows.results[t] = pairing.in(node, order[start + t]);
            }
            quantize_panel<Format>(rows, blocks, activations);
            multiply_panel<Format>({pairing.matrix(m), pairing.weights->nb[1], blocks}, first_row, end_row, rows, activations);
        }
    }
}
