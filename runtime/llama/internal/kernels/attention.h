// Flash attention. A block of keys and values that several quads of queries see is widened to floats once, and
// one that the mask hides is never read: a stream does not pay for the rest of the pool.
#pragma once

constexpr int block = 32;      // keys
constexpr int quad = 4;        // queries that are computed together
constexpr int max_quads = 32;  // of one task
constexpr uint16_t hidden = 0xfc00; // minus infinity, as a half

// e to the x, for x up to zero, with a relative error of about 3e-7. It is zero far below, and never denormal.
INLINE Floats exponential(Floats x) {
    constexpr float far_below = -60;
    Floats power = zero_up_to(far_below, x, x * splat(float(M_LOG2E))), whole = nearest(power);
    Floats rest = (power - whole) * splat(float(M_LN2));
    constexpr float taylor[] = {1.f / 120, 1.f / 24, 1.f / 6, 1.f / 2, 1, 1};
    Floats sum = splat(1.f / 720);
    UNROLL for (float term : taylor) { sum = fused(sum, rest, splat(term)); }
    return zero_up_to(far_below, x, times_two_to(sum, whole));
}

// Returns the hyperbolic tangent, with an error of about 2e-7.
INLINE Floats saturated(Floats x) {
    const Floats power = exponential(larger(x, -x) * splat(-2));
    const Floats size = (splat(1) - power) / (splat(1) + power);
    return x < 0 ? -size : size;
}

// Tile is one block of one head.
struct Tile {
    int64_t first_key, head;

    INLINE const char *in(const ggml_tensor *cache) const { return element<char>(cache, first_key, head); }
};

// Widened and InPlace are a tile's keys or values, in the two ways to read them. Its rows lie too far apart for the
// CPU to foresee, so reading one tile asks for the next.
struct Widened {
    float *rows;
    int64_t width;

    INLINE Floats at(int key, int64_t column) const { return load(rows + key * width + column); }
    INLINE void ask_for_next(int, int64_t, int64_t) const {}

    void fill(const ggml_tensor *cache, Tile tile, Tile next) const {
        const int64_t row_size = cache->type == GGML_TYPE_F16 ? 2 * width : width / 32 * q8_size;
        float *out = rows;
        for (int key = 0; key < block; key++, out += width) {
            const char *row = tile.in(cache) + key * cache->nb[1], *next_row = next.in(cache) + key * cache->nb[1];
            for (int64_t line = 0; line < row_size; line += 64) {
                __builtin_prefetch(next_row + line, 0, 2);
            }
            for (int64_t i = 0; cache->type == GGML_TYPE_F16 && i < width; i += lanes) {
                store(out + i, widen_halves(row + 2 * i));
            }
            for (int64_t i = 0; cache->type == GGML_TYPE_Q8_0 && i < width; i += lanes) {
                const char *scale = row + i / 32 * q8_size;
                store(out + i, widen_bytes(scale + 2 + i % 32) * splat(half_at(scale)));
            }
        }
    }
};

// Only for a cache of halves.
struct InPlace {
    const char *rows, *next_rows;
    int64_t width;
    size_t stride;

    InPlace(const ggml_tensor *cache, Tile tile, Tile next)
        : rows(tile.in(cache)), next_rows(next.in(cache)), width(cache->ne[0]), stride(cache->nb[1]) {}

    INLINE Floats at(int key, int64_t column) const { return widen_halves(rows + key * stride + 2 * column); }

    // Asks for some columns of the same key in the next tile.
    INLINE void ask_for_next(int key, int64_t column, int64_t count) const {
        for (int64_t i = 0; i < count; i += 32) {
            __builtin_prefetch(next_rows + key * stride + 2 * (column + i), 0, 2);
        }
    }
};

// View is what a quad sees of a block, with a bit for each query that sees anything and for each key that is seen.
struct View {
    uint32_t queries, keys;

    // These bound the keys that are seen, of which there must be some.
    INLINE int begin() const { return __builtin_ctz(keys); }
    INLINE int end() const { return block - __builtin_clz(keys); }
};

