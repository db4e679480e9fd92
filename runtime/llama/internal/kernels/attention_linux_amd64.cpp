//go:build !system_engine

// Flash attention. A block of keys and values is widened to floats once, for all the queries that share its
// head, and a block that the mask hides is never read: a stream does not pay for the rest of the pool.
#include "kernels.h"

BEGIN_AVX512
namespace {

constexpr int block = 32;      // keys
constexpr int quad = 4;        // queries that are computed together
constexpr int max_quads = 32;  // of one task
constexpr uint16_t hidden = 0xfc00; // minus infinity, as a half

INLINE __m512 widen(const void *halves) { return _mm512_cvtph_ps(_mm256_loadu_si256(static_cast<const __m256i *>(halves))); }

// e to the x, for x up to zero, with a relative error of about 3e-7. It is zero far below, and never denormal.
INLINE __m512 exponential(__m512 x) {
    __mmask16 counts = _mm512_cmp_ps_mask(x, _mm512_set1_ps(-60), _CMP_NLE_UQ);
    x = _mm512_maskz_mul_ps(counts, x, _mm512_set1_ps(float(M_LOG2E)));
    __m512 whole = _mm512_roundscale_ps(x, _MM_FROUND_TO_NEAREST_INT);
    __m512 rest = _mm512_mul_ps(_mm512_sub_ps(x, whole), _mm512_set1_ps(float(M_LN2)));
    constexpr float taylor[] = {1.f / 120, 1.f / 24, 1.f / 6, 1.f / 2, 1, 1};
    __m512 sum = _mm512_set1_ps(1.f / 720);
    UNROLL for (float term : taylor) { sum = _mm512_fmadd_ps(sum, rest, _mm512_set1_ps(term)); }
    return _mm512_maskz_scalef_ps(counts, sum, whole);
}

// Returns a vector whose lane i is the sum of the lanes of v[i].
INLINE __m512 sum_each(__m512 (&v)[16]) {
    UNROLL for (int i = 0; i < 8; i++) {
        v[i] = _mm512_add_ps(_mm512_unpacklo_ps(v[2 * i], v[2 * i + 1]), _mm512_unpackhi_ps(v[2 * i], v[2 * i + 1]));
    }
    UNROLL for (int i = 0; i < 4; i++) {
        v[i] = _mm512_add_ps(_mm512_shuffle_ps(v[2 * i], v[2 * i + 1], 0x44), _mm512_shuffle_ps(v[2 * i], v[2 * i + 1], 0xee));
    }
    UNROLL for (int count = 2; count > 0; count--) {
        UNROLL for (int i = 0; i < count; i++) {
            v[i] = _mm512_add_ps(_mm512_shuffle_f32x4(v[2 * i], v[2 * i + 1], 0x88), _mm512_shuffle_f32x4(v[2 * i], v[2 * i + 1], 0xdd));
        }
    }
    return v[0];
}

// Widens one block of a head's keys or values, and asks for the next one.
void widen_block(const ggml_tensor *cache, int64_t first, int64_t head, float *out) {
    const int64_t width = cache->ne[0], row_size = cache->type == GGML_TYPE_F16 ? 2 * width : width / 32 * 34;
    for (int key = 0; key < block; key++, out += width) {
        const char *row = element<char>(cache, first + key, head);
        for (int64_t line = 0; line < row_size; line += 64) {
            __builtin_prefetch(row + block * cache->nb[1] + line, 0, 2);
        }
        for (int64_t i = 0; cache->type == GGML_TYPE_F16 && i < width; i += 16) {
            _mm512_store_ps(out + i, widen(row + 2 * i));
        }
        for (int64_t i = 0; cache->type == GGML_TYPE_Q8_0 && i < width; i += 16) {
            const char *scale = row + i / 32 * 34;
            __m512i quants = _mm512_cvtepi8_epi32(_mm_loadu_si128(reinterpret_cast<const __m128i *>(scale + 2 + i % 32)));
            _mm512_store_ps(out + i, _mm512_mul_ps(_mm512_cvtepi32_ps(quants), _mm512_set1_ps(_cvtsh_ss(read<uint16_t>(scale)))));
        }
    }
}

// Quad is the running softmax of four queries.
struct Quad {
    __m512 totals[quad]; // of the weights so far, spread over the lanes
    float peaks[quad];   // the largest score so far
    const uint16_t *masks[quad];
    float *results[quad];
    float *queries, *sums; // four rows each
    int64_t head;          // of the cache

