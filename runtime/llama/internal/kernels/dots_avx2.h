// A tile's sums of products, for tiles.h, with AVX2 alone.
#pragma once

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
