// Vectors of floats, for products and attention. floats_avx2.h has the same names.
#pragma once

using Floats = __m512;
constexpr int lanes = 16;

INLINE Floats load(const float *aligned) { return _mm512_load_ps(aligned); }
INLINE void store(float *aligned, Floats v) { _mm512_store_ps(aligned, v); }
INLINE Floats splat(float value) { return _mm512_set1_ps(value); }
INLINE Floats widen_halves(const void *from) { return _mm512_cvtph_ps(load32(from)); }
INLINE Floats widen_bytes(const void *from) { return _mm512_cvtepi32_ps(_mm512_cvtepi8_epi32(load16(from))); }

INLINE Floats fused(Floats a, Floats b, Floats addend) { return _mm512_fmadd_ps(a, b, addend); }
INLINE Floats larger(Floats a, Floats b) { return _mm512_max_ps(a, b); }
INLINE Floats nearest(Floats v) { return _mm512_roundscale_ps(v, _MM_FROUND_TO_NEAREST_INT); }
INLINE Floats times_two_to(Floats v, Floats whole) { return _mm512_scalef_ps(v, whole); }
INLINE float sum_of(Floats v) { return _mm512_reduce_add_ps(v); }
INLINE float largest_of(Floats v) { return _mm512_reduce_max_ps(v); }
INLINE bool any_above(Floats v, float limit) { return _mm512_cmp_ps_mask(v, splat(limit), _CMP_GT_OQ); }

// Returns v, with zero in the lanes where x is at most the limit.
INLINE Floats zero_up_to(float limit, Floats x, Floats v) {
    return _mm512_maskz_mov_ps(_mm512_cmp_ps_mask(x, splat(limit), _CMP_NLE_UQ), v);
}

// Returns a bit for each of 32 halves, which is set if it has other bits than these.
INLINE uint32_t halves_but(uint16_t bits, const uint16_t *halves) {
    return _mm512_cmpneq_epi16_mask(_mm512_loadu_si512(halves), _mm512_set1_epi16(short(bits)));
}

// Returns a vector whose lane i is the sum of the lanes of v[i].
INLINE Floats sum_each(Floats (&v)[lanes]) {
    UNROLL for (int i = 0; i < 8; i++) {
        v[i] = _mm512_unpacklo_ps(v[2 * i], v[2 * i + 1]) + _mm512_unpackhi_ps(v[2 * i], v[2 * i + 1]);
    }
    UNROLL for (int i = 0; i < 4; i++) {
        v[i] = _mm512_shuffle_ps(v[2 * i], v[2 * i + 1], 0x44) + _mm512_shuffle_ps(v[2 * i], v[2 * i + 1], 0xee);
    }
    UNROLL for (int count = 2; count > 0; count--) {
        UNROLL for (int i = 0; i < count; i++) {
            v[i] = _mm512_shuffle_f32x4(v[2 * i], v[2 * i + 1], 0x88) + _mm512_shuffle_f32x4(v[2 * i], v[2 * i + 1], 0xdd);
        }
    }
    return v[0];
}