    bool sees(int64_t first_key) const {
        __mmask32 any = 0;
        UNROLL for (const uint16_t *mask : masks) {
            any |= _mm512_cmpneq_epi16_mask(_mm512_loadu_si512(mask + first_key), _mm512_set1_epi16(short(hidden)));
        }
        return any;
    }

    INLINE void score(const float *keys, int64_t width, float (&scores)[quad][block]) const {
        for (int key = 0; key < block; key += 4) {
            __m512 dots[16] = {};
            for (int64_t i = 0; i < width; i += 16) {
                __m512 k[4];
                UNROLL for (int j = 0; j < 4; j++) { k[j] = _mm512_load_ps(keys + (key + j) * width + i); }
                UNROLL for (int q = 0; q < quad; q++) {
                    __m512 query = _mm512_load_ps(queries + q * width + i);
                    UNROLL for (int j = 0; j < 4; j++) { dots[4 * q + j] = _mm512_fmadd_ps(query, k[j], dots[4 * q + j]); }
                }
            }
            __m512 all = sum_each(dots);
            _mm_store_ps(scores[0] + key, _mm512_castps512_ps128(all));
            _mm_store_ps(scores[1] + key, _mm512_extractf32x4_ps(all, 1));
            _mm_store_ps(scores[2] + key, _mm512_extractf32x4_ps(all, 2));
            _mm_store_ps(scores[3] + key, _mm512_extractf32x4_ps(all, 3));
        }
    }

    // Turns one query's scores into weights, and rescales what it has so far if they hold a new peak.
    INLINE void weigh(int q, int64_t first_key, int64_t width, float *scores) {
        __m512 low = _mm512_add_ps(_mm512_load_ps(scores), widen(masks[q] + first_key));
        __m512 high = _mm512_add_ps(_mm512_load_ps(scores + 16), widen(masks[q] + first_key + 16));
        __m512 larger = _mm512_max_ps(low, high);
        if (_mm512_cmp_ps_mask(larger, _mm512_set1_ps(peaks[q]), _CMP_GT_OQ)) {
            float peak = _mm512_reduce_max_ps(larger);
            __m512 factor = exponential(_mm512_set1_ps(peaks[q] - peak));
            peaks[q] = peak;
            totals[q] = _mm512_mul_ps(totals[q], factor);
            for (float *sum = sums + q * width, *end = sum + width; sum < end; sum += 16) {
                _mm512_store_ps(sum, _mm512_mul_ps(_mm512_load_ps(sum), factor));
            }
        }
        low = exponential(_mm512_sub_ps(low, _mm512_set1_ps(peaks[q])));
        high = exponential(_mm512_sub_ps(high, _mm512_set1_ps(peaks[q])));
        totals[q] = _mm512_add_ps(totals[q], _mm512_add_ps(low, high));
        _mm512_store_ps(scores, low);
        _mm512_store_ps(scores + 16, high);
    }

    // Adds the weighted values to so many vectors of each sum, from a column on.
    template <int vectors> INLINE void mix(const float *values, int64_t width, int64_t column, const float (&weights)[quad][block]) {
        __m512 mixed[quad][vectors];
        UNROLL for (int i = 0; i < quad * vectors; i++) {
            mixed[i / vectors][i % vectors] = _mm512_load_ps(sums + i / vectors * width + column + 16 * (i % vectors));
        }
        for (int key = 0; key < block; key++) {
            __m512 v[vectors];
            UNROLL for (int j = 0; j < vectors; j++) { v[j] = _mm512_load_ps(values + key * width + column + 16 * j); }
            UNROLL for (int q = 0; q < quad; q++) {
                __m512 weight = _mm512_set1_ps(weights[q][key]);
                UNROLL for (int j = 0; j < vectors; j++) { mixed[q][j] = _mm512_fmadd_ps(weight, v[j], mixed[q][j]); }
            }
        }
        UNROLL for (int i = 0; i < quad * vectors; i++) {
            _mm512_store_ps(sums + i / vectors * width + column + 16 * (i % vectors), mixed[i / vectors][i % vectors]);
        }
    }

    void attend(int64_t first_key, const float *keys, int64_t key_width, const float *values, int64_t width) {
        alignas(64) float weights[quad][block];
        score(keys, key_width, weights);
        UNROLL for (int q = 0; q < quad; q++) { weigh(q, first_key, width, weights[q]); }
        int64_t column = 0;
        for (; column + 64 <= width; column += 64) {
            mix<4>(values, width, column, weights);
        }
        for (; column < width; column += 16) {
            mix<1>(values, width, column, weights);
        }
    }

