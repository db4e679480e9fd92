// Flash attention in which every query sees every key, as in a picture's encoder. Each lane holds a query, so the
// softmax never adds across lanes, and heads and keys need not fill vectors.
#pragma once

constexpr int query_vectors = lanes == 16 ? 4 : 3; // as many as the registers allow
constexpr int run_queries = query_vectors * lanes;
constexpr int run_keys = 48;    // that are widened at once
constexpr int lines_abreast = 4; // keys or columns whose sums stay in registers

// Line has one number for each query of a run.
struct Line {
    Floats at[query_vectors];
};

// Adds to each of some lines a weighted sum of others. The weight of in[j] in out[i] is weights[i * across + j * along].
INLINE void add_weighted(Line *out, int64_t out_count, const Line *in, int64_t in_count, const float *weights, int64_t across, int64_t along) {
    for (int64_t first = 0; first < out_count; first += lines_abreast) {
        Floats sums[lines_abreast][query_vectors];
        UNROLL for (int i = 0; i < lines_abreast; i++) {
            UNROLL for (int v = 0; v < query_vectors; v++) { sums[i][v] = out[first + i].at[v]; }
        }
        for (int64_t j = 0; j < in_count; j++) {
            UNROLL for (int i = 0; i < lines_abreast; i++) {
                const Floats weight = splat(weights[(first + i) * across + j * along]);
                UNROLL for (int v = 0; v < query_vectors; v++) { sums[i][v] = fused(weight, in[j].at[v], sums[i][v]); }
            }
        }
        UNROLL for (int i = 0; i < lines_abreast; i++) {
            UNROLL for (int v = 0; v < query_vectors; v++) { out[first + i].at[v] = sums[i][v]; }
        }
    }
}

// Widens a run of one head's keys or values, and asks for the next. Rows beyond the last repeat it.
void widen_run(const ggml_tensor *tensor, int64_t first_key, int64_t head, float *out) {
    const int64_t width = tensor->ne[0];
    for (int key = 0; key < run_keys; key++, out += width) {
        const char *row = element<char>(tensor, least(first_key + key, tensor->ne[1] - 1), head);
        for (int64_t i = 0; i < width; i += lanes) {
            const int64_t column = least(i, width - lanes); // the last vector may overlap the one before
            __builtin_prefetch(row + run_keys * tensor->nb[1] + 2 * column, 0, 2);
            const Floats wide = widen_halves(row + 2 * column);
            memcpy(out + column, &wide, sizeof wide);
        }
    }
}

// Softmax is that of a run of queries, over the keys so far.
struct Softmax {
    Line peaks, totals;

    // Turns scores into weights, and rescales the sums to the new peaks.
    INLINE void weigh(Line *scores, int64_t keys, Line *sums, int64_t width) {
        UNROLL for (int v = 0; v < query_vectors; v++) {
            Floats peak = peaks.at[v];
            for (int64_t key = 0; key < keys; key++) {
                peak = larger(peak, scores[key].at[v]);
            }
            const Floats factor = exponential(peaks.at[v] - peak);
            Floats total = totals.at[v] * factor;
            for (int64_t key = 0; key < keys; key++) {
                scores[key].at[v] = exponential(scores[key].at[v] - peak);
                total += scores[key].at[v];
            }
            for (int64_t i = 0; i < width; i++) {
                sums[i].at[v] *= factor;
            }
            peaks.at[v] = peak;
            totals.at[v] = total;
        }
    }
};

void attend_run(const ggml_tensor *node, int64_t head, int64_t first_query) {
    const ggml_tensor *q = node->src[0], *k = node->src[1], *v = node->src[2];
    const int64_t key_width = k->ne[0], width = v->ne[0];
    const int64_t live = least(run_queries, q->ne[1] - first_query);
    const int64_t key_head = head / (q->ne[2] / k->ne[2]);
    const float scale = read<float>(node->op_params + moved_params);
    const size_t line_bytes = (key_width + width + run_keys) * sizeof(Line);
    Line *queries = static_cast<Line *>(scratch(line_bytes + run_keys * (key_width + width) * sizeof(float)));
    Line *sums = queries + key_width;
    Line *scores = sums + width;
    float *rows = reinterpret_cast<float *>(scores + run_keys);

    memset(queries, 0, line_bytes);
    for (int64_t query = 0; query < live; query++) {
        const float *source = element<float>(q, first_query + query, head);
        for (int64_t i = 0; i < key_width; i++) {
            queries[i].at[query / lanes][query % lanes] = source[i] * scale;
        }
    }
    Softmax softmax = {};
    UNROLL for (Floats &peak : softmax.peaks.at) { peak = splat(-1e30f); }
    for (int64_t first_key = 0; first_key < k->ne[1]; first_key += run_keys) {
        const int64_t keys = least(run_keys, k->ne[1] - first_key);
        memset(scores, 0, run_keys * sizeof(Line));
        widen_run(k, first_key, key_head, rows);
        add_weighted(scores, keys, queries, key_width, rows, key_width, 1);
        softmax.weigh(scores, keys, sums, width);
        widen_run(v, first_key, key_head, rows);
        add_weighted(sums, width, scores, keys, rows, 1, width);
    }
    for (int64_t query = 0; query < live; query++) {
        float *result = element<float>(node, head, first_query + query);
        const float inverse = 1 / softmax.totals.at[query / lanes][query % lanes];
        for (int64_t i = 0; i < width; i++) {
            result[i] = sums[i].at[query / lanes][query % lanes] * inverse;
        }
    }
}

void unmasked_attention(ggml_tensor *node, int thread, int threads, void *) {
    const int64_t runs = (node->src[0]->ne[1] + run_queries - 1) / run_queries;
    const int64_t tasks = runs * node->src[0]->ne[2];
    for (int64_t task = thread; task < tasks; task = next_task(node, threads, tasks)) {
        attend_run(node, task / runs, task % runs * run_queries);
    }
}

bool is_widenable(const ggml_tensor *tensor) {
    return tensor->type == GGML_TYPE_F16 && tensor->ne[0] >= lanes && tensor->ne[0] % lines_abreast == 0 && tensor->ne[3] == 1;
}

Kernel any_attention_kernel(const ggml_tensor *node) {
    if (node->src[3]) {
        return attention_kernel(node);
    }
    const bool has_sinks_or_cap = node->src[4] || read<float>(node->op_params + 2) != 0;
    return is_plain_attention(node) && !has_sinks_or_cap && is_widenable(node->src[1]) && is_widenable(node->src[2]) ? unmasked_attention : nullptr;
}
