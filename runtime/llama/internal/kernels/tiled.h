// The product of weights and many tokens. A band of rows is unpacked once for a whole panel, and multiplied by a tile of
// its tokens at a time. Wide matrices go in chunks of columns, so that the band and the panel stay in the caches.
//
// A prepared panel is the tokens' blocks: by chunk, tile, block and token.
#pragma once

template <typename Layout> struct Tiles {
    using T = Tiling<Layout>;
    using Band = typename T::Band;
    using Token = typename T::Token;
    static constexpr int64_t chunk_blocks = T::chunk / Layout::length;

    static INLINE int64_t padded(int64_t tokens) { return divide_up(tokens, T::tokens) * T::tokens; }

    static size_t bytes(int64_t tokens, int64_t width) { return padded(tokens) * (width / Layout::length) * sizeof(Token); }

    // Tokens beyond the last repeat it, to fill the tile.
    static void prepare(const Panel &panel, int64_t width) {
        const int64_t blocks = width / Layout::length;
        Token *tile = static_cast<Token *>(panel.prepared);
        for (int64_t first_block = 0; first_block < blocks; first_block += chunk_blocks) {
            const int64_t count = least(chunk_blocks, blocks - first_block);
            for (int64_t first = 0; first < panel.count; first += T::tokens, tile += count * T::tokens) {
                for (int t = 0; t < T::tokens; t++) {
                    const float *values = panel.inputs[least(first + t, panel.count - 1)] + first_block * Layout::length;
                    for (int64_t b = 0; b < count; b++) {
                        tile[b * T::tokens + t].set(values + b * Layout::length);
                    }
                }
            }
        }
    }

    // Multiplies so many blocks of a band by all the tiles of a chunk. Each chunk but the first adds to the results.
    static __attribute__((noinline)) void multiply_band(const Band *band, int64_t blocks, const Token *x, const Panel &panel, Span rows, bool adds) {
        for (int64_t first = 0; first < panel.count; first += T::tokens) {
            const int64_t live = least(T::tokens, panel.count - first);
            for (int64_t t = 0; t < live; t++) {
                UNROLL for (int row = 0; row < band_rows; row += 16) { __builtin_prefetch(panel.results[first + t] + rows.begin + row, 1); }
            }
            Floats sums[T::tokens][band_vectors] = {};
            for (int64_t b = 0; b < blocks; b++, x += T::tokens) {
                T::add(band[b], x, sums);
            }
            UNROLL for (int t = 0; t < T::tokens; t++) {
                UNROLL for (int v = 0; v < band_vectors; v++) {
                    const int64_t row = rows.begin + v * lanes;
                    if (t < live && row < rows.end) {
                        put(panel.results[first + t] + row, sums[t][v], rows.end - row, adds);
                    }
                }
            }
        }
    }

    // Rows beyond the last repeat it, to fill the band. The next band is asked for meanwhile.
    template <typename Type> static INLINE void unpack_band(const Matrix &weights, Span rows, Span blocks, Band *band) {
        for (int v = 0; v < band_vectors; v++) {
            for (int64_t b = blocks.begin; b < blocks.end; b++) {
                Type unpacked[lanes];
                for (int i = 0; i < lanes; i++) {
                    const uint8_t *block = weights.rows + least(rows.begin + v * lanes + i, rows.end - 1) * weights.stride + b * Type::size;
                    UNROLL for (int line = 0; line < Type::size; line += 64) { __builtin_prefetch(block + band_rows * weights.stride + line, 0, 2); }
                    unpacked[i].set(block);
                }
                band[b - blocks.begin].set(v, unpacked);
            }
        }
    }

    template <typename Type> static void multiply(Matrix weights, Span rows, const Panel *const *panels, int count) {
        const int64_t blocks = weights.width / Layout::length;
        alignas(64) Band band[chunk_blocks];
        for (int64_t first_block = 0; first_block < blocks; first_block += chunk_blocks) {
            const Span chunk = {first_block, least(first_block + chunk_blocks, blocks)};
            for (int64_t row = rows.begin; row < rows.end; row += band_rows) {
                const Span some = {row, least(row + band_rows, rows.end)};
                unpack_band<Type>(weights, some, chunk, band);
                for (int i = 0; i < count; i++) {
                    const Token *x = static_cast<const Token *>(panels[i]->prepared) + first_block * padded(panels[i]->count);
                    multiply_band(band, chunk.end - chunk.begin, x, *panels[i], some, first_block > 0);
                }
            }
        }
    }
};