    void finish(int64_t width) const {
        for (int q = 0; q < quad; q++) {
            float total = _mm512_reduce_add_ps(totals[q]), inverse = total == 0 ? 0 : 1 / total;
            for (int64_t i = 0; i < width; i++) {
                results[q][i] = sums[q * width + i] * inverse;
            }
        }
    }
};

// The queries that share a head of the cache, ordered by token, make so many quads.
INLINE int64_t quads_per_head(const ggml_tensor *node) {
    return (node->src[0]->ne[1] * node->src[0]->ne[2] / node->src[1]->ne[2] + quad - 1) / quad;
}

// Computes a run of quads. Where it spans heads they go through the cache together, since they lie side by side.
void run_quads(const ggml_tensor *node, int64_t first_quad, int64_t count) {
    const ggml_tensor *q = node->src[0], *k = node->src[1], *v = node->src[2], *mask = node->src[3];
    const int64_t key_width = k->ne[0], width = v->ne[0], sharing = q->ne[2] / k->ne[2];
    const int64_t per_head = quads_per_head(node), last_query = q->ne[1] * sharing - 1;
    const float scale = read<float>(node->op_params + moved_params);
    auto *keys = static_cast<float *>(scratch((block + count * quad) * (key_width + width) * sizeof(float)));
    float *values = keys + block * key_width, *rows = values + block * width;

    Quad quads[max_quads];
    for (int64_t i = 0; i < count; i++, rows += quad * (key_width + width)) {
        Quad &four = quads[i];
        four.head = (first_quad + i) / per_head, four.queries = rows, four.sums = rows + quad * key_width;
        memset(four.sums, 0, quad * width * sizeof(float));
        for (int j = 0; j < quad; j++) {
            const int64_t query = least((first_quad + i) % per_head * quad + j, last_query); // which fills its quad
            const int64_t token = query / sharing, query_head = four.head * sharing + query % sharing;
            four.totals[j] = _mm512_setzero_ps(), four.peaks[j] = -1e30f;
            four.masks[j] = element<uint16_t>(mask, token), four.results[j] = element<float>(node, query_head, token);
            const float *source = element<float>(q, token, query_head);
            for (int64_t d = 0; d < key_width; d++) {
                four.queries[j * key_width + d] = source[d] * scale;
            }
        }
    }
    for (int64_t first_key = 0; first_key < k->ne[1]; first_key += block) {
        int64_t widened = -1;
        for (int64_t i = 0; i < count; i++) {
            if (!quads[i].sees(first_key)) {
                continue;
            }
            if (widened != quads[i].head) {
                widened = quads[i].head;
                widen_block(k, first_key, widened, keys);
                widen_block(v, first_key, widened, values);
            }
            quads[i].attend(first_key, keys, key_width, values, width);
        }
    }
    for (int64_t i = 0; i < count; i++) {
        quads[i].finish(width);
    }
}

void attention(ggml_tensor *node, int thread, int threads, void *) {
    // The quads of all heads are dealt out evenly. Under a causal mask late tokens cost more, so a long
    // share is made of short runs from all over.
    const int64_t all = node->src[1]->ne[2] * quads_per_head(node);
    const int64_t run = least(max_quads, (all + threads - 1) / threads);
    for (int64_t turn = 0; turn * threads * run < all; turn++) {
        const int64_t place = turn * threads + (turn % 2 ? threads - 1 - thread : thread);
        if (place * run < all) {
            run_quads(node, place * run, least(run, all - place * run));
        }
    }
}

bool is_readable(const ggml_tensor *cache) {
    return (cache->type == GGML_TYPE_F16 || cache->type == GGML_TYPE_Q8_0) && cache->ne[0] % 16 == 0 &&
           cache->ne[1] % block == 0 && cache->ne[3] == 1;
}

} // namespace

Kernel attention_kernel(const ggml_tensor *node) {
    const ggml_tensor *q = node->src[0], *k = node->src[1], *v = node->src[2], *mask = node->src[3], *sinks = node->src[4];
    const float alibi = read<float>(node->op_params + 1), soft_cap = read<float>(node->op_params + 2);
    const bool plain = alibi == 0 && soft_cap == 0 && !sinks && mask && mask->type == GGML_TYPE_F16 && mask->ne[2] * mask->ne[3] == 1;
    return plain && q->type == GGML_TYPE_F32 && q->ne[3] == 1 && is_readable(k) && is_readable(v) && k->ne[2] == v->ne[2] ? attention : nullptr;
}
END_AVX512
