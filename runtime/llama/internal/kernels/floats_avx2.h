// Vectors of floats, for products and attention. floats_avx512.h has the same names, and says what they do.
#pragma once

using Floats = __m256;
constexpr int lanes = 8;

INLINE Floats load(const float *aligned) { return _mm256_load_ps(aligned); }
INLINE void store(float *aligned, Floats v) { _mm256_store_ps(aligned, v); }
INLINE Floats splat(float value) { return _mm256_set1_ps(value); }
INLINE Floats widen_halves(const void *from) { return _mm256_cvtph_ps(load16(from)); }
INLINE Floats widen_bytes(const void *from) {
    return _mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(_mm_cvtsi64_si128(read<int64_t>(from))));
}

INLINE Floats fused(Floats a, Floats b, Floats addend) { return _mm256_fmadd_ps(a, b, addend); }
INLINE Floats larger(Floats a, Floats b) { return _mm256_max_ps(a, b); }
INLINE Floats nearest(Floats v) { return _mm256_round_ps(v, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC); }

// The power must be that of a normal float.
INLINE Floats times_two_to(Floats v, Floats whole) {
    __m256i exponent = _mm256_add_epi32(_mm256_cvtps_epi32(whole), _mm256_set1_epi32(127));
    return v * _mm256_castsi256_ps(_mm256_slli_epi32(exponent, 23));
}

INLINE float sum_of(Floats v) {
    __m128 four = _mm256_castps256_ps128(v) + _mm256_extractf128_ps(v, 1), two = four + _mm_movehl_ps(four, four);
    return _mm_cvtss_f32(_mm_add_ss(two, _mm_movehdup_ps(two)));
}

INLINE float largest_of(Floats v) {
    __m128 four = _mm_max_ps(_mm256_castps256_ps128(v), _mm256_extractf128_ps(v, 1));
    __m128 two = _mm_max_ps(four, _mm_movehl_ps(four, four));
    return _mm_cvtss_f32(_mm_max_ss(two, _mm_movehdup_ps(two)));
}

INLINE bool any_above(Floats v, float limit) { return _mm256_movemask_ps(_mm256_cmp_ps(v, splat(limit), _CMP_GT_OQ)); }
INLINE Floats zero_up_to(float limit, Floats x, Floats v) { return _mm256_and_ps(_mm256_cmp_ps(x, splat(limit), _CMP_NLE_UQ), v); }

INLINE uint32_t halves_but(uint16_t bits, const uint16_t *halves) {
    __m256i same = _mm256_set1_epi16(short(bits));
    __m256i equal = _mm256_packs_epi16(_mm256_cmpeq_epi16(load32(halves), same), _mm256_cmpeq_epi16(load32(halves + 16), same));
    return ~_mm256_movemask_epi8(_mm256_permute4x64_epi64(equal, 0xd8));
}

INLINE Floats sum_each(Floats (&v)[lanes]) {
    UNROLL for (int i = 0; i < 4; i++) {
        v[i] = _mm256_unpacklo_ps(v[2 * i], v[2 * i + 1]) + _mm256_unpackhi_ps(v[2 * i], v[2 * i + 1]);
    }
    UNROLL for (int i = 0; i < 2; i++) {
        v[i] = _mm256_shuffle_ps(v[2 * i], v[2 * i + 1], 0x44) + _mm256_shuffle_ps(v[2 * i], v[2 * i + 1], 0xee);
    }
    return _mm256_blend_ps(v[0], v[1], 0xf0) + _mm256_permute2f128_ps(v[0], v[1], 0x21);
}
