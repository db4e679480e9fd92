// The product of weights and a few tokens, row by row. A block of weights is unpacked once for up to eight tokens, so
// a short batch costs little more than one token.
#pragma once

constexpr int group = 8;         // tokens whose sums stay in registers
constexpr int band = 32;         // rows that stay in the cache while the groups pass
constexpr int look_ahead = 2048; // bytes of weights that are asked for before their turn

// A format may overload this, to take the tokens in another order.
template <int tokens, typename Format>
INLINE void multiply_add_all(const Format &block, const typename Format::Activations *x, Floats (&sums)[tokens]) {
    UNROLL for (int t = 0; t < tokens; t++) { sums[t] = block.multiply_add(x[t], sums[t]); }
}

// Multiplies some rows by one group. Its activations are ordered by block, and then by token.
template <typename Format, int tokens>
void multiply(const Matrix weights, int64_t first_row, int64_t end_row, float *const *results,
              const typename Format::Activations *activations) {
    const int64_t blocks = weights.width / Format::length;
    for (int64_t row = first_row; row < end_row; row++) {
        const uint8_t *block = weights.rows + row * weights.stride;
        Floats sums[tokens] = {};
        for (auto *x = activations, *end = x + blocks * tokens; x < end; x += tokens, block += Format::size) {
            UNROLL for (int line = 0; line < Format::size; line += 64) { __builtin_prefetch(block + look_ahead + line); }
            Format unpacked;
            unpacked.unpack(block);
            multiply_add_all(unpacked, x, sums);
        }
        UNROLL for (int t = 0; t < tokens; t++) { results[t][row] = sum_of(sums[t]); }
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

template <typename Format> void multiply_groups(Matrix weights, Span rows, const Panel *const *only, int) {
    static constexpr decltype(&multiply<Format, 1>) by_tokens[group] = {
        multiply<Format, 1>, multiply<Format, 2>, multiply<Format, 3>, multiply<Format, 4>,
        multiply<Format, 5>, multiply<Format, 6>, multiply<Format, 7>, multiply<Format, 8>,
    };
    const Panel &tokens = **only;
    const auto *activations = static_cast<const typename Format::Activations *>(tokens.prepared);
    const int64_t blocks = weights.width / Format::length;
    for (int64_t row = rows.begin; row < rows.end; row += band) {
        for (int64_t t = 0; t < tokens.count; t += group) {
            const auto multiply_group = by_tokens[least(group, tokens.count - t) - 1];
            multiply_group(weights, row, least(row + band, rows.end), tokens.results + t, activations + t * blocks);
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
