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
