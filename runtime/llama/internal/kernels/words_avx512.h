// Vectors of 32-bit words, each with a few quants, for tiled.h. words_avx2.h has the same names.
#pragma once

using Words = __m512i;
constexpr int block_words = 8; // for 32 quants
constexpr int tile_tokens = 6; // whose sums stay in registers

// TokenBlock is 32 activations of one token.
struct TokenBlock {
    int8_t quants[32];
    float scale;
    int32_t correction; // for weights that are raised by 128, since the instruction wants one side unsigned

    INLINE void set(const float *values) {
        scale = quantize(values, 32, quants);
        const __m256i eights = _mm256_sad_epu8(load32(quants) ^ _mm256_set1_epi8(-128), _mm256_setzero_si256());
        const __m128i sixteens = _mm256_castsi256_si128(eights) + _mm256_extracti128_si256(eights, 1);
        correction = -128 * int32_t(sixteens[0] + sixteens[1] - 32 * 128);
    }

    // Returns what a sum of products with this block begins as.
    INLINE Words start() const { return _mm512_set1_epi32(correction); }
    INLINE Words broadcast(int word) const { return _mm512_set1_epi32(read<int32_t>(quants + 4 * word)); }
};

// Written as assembly because GCC copies the intrinsic's sum from register to register, and then spills it.
INLINE void add_products(Words &sum, Words weights, Words activations) {
    asm("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(weights), "v"(activations));
}

INLINE Floats to_floats(Words v) { return _mm512_cvtepi32_ps(v); }

// Reads 32 signed bytes at an offset in each row. Lane n of vector i gets the ith word of row n.
INLINE void interleave_rows(const uint8_t *const (&rows)[lanes], int64_t offset, Words (&out)[block_words]) {
    UNROLL for (int half = 0; half < 2; half++) {
        Words v[4];
        UNROLL for (int i = 0; i < 4; i++) {
            const int64_t at = offset + 16 * half;
            const __m256i low = _mm256_setr_m128i(load16(rows[i] + at), load16(rows[i + 4] + at));
            const __m256i high = _mm256_setr_m128i(load16(rows[i + 8] + at), load16(rows[i + 12] + at));
            v[i] = halves(low, high) ^ bytes(-128);
        }
        const Words first[] = {_mm512_unpacklo_epi32(v[0], v[1]), _mm512_unpackhi_epi32(v[0], v[1])};
        const Words second[] = {_mm512_unpacklo_epi32(v[2], v[3]), _mm512_unpackhi_epi32(v[2], v[3])};
        UNROLL for (int i = 0; i < 2; i++) {
            out[4 * half + 2 * i] = _mm512_unpacklo_epi64(first[i], second[i]);
            out[4 * half + 2 * i + 1] = _mm512_unpackhi_epi64(first[i], second[i]);
        }
    }
}
