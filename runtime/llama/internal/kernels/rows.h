// The product of weights and a few tokens, row by row. A block of weights is unpacked once for up to eight tokens, so
// a short batch costs little more than one token.
#pragma once

constexpr int group = 8;         // tokens whose sums stay in registers
constexpr int band = 32;         // rows that stay in the cache while the groups pass
constexpr int look_ahead = 1024; // bytes of a row that are asked for before their turn

// A format may overload this, to take the tokens in another order.
template <int parts, int tokens, typename Format>
INLINE void multiply_add_all(const Format (&blocks)[parts], const typename Format::Activations *x, Floats (&sums)[parts][tokens]) {
    UNROLL for (int t = 0; t < tokens; t++) {
        UNROLL for (int p = 0; p < parts; p++) { sums[p][t] = blocks[p].multiply_add(x[t], sums[p][t]); }
    }
}

// Multiplies some rows by one group. Its activations are ordered by block, and then by token. The rows are cut into
// parts that advance together, and so share each load of activations. A short part repeats its last row.
template <typename Format, int parts, int tokens>
void multiply(const Matrix weights, int64_t first_row, int64_t end_row, float *const *results,
              const typename Format::Activations *activations) {
    const int64_t blocks = weights.width / Format::length, part_rows = divide_up(end_row - first_row, parts);
    for (int64_t row = first_row; row < first_row + part_rows; row++) {
        int64_t rows[parts];
        UNROLL for (int p = 0; p < parts; p++) { rows[p] = least(row + p * part_rows, end_row - 1); }
        Floats sums[parts][tokens] = {};
        for (int64_t b = 0; b < blocks; b++) {
            Format unpacked[parts];
            UNROLL for (int p = 0; p < parts; p++) {
                const uint8_t *block = weights.rows + rows[p] * weights.stride + b * Format::size;
                UNROLL for (int line = 0; line < Format::size; line += 64) { __builtin_prefetch(block + look_ahead + line); }
                unpacked[p].unpack(block);
            }
            multiply_add_all(unpacked, activations + b * tokens, sums);
        }
        UNROLL for (int p = 0; p < parts; p++) {
            UNROLL for (int t = 0; t < tokens; t++) { results[t][rows[p]] = sum_of(sums[p][t]); }
        }
    }
}

template <typename Activations, int length> size_t bytes_of_groups(int64_t tokens, int64_t width) {
    return tokens * (width / length) * sizeof(Activations);
}

template <typename Activations, int length> void prepare_groups(const Panel &tokens, int64_t width) {
    auto *activations = static_cast<Activations *>(tokens.prepared);
    const int64_t blocks = width / length;
    for (int64_t t = 0; t < tokens.count; t++) {
        const int64_t first = t / group * group, size = least(group, tokens.count - first);
        for (int64_t b = 0; b < blocks; b++) {
            activations[first * blocks + b * size + t % group].set(tokens.inputs[t] + b * length);
        }
    }
}

template <typename Format, int parts> constexpr decltype(&multiply<Format, parts, 1>) by_tokens[group] = {
    multiply<Format, parts, 1>, multiply<Format, parts, 2>, multiply<Format, parts, 3>, multiply<Format, parts, 4>,
    multiply<Format, parts, 5>, multiply<Format, parts, 6>, multiply<Format, parts, 7>, multiply<Format, parts, 8>,
};

// AVX2 has too few registers for two rows and several tokens, so there they pay only once the activations outgrow
// the L1 cache.
constexpr int least_parts = lanes == 16 ? 2 : 1;
constexpr size_t cached_activation_bytes = 24 << 10;

template <typename Format> void multiply_groups(Matrix weights, Span rows, const Panel *const *only, int) {
    const Panel &tokens = **only;
    const auto *activations = static_cast<const typename Format::Activations *>(tokens.prepared);
    const int64_t blocks = weights.width / Format::length;
    const int64_t step = tokens.count > group ? band : rows.end - rows.begin;
    for (int64_t row = rows.begin; row < rows.end; row += step) {
        for (int64_t t = 0; t < tokens.count; t += group) {
            const int64_t size = least(group, tokens.count - t);
            const bool is_cached = size * blocks * sizeof *activations <= cached_activation_bytes;
            const auto multiply_group = (is_cached && size > 1 ? by_tokens<Format, least_parts> : by_tokens<Format, 2>)[size - 1];
            multiply_group(weights, row, least(row + step, rows.end), tokens.results + t, activations + t * blocks);
        }
    }
}

template <typename Format, int64_t least_tokens = 1> const Method *rows_of(int64_t width) {
    using Activations = typename Format::Activations;
    static constexpr Method method = {
        0, least_tiled_tokens, least_tokens, bytes_of_groups<Activations, Format::length>, prepare_groups<Activations, Format::length>,
        multiply_groups<Format>,
    };
    return width % Format::length == 0 ? &method : nullptr;
}
