// A tile's sums of products, for tiles.h, with AVX2 alone.
#pragma once

// The instruction for bytes adds pairs of products in 16 bits, which small quants leave room to go on adding in.
template <typename Block, bool is_small = (Block::largest < 128)> struct DotsOf : ByteDots<Block> {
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
                        const Words before = word < run ? _mm256_set1_epi32(DotsOf::has_starts ? x[t].starts[g] : 0) : dots[t][v];
                        dots[t][v] = _mm256_add_epi32(before, _mm256_madd_epi16(pairs[t][v], _mm256_set1_epi16(1)));
                    }
                }
            }
        }
    }
};

// Returns the nth 16 weights of a block, in 16 bits each.
template <typename Block> INLINE Words widened(const Block &block, int n) {
    const __m128i narrow = load16(reinterpret_cast<const char *>(block.quants) + 16 * n);
    return _mm256_sub_epi16(_mm256_cvtepu8_epi16(narrow), _mm256_set1_epi16(Block::bias));
}

// IQ4_XS as one group. A level times its step fits 16 bits, so the sums meet a scale only once a block.
struct SteppedIQ4XS : Unpacked<k_length, k_length, 255, 128, false> {
    static constexpr int size = iq4xs_size;

    int32_t steps[8];

    INLINE void set(const uint8_t *block) {
        UNROLL for (int i = 0; i < 8; i++) { quants[i] = unpack::levels(nonlinear_levels(), -128, block + 8 + 16 * i); }
        _mm256_storeu_si256(reinterpret_cast<__m256i *>(steps), iq4xs_steps(block));
        scales[0] = half_at(block);
    }
};

INLINE Words widened(const SteppedIQ4XS &block, int n) {
    return _mm256_mullo_epi16(widened<SteppedIQ4XS::Layout>(block, n), _mm256_set1_epi16(block.steps[n / 2]));
}

template <> struct Preferred<unpack::IQ4XS> {
    using Unpacking = SteppedIQ4XS;
};

// Whole bytes could overflow the instruction for bytes, so they are widened. Multipliers are scarcer than adders, and
// Winograd's identity halves their work: with weights a and b and activations x and y, ax + by = (a + y)(b + x) - ab - xy,
// whose last two terms are summed beforehand.
template <typename Block> struct DotsOf<Block, false> {
    using Quant = int16_t;
    static constexpr int half = Block::group / 4;    // a word meets the one that is so many further on
    static constexpr int group_words = 2 * half + 1; // the last is the sum of the terms ab
    static constexpr bool has_starts = true;

    // Returns minus the sum of the terms xy.
    static INLINE int32_t start(const int8_t *quants) {
        int32_t sum = 0;
        for (int i = 0; i < 2 * half; i++) {
            sum += quants[i] * quants[i + 2 * half];
        }
        return -sum;
    }

    template <typename Type> static INLINE void arrange(const Type (&blocks)[lanes], Words *out) {
        for (int g = 0; g < Block::groups; g++, out += group_words) {
            Words wide[lanes][Block::group / 16];
            for (int i = 0; i < lanes; i++) {
                UNROLL for (int j = 0; j < Block::group / 16; j++) { wide[i][j] = widened(blocks[i], g * Block::group / 16 + j); }
            }
            transpose<2 * half>(wide, sizeof wide[0], out);
            Words sum = _mm256_setzero_si256();
            UNROLL for (int word = 0; word < half; word++) { sum = _mm256_add_epi32(sum, _mm256_madd_epi16(out[word], out[word + half])); }
            out[2 * half] = sum;
        }
    }

    template <int count, int words, typename Token>
    static INLINE void compute(const Words (&weights)[band_vectors][words], const Token *x, int g, Words (&dots)[quantized_tile_tokens][band_vectors]) {
        UNROLL for (int t = 0; t < quantized_tile_tokens; t++) {
            const Words start = everywhere(x[t].starts + g);
            UNROLL for (int v = 0; v < band_vectors; v++) { dots[t][v] = _mm256_sub_epi32(start, weights[v][g * count + 2 * half]); }
        }
        _Pragma("GCC unroll 8") for (int word = 0; word < half; word++) {
            Words first_weights[band_vectors], second_weights[band_vectors];
            hold(weights, g * count + word, first_weights);
            hold(weights, g * count + word + half, second_weights);
            UNROLL for (int t = 0; t < quantized_tile_tokens; t++) {
                const Quant *quants = x[t].quants + g * Block::group + 2 * word;
                const Words first = everywhere(quants), second = everywhere(quants + 2 * half);
                UNROLL for (int v = 0; v < band_vectors; v++) {
                    const Words products = _mm256_madd_epi16(_mm256_add_epi16(first_weights[v], second), _mm256_add_epi16(second_weights[v], first));
                    dots[t][v] = _mm256_add_epi32(dots[t][v], products);
                    asm volatile("" : "+x"(dots[t][v]));
                }
            }
        }
    }
};
