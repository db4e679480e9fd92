// Vectors of 32-bit words, each with a few quants, for tiles.h. words_avx2.h has the same names.
#pragma once

using Words = __m512i;

// A tile has so many vectors of rows, by so many tokens.
constexpr int band_vectors = 2, quantized_tile_tokens = 6;

INLINE Floats to_floats(Words v) { return _mm512_cvtepi32_ps(v); }

// Writes so many values as signed bytes, and returns the scale that restores them.
template <int count> INLINE float quantize_bytes(const float *values, int8_t *quants) { return quantize(values, count, quants); }

// Writes, or adds, at most so many of a vector's first lanes.
INLINE void put(float *to, Floats v, int64_t count, bool adds) {
    const __mmask16 mask = (1 << least(count, lanes)) - 1;
    _mm512_mask_storeu_ps(to, mask, adds ? v + _mm512_maskz_loadu_ps(mask, to) : v);
}

// Reads so many words, a multiple of four, from each of some rows. Lane n of vector i gets the ith word of row n.
template <int count, typename Vector> INLINE void transpose(const void *rows, size_t stride, Vector *out) {
    for (int word = 0; word < count; word += 4) {
        Words v[4];
        UNROLL for (int i = 0; i < 4; i++) {
            const char *row = static_cast<const char *>(rows) + 4 * word + i * stride;
            v[i] = _mm512_castsi128_si512(load16(row));
            UNROLL for (int j = 1; j < 4; j++) { v[i] = _mm512_mask_broadcast_i32x4(v[i], 15 << 4 * j, load16(row + 4 * j * stride)); }
        }
        Sixteens::arrange(v);
        UNROLL for (int i = 0; i < 4; i++) { out[word + i] = Vector(v[i]); }
    }
}
