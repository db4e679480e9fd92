// The product of weights and a few tokens, row by row. A block of weights is unpacked once for up to eight tokens, so
// a short batch costs little more than one token.
#pragma once

constexpr int group = 8; // tokens whose sums stay in registers
constexpr int band = 32; // rows that stay in the cache while the groups pass

// Asks for the weights that follow a block. Those far ahead go only to the L2 cache, which can wait for more at once.
template <int size> INLINE void look_ahead(const uint8_t *block) {
    UNROLL for (int line = 0; line < size; line += 64) {
        __builtin_prefetch(block + line + 4096, 0, 2);
        __builtin_prefetch(block + line + 384);
    }
}

// So many rows advance together, since a wide matrix's activations outgrow the L1 cache. Only AVX-512 has the registers
// to hold a block of each.
constexpr int rows_abreast = 2, rows_held = lanes == 16 ? rows_abreast : 1;

// A format may overload this, to take the tokens in another order.
template <int tokens, typename Format>
INLINE void multiply_add_all(const Format (&blocks)[rows_held], const typename Format::Activations *x, Floats (*sums)[tokens]) {
    UNROLL for (int t = 0; t < tokens; t++) {
        UNROLL for (int i = 0; i < rows_held; i++) { sums[i][t] = blocks[i].multiply_add(x[t], sums[i][t]); }
    }
}

// Multiplies some rows by one group. Its activations are ordered by block, and then by token. The rows that advance
// together come from equal parts of the span, so that each part is read in order; a short part repeats its last row.
template <typename Format, int tokens>
void multiply(const Matrix weights, int64_t first_row, int64_t end_row, float *const *results,
              const typename Format::Activations *activations) {
    const int64_t blocks = weights.width / Format::length, part_rows = divide_up(end_row - first_row, rows_abreast);
    for (int64_t row = first_row; row < first_row + part_rows; row++) {
        int64_t rows[rows_abreast];
        UNROLL for (int i = 0; i < rows_abreast; i++) { rows[i] = least(row + i * part_rows, end_row - 1); }
        Floats sums[rows_abreast][tokens] = {};
        for (int64_t b = 0; b < blocks; b++) {
            UNROLL for (int first = 0; first < rows_abreast; first += rows_held) {
                Format unpacked[rows_held];
                UNROLL for (int i = 0; i < rows_held; i++) {
                    const uint8_t *block = weights.rows + rows[first + i] * weights.stride + b * Format::size;
                    look_ahead<Format::size>(block);
                    unpacked[i].unpack(block);
                }
                const auto *x = activations + b * tokens;
                asm volatile("" : "+r"(x)); // or GCC keeps the activations for the next row, and spills them
                multiply_add_all(unpacked, x, sums + first);
            }
        }
        UNROLL for (int i = 0; i < rows_abreast; i++) {
            UNROLL for (int t = 0; t < tokens; t++) { results[t][rows[i]] = sum_of(sums[i][t]); }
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

template <typename Format> void multiply_groups(Matrix weights, Span rows, const Panel *const *only, int) {
    static constexpr decltype(&multiply<Format, 1>) by_tokens[group] = {
        multiply<Format, 1>, multiply<Format, 2>, multiply<Format, 3>, multiply<Format, 4>,
        multiply<Format, 5>, multiply<Format, 6>, multiply<Format, 7>, multiply<Format, 8>,
    };
    const Panel &tokens = **only;
    const auto *activations = static_cast<const typename Format::Activations *>(tokens.prepared);
    const int64_t blocks = weights.width / Format::length;
    const int64_t step = tokens.count > group ? band : rows.end - rows.begin;
    for (int64_t row = rows.begin; row < rows.end; row += step) {
        for (int64_t t = 0; t < tokens.count; t += group) {
            const auto multiply_group = by_tokens[least(group, tokens.count - t) - 1];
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