// Quad is the running softmax of four queries.
struct alignas(64) Quad {
    Floats totals[quad]; // of the weights so far, spread over the lanes
    float peaks[quad];   // the largest score so far
    const uint16_t *masks[quad];
    float *results[quad];
    float *queries, *sums; // four rows each
    float cap;             // that scores approach, or zero; the queries are divided by it
    int64_t head;          // of the cache
    int live;              // the queries in use; the others repeat the last

    INLINE View view_of(int64_t first_key) const {
        View view = {};
        for (int q = 0; q < live; q++) {
            const uint32_t keys = halves_but(hidden, masks[q] + first_key);
            view.queries |= (keys != 0) << q, view.keys |= keys;
        }
        return view;
    }

    // Scores so many queries, from the first on. The fewer they are, the more keys go abreast.
    template <int count, typename Rows> INLINE void score(int first, View view, const Rows &keys, float (&scores)[count][block]) const {
        constexpr int abreast = lanes / count;
        for (int key = view.begin() / abreast * abreast; key < view.end(); key += abreast) {
            UNROLL for (int j = 0; j < abreast; j++) { keys.ask_for_next(key + j, 0, keys.width); }
            Floats dots[lanes] = {};
            for (int64_t i = 0; i < keys.width; i += lanes) {
                Floats k[abreast];
                UNROLL for (int j = 0; j < abreast; j++) {
                    k[j] = keys.at(key + j, i);
                    asm("" : "+v"(k[j])); // or GCC loads it again for each query
                }
                UNROLL for (int q = 0; q < count; q++) {
                    Floats query = load(queries + (first + q) * keys.width + i);
                    UNROLL for (int j = 0; j < abreast; j++) { dots[abreast * q + j] = fused(query, k[j], dots[abreast * q + j]); }
                }
            }
            const Floats all = sum_each(dots);
            UNROLL for (int q = 0; q < count; q++) {
                memcpy(scores[q] + key, reinterpret_cast<const char *>(&all) + q * sizeof all / count, sizeof all / count);
            }
        }
    }

    // Turns one query's scores into weights, and rescales what it has so far if they hold a new peak.
    INLINE void weigh(int q, int64_t first_key, int64_t width, float *scores) {
        constexpr int vectors = block / lanes;
        Floats masked[vectors], top = {}, total = {};
        UNROLL for (int i = 0; i < vectors; i++) {
            const Floats score = load(scores + lanes * i);
            masked[i] = (cap == 0 ? score : saturated(score) * splat(cap)) + widen_halves(masks[q] + first_key + lanes * i);
            top = i ? larger(top, masked[i]) : masked[i];
        }
        if (any_above(top, peaks[q])) {
            float peak = largest_of(top);
            Floats factor = exponential(splat(peaks[q] - peak));
            peaks[q] = peak;
            totals[q] *= factor;
            for (float *sum = sums + q * width, *end = sum + width; sum < end; sum += lanes) {
                store(sum, load(sum) * factor);
            }
        }
        const Floats peak = splat(peaks[q]);
        UNROLL for (int i = 0; i < vectors; i++) {
            Floats weights = exponential(masked[i] - peak);
            store(scores + lanes * i, weights);
            total = i ? total + weights : weights;
        }
        totals[q] += total;
    }

    // Adds the weighted values to so many vectors of each sum, from a column on.
    template <int vectors, int count, typename Rows>
    INLINE void mix(int first, View view, const Rows &values, int64_t column, const float (&weights)[count][block]) {
        float *const corner = sums + first * values.width + column;
        Floats mixed[count][vectors];
        UNROLL for (int i = 0; i < count * vectors; i++) {
            mixed[i / vectors][i % vectors] = load(corner + i / vectors * values.width + lanes * (i % vectors));
        }
        for (int key = view.begin(); key < view.end(); key++) {
            values.ask_for_next(key, column, vectors * lanes);
            Floats v[vectors];
            UNROLL for (int j = 0; j < vectors; j++) {
                v[j] = values.at(key, column + lanes * j);
                asm("" : "+v"(v[j])); // as in score
            }
            UNROLL for (int q = 0; q < count; q++) {
                Floats weight = splat(weights[q][key]);
                UNROLL for (int j = 0; j < vectors; j++) { mixed[q][j] = fused(weight, v[j], mixed[q][j]); }
            }
        }
        UNROLL for (int i = 0; i < count * vectors; i++) {
            store(corner + i / vectors * values.width + lanes * (i % vectors), mixed[i / vectors][i % vectors]);
        }
    }

