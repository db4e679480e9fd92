// Vectors of 32-bit words, for tiles.h. words_avx512.h has the same names, and says what they do.
#pragma once

using Words = __m256i;

constexpr int band_vectors = 2, quantized_tile_tokens = 4;

INLINE Floats to_floats(Words v) { return _mm256_cvtepi32_ps(v); }

// The instruction for floats needs no arithmetic unit on AMD's processors.
INLINE Words everywhere(const void *word) { return Words(_mm256_broadcast_ss(static_cast<const float *>(word))); }

template <int count> INLINE float quantize_bytes(const float *values, int8_t *quants) {
    return quantize<count / 32>(values, reinterpret_cast<__m256i *>(quants));
}

INLINE void put(float *to, Floats v, int64_t count, bool adds) {
    if (count >= lanes) { // masked stores are slow on AMD's processors
        _mm256_storeu_ps(to, adds ? v + _mm256_loadu_ps(to) : v);
        return;
    }
    const __m256i mask = _mm256_cmpgt_epi32(_mm256_set1_epi32(count), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
    _mm256_maskstore_ps(to, mask, adds ? v + _mm256_maskload_ps(to, mask) : v);
}

template <int count, typename Vector> INLINE void transpose(const void *rows, size_t stride, Vector *out) {
    for (int word = 0; word < count; word += 4) {
        Words v[4];
        UNROLL for (int i = 0; i < 4; i++) {
            const uint8_t *row = static_cast<const uint8_t *>(rows) + 4 * word + i * stride;
            v[i] = load_halves(row, row + 4 * stride);
        }
        const Words first[] = {_mm256_unpacklo_epi32(v[0], v[1]), _mm256_unpackhi_epi32(v[0], v[1])};
        const Words second[] = {_mm256_unpacklo_epi32(v[2], v[3]), _mm256_unpackhi_epi32(v[2], v[3])};
        UNROLL for (int i = 0; i < 2; i++) {
            out[word + 2 * i] = Vector(_mm256_unpacklo_epi64(first[i], second[i]));
            out[word + 2 * i + 1] = Vector(_mm256_unpackhi_epi64(first[i], second[i]));
        }
    }
}

// Loads a word of each row for all of a tile's tokens. GCC would load them again for each.
template <int words> INLINE void hold(const Words (&weights)[band_vectors][words], int word, Words (&held)[band_vectors]) {
    UNROLL for (int v = 0; v < band_vectors; v++) {
        held[v] = weights[v][word];
        asm("" : "+x"(held[v]));
    }
}

// The instruction for bytes adds pairs of products in 16 bits, which small quants leave room to go on adding in.
template <typename Block, bool is_small = (Block::largest < 128)> struct DotsOf {
    using Quant = int8_t;
    static constexpr bool is_biased = Block::bias != 0;

    template <typename Type> static INLINE void arrange(const Type (&blocks)[lanes], Words *out) {
        transpose<Block::length / 4>(blocks[0].quants, sizeof(Type), out);
    }

    template <int count, int words, typename Token>
    static INLINE void compute(const Words (&weights)[band_vectors][words], const Token *x, int g, Words (&dots)[quantized_tile_tokens][band_vectors]) {
        constexpr int run = INT16_MAX / (2 * Block::largest * 127); // words whose sum fits
        Words pairs[quantized_tile_tokens][band_vectors];
        UNROLL for (int word = 0; word < count; word++) {
            Words held[band_vectors];
            hold(weights, g * count + word, held);
            UNROLL for (int t = 0; t < quantized_tile_tokens; t++) {
                const Words quants = everywhere(x[t].quants + 4 * (g * count + word));
                UNROLL for (int v = 0; v < band_vectors; v++) {
                    const Words products = _mm256_maddubs_epi16(held[v], quants);
                    pairs[t][v] = word % run == 0 ? products : _mm256_add_epi16(pairs[t][v], products);
                    asm volatile("" : "+x"(pairs[t][v])); // or GCC puts the additions off, and spills the products
                    if (word % run == run - 1 || word == count - 1) {
                        const Words before = word < run ? _mm256_set1_epi32(is_biased ? x[t].starts[g] : 0) : dots[t][v];
                        dots[t][v] = _mm256_add_epi32(before, _mm256_madd_epi16(pairs[t][v], _mm256_set1_epi16(1)));
                    }
                }
            }
        }
    }
};

// Whole bytes could overflow it, so they are widened to 16 bits.
template <typename Block> struct DotsOf<Block, false> {
    using Quant = int16_t;
    static constexpr bool is_biased = false;

    template <typename Type> static INLINE void arrange(const Type (&blocks)[lanes], Words *out) {
        Words wide[lanes][Block::length / 16];
        for (int i = 0; i < lanes; i++) {
            UNROLL for (int j = 0; j < Block::length / 16; j++) {
                const __m128i narrow = load16(reinterpret_cast<const char *>(blocks[i].quants) + 16 * j);
                wide[i][j] = _mm256_sub_epi16(_mm256_cvtepu8_epi16(narrow), _mm256_set1_epi16(Block::bias));
            }
        }
        transpose<Block::length / 2>(wide, sizeof wide[0], out);
    }

    template <int count, int words, typename Token>
    static INLINE void compute(const Words (&weights)[band_vectors][words], const Token *x, int g, Words (&dots)[quantized_tile_tokens][band_vectors]) {
        UNROLL for (int word = 0; word < count; word++) {
            Words held[band_vectors];
            hold(weights, g * count + word, held);
            UNROLL for (int t = 0; t < quantized_tile_tokens; t++) {
                const Words quants = everywhere(x[t].quants + 2 * (g * count + word));
                UNROLL for (int v = 0; v < band_vectors; v++) {
                    const Words products = _mm256_madd_epi16(held[v], quants);
                    dots[t][v] = word == 0 ? products : _mm256_add_epi32(dots[t][v], products);
                    asm volatile("" : "+x"(dots[t][v]));
                }
            }
        }
    }
};