template <typename Type, int64_t least_tokens = 1> const Method *tiles_of(int64_t width) {
    using Unpacking = typename Preferred<Type>::Unpacking;
    using Its = Tiles<typename Unpacking::Layout>;
    static constexpr Method method = {Its::T::tokens, Its::T::most_tokens, least_tokens, Its::bytes, Its::prepare, Its::template multiply<Unpacking>};
    return width % Type::length == 0 ? &method : nullptr;
}

// Floats take longer to unpack, and gain less.
constexpr int least_widened_tokens = 64;

const Method *tiles_for(int32_t type, int64_t width) {
    using BF16 = unpack::Unquantized<GGML_TYPE_BF16>;
    switch (type) {
    case GGML_TYPE_F32: return tiles_of<unpack::Unquantized<GGML_TYPE_F32>, least_widened_tokens>(width);
    case GGML_TYPE_F16: return tiles_of<unpack::Unquantized<GGML_TYPE_F16>, least_widened_tokens>(width);
    // Where the CPU multiplies these as they are, the engine does twice as many at once.
    case GGML_TYPE_BF16: return __builtin_cpu_supports("avx512bf16") ? tiles_of<BF16, never>(width) : tiles_of<BF16, least_widened_tokens>(width);
    case GGML_TYPE_Q2_K: return tiles_of<unpack::Q2K>(width);
    case GGML_TYPE_Q3_K: return tiles_of<unpack::Q3K>(width);
    case GGML_TYPE_Q4_K: return tiles_of<unpack::Q4Or5K<false>>(width);
    case GGML_TYPE_Q5_K: return tiles_of<unpack::Q4Or5K<true>>(width);
    case GGML_TYPE_Q6_K: return tiles_of<unpack::Q6K>(width);
    case GGML_TYPE_Q4_0: return tiles_of<unpack::Linear<4, false>>(width);
    case GGML_TYPE_Q4_1: return tiles_of<unpack::Linear<4, true>>(width);
    case GGML_TYPE_Q5_0: return tiles_of<unpack::Linear<5, false>>(width);
    case GGML_TYPE_Q5_1: return tiles_of<unpack::Linear<5, true>>(width);
    case GGML_TYPE_Q8_0: return tiles_of<unpack::Q8>(width);
    case GGML_TYPE_MXFP4: return tiles_of<unpack::MXFP4>(width);
    case GGML_TYPE_IQ4_NL: return tiles_of<unpack::IQ4NL>(width);
    case GGML_TYPE_IQ4_XS: return tiles_of<unpack::IQ4XS>(width);
    case GGML_TYPE_IQ1_S: return tiles_of<unpack::IQ1S, least_widened_tokens>(width);
    case GGML_TYPE_IQ1_M: return tiles_of<unpack::IQ1M, least_widened_tokens>(width);
    case GGML_TYPE_IQ2_XXS: return tiles_of<unpack::IQ2XXS, least_widened_tokens>(width);
    case GGML_TYPE_IQ2_XS: return tiles_of<unpack::IQ2XS, least_widened_tokens>(width);
    case GGML_TYPE_IQ2_S: return tiles_of<unpack::IQ2S, least_widened_tokens>(width);
    case GGML_TYPE_IQ3_XXS: return tiles_of<unpack::IQ3XXS, least_widened_tokens>(width);
    case GGML_TYPE_IQ3_S: return tiles_of<unpack::IQ3S, least_widened_tokens>(width);
    default: return nullptr;
    }
}