    template <int count, typename Rows> void attend_with(int first, View view, int64_t first_key, const Rows keys, const Rows values) {
        constexpr int abreast = lanes / count;
        alignas(64) float weights[count][block] = {};
        score(first, view, keys, weights);
        UNROLL for (int q = 0; q < count; q++) { weigh(first + q, first_key, values.width, weights[q]); }
        int64_t column = 0;
        for (; column + abreast * lanes <= values.width; column += abreast * lanes) {
            mix<abreast>(first, view, values, column, weights);
        }
        for (; column < values.width; column += lanes) {
            mix<1>(first, view, values, column, weights);
        }
    }

    // Takes in one block. A pair of queries that sees none of it is left out.
    template <typename Rows> INLINE void attend(View view, int64_t first_key, const Rows &keys, const Rows &values) {
        if (view.queries & 3 && view.queries & 12) {
            attend_with<quad>(0, view, first_key, keys, values);
        } else {
            attend_with<2>(view.queries & 3 ? 0 : 2, view, first_key, keys, values);
        }
    }

    // Takes in what another thread has found among other keys.
    void merge(const Quad &other, int64_t width) {
        for (int q = 0; q < live; q++) {
            const float peak = peaks[q] > other.peaks[q] ? peaks[q] : other.peaks[q];
            const Floats ours = exponential(splat(peaks[q] - peak)), theirs = exponential(splat(other.peaks[q] - peak));
            peaks[q] = peak;
            totals[q] = fused(totals[q], ours, other.totals[q] * theirs);
            for (int64_t i = q * width; i < (q + 1) * width; i += lanes) {
                store(sums + i, fused(load(sums + i), ours, load(other.sums + i) * theirs));
            }
        }
    }

