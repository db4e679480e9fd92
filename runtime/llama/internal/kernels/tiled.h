// The product of Q8_0 weights and a long batch, tiled in registers. A band of rows is unpacked once for a panel of
// tokens, with a row in each lane. Activations are broadcast, so the sums need no adding across lanes and meet the
// scales once a block. The roundings are those of product.h; only the order of summing differs.
#pragma once

constexpr int least_tiled_tokens = 24; // with fewer, unpacking costs more than it saves
constexpr int most_panel_tokens = 132; // whole tiles, which stay in the L2 cache once quantized
constexpr int band_vectors = 2;
constexpr int band_rows = band_vectors * lanes;

// BandBlock is one block of each row of a band.
struct BandBlock {
    Words quants[band_vectors][block_words];
    Floats scales[band_vectors];
};

// Rows beyond the last repeat it.
void unpack_band(const ggml_tensor *weights, int64_t first_row, int64_t blocks, BandBlock *band) {
    for (int v = 0; v < band_vectors; v++) {
        const uint8_t *rows[lanes];
        for (int i = 0; i < lanes; i++) {
            rows[i] = element<uint8_t>(weights, least(first_row + v * lanes + i, weights->ne[1] - 1));
        }
        for (int64_t b = 0; b < blocks; b++) {
            uint16_t scales[lanes];
            UNROLL for (int i = 0; i < lanes; i++) {
                __builtin_prefetch(rows[i] + b * q8_size + band_rows * weights->nb[1], 0, 2);
                scales[i] = read<uint16_t>(rows[i] + b * q8_size);
            }
            interleave_rows(rows, b * q8_size + 2, band[b].quants[v]);
            band[b].scales[v] = widen_halves(scales);
        }
    }
}

// Multiplies a band by a tile of tokens, whose blocks are ordered by place and then by token.
INLINE void multiply_tile(const BandBlock *band, const TokenBlock *x, int64_t blocks, Floats (&sums)[tile_tokens][band_vectors]) {
    for (const BandBlock *end = band + blocks; band < end; band++, x += tile_tokens) {
        Words dots[tile_tokens][band_vectors];
        UNROLL for (int t = 0; t < tile_tokens; t++) {
            UNROLL for (int v = 0; v < band_vectors; v++) { dots[t][v] = x[t].start(); }
        }
        _Pragma("GCC unroll 8") for (int word = 0; word < block_words; word++) {
            UNROLL for (int t = 0; t < tile_tokens; t++) {
                const Words quants = x[t].broadcast(word);
                UNROLL for (int v = 0; v < band_vectors; v++) { add_products(dots[t][v], band->quants[v][word], quants); }
            }
        }
        UNROLL for (int t = 0; t < tile_tokens; t++) {
            UNROLL for (int v = 0; v < band_vectors; v++) {
                sums[t][v] = fused(to_floats(dots[t][v]) * band->scales[v], splat(x[t].scale), sums[t][v]);
            }
        }
    }
}

// Span is a range of tokens or of bands.
struct Span {
    int64_t begin, end;
};

// Returns one of so many nearly equal parts of a range that begins at zero.
INLINE Span part_of(int64_t count, int64_t part, int64_t parts) { return {count * part / parts, count * (part + 1) / parts}; }

// Tokens beyond the last repeat it, to fill the tile.
void quantize_tiles(const ggml_tensor *input, Span tokens, int64_t blocks, TokenBlock *tiles) {
    for (int64_t first = tokens.begin; first < tokens.end; first += tile_tokens, tiles += tile_tokens * blocks) {
        for (int t = 0; t < tile_tokens; t++) {
            const float *values = element<float>(input, least(first + t, tokens.end - 1));
            for (int64_t b = 0; b < blocks; b++) {
                tiles[b * tile_tokens + t].set(values + 32 * b);
            }
        }
    }
}

void multiply_band(ggml_tensor *node, int64_t first_row, Span tokens, int64_t blocks, const BandBlock *band, const TokenBlock *tiles) {
    const int64_t rows = least(band_rows, node->ne[0] - first_row);
    for (int64_t first = tokens.begin; first < tokens.end; first += tile_tokens, tiles += tile_tokens * blocks) {
        Floats sums[tile_tokens][band_vectors] = {};
        multiply_tile(band, tiles, blocks, sums);
        alignas(64) float results[tile_tokens][band_rows];
        UNROLL for (int t = 0; t < tile_tokens; t++) {
            UNROLL for (int v = 0; v < band_vectors; v++) { store(results[t] + v * lanes, sums[t][v]); }
        }
        for (int t = 0; t < least(tile_tokens, tokens.end - first); t++) {
            float *out = element<float>(node, first + t) + first_row;
            if (rows == band_rows) {
                memcpy(out, results[t], sizeof results[t]); // a size that the compiler knows needs no call
            } else {
                memcpy(out, results[t], rows * sizeof(float));
            }
        }
    }
}

void tiled_product(ggml_tensor *node, int thread, int threads, void *) {
    const int64_t blocks = node->src[0]->ne[0] / 32;
    const int64_t bands = (node->ne[0] + band_rows - 1) / band_rows;
    const int64_t panels = (node->ne[1] + most_panel_tokens - 1) / most_panel_tokens;
    // Threads that share a panel each quantize it, so its bands are sliced only as far as gives all as many tasks.
    int64_t slices = 1;
    while (panels * slices % threads != 0) {
        slices++;
    }
    auto *band = static_cast<BandBlock *>(scratch(blocks * (sizeof(BandBlock) + most_panel_tokens * sizeof(TokenBlock))));
    auto *tiles = reinterpret_cast<TokenBlock *>(band + blocks);

    const int64_t tasks = panels * slices;
    for (int64_t task = thread; task < tasks; task = next_task(node, threads, tasks)) {
        const Span tokens = part_of(node->ne[1], task / slices, panels);
        const Span slice = part_of(bands, task % slices, slices);
        quantize_tiles(node->src[1], tokens, blocks, tiles);
        for (int64_t i = slice.begin; i < slice.end; i++) {
            unpack_band(node->src[0], i * band_rows, blocks, band);
            multiply_band(node, i * band_rows, tokens, blocks, band, tiles);
        }
    }
}

Kernel any_product_kernel(const ggml_tensor *node) {
    const bool is_long = node->ne[1] >= least_tiled_tokens && node->ne[2] * node->ne[3] == 1;
    return is_long && node->src[0]->type == GGML_TYPE_Q8_0 && has_plain_sources(node) ? tiled_product : product_kernel(node);
}
