// Vectors of 32-bit words, for tiled.h. words_avx512.h has the same names, and says what they do. Here a quant takes
// 16 bits: products of whole bytes could overflow the one instruction for them.
#pragma once

using Words = __m256i;
constexpr int block_words = 16;
constexpr int tile_tokens = 4;

struct TokenBlock {
    int16_t quants[32];
    float scale;

    INLINE void set(const float *values) {
        __m256i narrow;
        scale = quantize<1>(values, &narrow);
        const Words wide[] = {_mm256_cvtepi8_epi16(_mm256_castsi256_si128(narrow)), _mm256_cvtepi8_epi16(_mm256_extracti128_si256(narrow, 1))};
        memcpy(quants, wide, sizeof quants);
    }

    INLINE Words start() const { return _mm256_setzero_si256(); }
    INLINE Words broadcast(int word) const { return _mm256_set1_epi32(read<int32_t>(quants + 2 * word)); }
};

// The empty assembly keeps the compiler from putting the additions off, for which it would spill the products.
INLINE void add_products(Words &sum, Words weights, Words activations) {
    sum = _mm256_add_epi32(sum, _mm256_madd_epi16(weights, activations));
    asm("" : "+x"(sum));
}

INLINE Floats to_floats(Words v) { return _mm256_cvtepi32_ps(v); }

INLINE void interleave_rows(const uint8_t *const (&rows)[lanes], int64_t offset, Words (&out)[block_words]) {
    UNROLL for (int quarter = 0; quarter < 4; quarter++) {
        Words v[4];
        UNROLL for (int i = 0; i < 4; i++) {
            const int64_t at = offset + 8 * quarter;
            v[i] = _mm256_cvtepi8_epi16(_mm_set_epi64x(read<int64_t>(rows[i + 4] + at), read<int64_t>(rows[i] + at)));
        }
        const Words first[] = {_mm256_unpacklo_epi32(v[0], v[1]), _mm256_unpackhi_epi32(v[0], v[1])};
        const Words second[] = {_mm256_unpacklo_epi32(v[2], v[3]), _mm256_unpackhi_epi32(v[2], v[3])};
        UNROLL for (int i = 0; i < 2; i++) {
            out[4 * quarter + 2 * i] = _mm256_unpacklo_epi64(first[i], second[i]);
            out[4 * quarter + 2 * i + 1] = _mm256_unpackhi_epi64(first[i], second[i]);
        }
    }
}