    void finish(int64_t width) const {
        for (int q = 0; q < live; q++) {
            float total = sum_of(totals[q]), inverse = total == 0 ? 0 : 1 / total;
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

// Shows one block of the cache to the quads that see it. Quads that are a head apart have the same masks.
INLINE void attend_block(const ggml_tensor *node, int64_t first_key, int64_t next_key, Quad *quads, int64_t count,
                         int64_t per_head, Widened keys, Widened values) {
    const ggml_tensor *k = node->src[1], *v = node->src[2];
    View all[max_quads], views[max_quads];
    Quad *seeing[max_quads];
    int seen = 0;
    for (int i = 0; i < count && (i < per_head || seen > 0); i++) {
        all[i] = i < per_head ? quads[i].view_of(first_key) : all[i - per_head];
        if (all[i].keys) {
            seeing[seen] = quads + i, views[seen++] = all[i];
        }
    }
    for (int i = 0, end = 0; i < seen; i = end) {
        const Tile tile = {first_key, seeing[i]->head};
        while (end < seen && seeing[end]->head == tile.head) {
            end++;
        }
        const Tile next = end < seen ? Tile{first_key, seeing[end]->head} : Tile{next_key, seeing[0]->head};
        if (end - i == 1 && k->type == GGML_TYPE_F16 && v->type == GGML_TYPE_F16) {
            seeing[i]->attend(views[i], first_key, InPlace(k, tile, next), InPlace(v, tile, next));
            continue;
        }
        keys.fill(k, tile, next);
        values.fill(v, tile, next);
        for (; i < end; i++) {
            seeing[i]->attend(views[i], first_key, keys, values);
        }
    }
}

// Computes a run of quads. Where it spans heads they go through the cache together, since they lie side by side.
// They see one in so many blocks of keys, and are left unfinished in the thread's scratch memory.
Quad *run_quads(const ggml_tensor *node, int64_t first_quad, int64_t count, int part, int parts) {
    const ggml_tensor *q = node->src[0], *k = node->src[1], *v = node->src[2], *mask = node->src[3], *sinks = node->src[4];
    const int64_t key_width = k->ne[0], width = v->ne[0], sharing = q->ne[2] / k->ne[2];
    const int64_t per_head = quads_per_head(node), queries = q->ne[1] * sharing;
    const float cap = read<float>(node->op_params + moved_params + 2);
    const float scale = read<float>(node->op_params + moved_params) / (cap == 0 ? 1 : cap);
    auto *quads = static_cast<Quad *>(scratch(count * sizeof(Quad) + (block + count * quad) * (key_width + width) * sizeof(float)));
    auto *keys = reinterpret_cast<float *>(quads + count);
    float *values = keys + block * key_width, *rows = values + block * width;

    for (int64_t i = 0; i < count; i++, rows += quad * (key_width + width)) {
        Quad &four = quads[i];
        four.head = (first_quad + i) / per_head, four.queries = rows, four.sums = rows + quad * key_width;
        four.cap = cap;
        const int64_t first_query = (first_quad + i) % per_head * quad;
        four.live = least(quad, queries - first_query);
        memset(four.sums, 0, quad * width * sizeof(float));
        for (int j = 0; j < quad; j++) {
            const int64_t query = first_query + least(j, four.live - 1);
            const int64_t token = query / sharing, query_head = four.head * sharing + query % sharing;
            four.totals[j] = splat(0), four.peaks[j] = -1e30f;
            if (sinks && part == 0) { // a sink is the score of one more key, which has no value
                four.peaks[j] = element<float>(sinks, 0)[query_head];
                four.totals[j][0] = 1;
            }
            four.masks[j] = element<uint16_t>(mask, token), four.results[j] = element<float>(node, query_head, token);
            const float *source = element<float>(q, token, query_head);
            for (int64_t d = 0; d < key_width; d++) {
                four.queries[j * key_width + d] = source[d] * scale;
            }
        }
    }
    for (int64_t first_key = part * block; first_key < k->ne[1]; first_key += parts * block) {
        attend_block(node, first_key, first_key + parts * block, quads, count, per_head, {keys, key_width}, {values, width});
    }
    return quads;
}

// Each thread shows its share of the keys to all quads, and then completes its share of the quads.
void attend_by_keys(const ggml_tensor *node, int64_t count, int thread, int threads, void *team) {
    const int64_t width = node->src[2]->ne[0];
    Quad *own = run_quads(node, 0, count, thread, threads);
    void *const *all = meet(team, thread, threads, own);
    for (int64_t i = thread; i < count; i += threads) {
        for (int other = 1; other < threads; other++) {
            own[i].merge(static_cast<const Quad *>(all[(thread + other) % threads])[i], width);
        }
        own[i].finish(width);
    }
}

void attention(ggml_tensor *node, int thread, int threads, void *team) {
    constexpr int least_split_keys = 512;
    const int64_t keys = node->src[1]->ne[1], all = node->src[1]->ne[2] * quads_per_head(node);
    if (all <= max_quads && all % threads != 0 && keys >= least_split_keys && keys >= 2 * block * threads) {
        return attend_by_keys(node, all, thread, threads, team);
    }
    const int64_t run = least(max_quads, divide_up(all, threads)), tasks = divide_up(all, run);
    for (int64_t task = thread; task < tasks; task = next_task(node, threads, tasks)) {
        const int64_t first = (tasks - 1 - task) * run; // late tokens cost more, so they go first
        const int64_t count = least(run, all - first);
        const Quad *quads = run_quads(node, first, count, 0, 1);
        for (int64_t i = 0; i < count; i++) {
            quads[i].finish(node->src[2]->ne[0]);
        }
    }
}

bool is_readable(const ggml_tensor *cache) {
    return (cache->type == GGML_TYPE_F16 || cache->type == GGML_TYPE_Q8_0) && cache->ne[0] % lanes == 0 &&
           cache->ne[1] % block == 0 && cache->ne[3] == 1;
}

bool is_plain_attention(const ggml_tensor *node) {
    const ggml_tensor *q = node->src[0], *k = node->src[1], *v = node->src[2];
    const float alibi = read<float>(node->op_params + 1);
    return alibi == 0 && q->type == GGML_TYPE_F32 && q->ne[3] == 1 && k->ne[2] == v->ne[2];
}

// The node must have a mask.
Kernel attention_kernel(const ggml_tensor *node) {
    const ggml_tensor *mask = node->src[3];
    const bool one_mask = mask->type == GGML_TYPE_F16 && mask->ne[2] * mask->ne[3] == 1;
    return is_plain_attention(node) && one_mask && is_readable(node->src[1]) && is_readable(node->src[2]) ? attention : nullptr;
}
