// How the engine lays out blocks of weights. unpack.h unpacks them for tiles. A format, in formats_*.h, does so for
// single rows, and adds how the activations that meet it are quantized to eight bits, and how the two are multiplied.
#pragma once

// Q2_K: 16 bytes with a step in the low nibble and an offset in the high one, two runs of 32 bytes with four planes
// of two bits, and two halves (scale, and that of the offsets). Weight i is
// scale * steps[i / 16] * quants[i] - offset_scale * offsets[i / 16].
constexpr int q2k_size = 84;

// Q3_K: 32 bytes whose bit n is the third bit of the nth 32 quants, two runs as in Q2_K, the low nibbles and then the
// top two bits of 16 steps that count from -32, and a half (scale). Quants count from -4.
constexpr int q3k_size = 110;

// Q4_K: two halves (scale, and that of the offsets), 12 bytes with eight 6-bit steps and offsets, and four runs
// of 32 bytes, each with 32 quants in its low nibbles and the next 32 in its high ones. Weight i is
// scale * steps[i / 32] * quants[i] - offset_scale * offsets[i / 32].
constexpr int q4k_size = 144;

// Q5_K: as Q4_K, with 32 bytes before the nibbles whose bit n is the fifth bit of the nth 32 quants.
constexpr int q5k_size = 176;

// Q6_K: 128 bytes of nibbles, 64 with the top two bits, 16 signed steps and a half (scale). Weight i is
// scale * steps[i / 16] * (quants[i] - 32).
constexpr int q6k_size = 210;

// Q8_0: a half (scale) and 32 signed bytes.
constexpr int q8_size = 34;

// Q4_0 and IQ4_NL: a half (scale), and 16 bytes whose low nibbles come first and whose high ones follow. A nibble counts
// from -8, or names one of the nonlinear levels.
constexpr int q4_size = 18;

// Q5_0: a half (scale), 32 fifth bits and the nibbles. Quants count from -16.
constexpr int q5_size = 22;

// Q4_1 and Q5_1: with a second half after the scale, from which the weights count.
constexpr int q4_1_size = q4_size + 2, q5_1_size = q5_size + 2;

// MXFP4: the exponent of a power of two, and nibbles that are floats.
constexpr int mxfp4_size = 17;

// IQ4_XS: a half (scale), the top two bits and then the low nibbles of eight steps that count from -32, and eight runs
// of nibbles as in IQ4_NL.
constexpr int iq4xs_size = 136;

// The weights in a block of a K format.
constexpr int k_length = 256;

// Four values are the low bits of first's bytes, and four more join its top bits to rest's low nibbles.
INLINE uint64_t six_bit_values(uint32_t first, uint32_t rest) {
    return (first & 0x3f3f3f3f) | uint64_t((rest & 0x0f0f0f0f) | (first >> 2 & 0x30303030)) << 32;
}

// These return the eight steps and the eight offsets of a Q4_K or Q5_K block, a byte each.
INLINE uint64_t steps_of(const uint8_t *block) { return six_bit_values(read<uint32_t>(block + 4), read<uint32_t>(block + 12)); }
INLINE uint64_t offsets_of(const uint8_t *block) { return six_bit_values(read<uint32_t>(block + 8), read<uint32_t>(block + 12) >> 4); }

INLINE float half_at(const void *from) { return _cvtsh_ss(read<uint16_t>(from)); }
INLINE __m128i load16(const void *from) { return _mm_loadu_si128(static_cast<const __m128i *>(from)); }
INLINE __m256i load32(const void *from) { return _mm256_loadu_si256(static_cast<const __m256i *>(from)); }

INLINE __m128i nonlinear_levels() { return _mm_setr_epi8(-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113); }

// MXFP4's levels are doubled to make them whole, and its scale is halved.
INLINE __m128i mxfp4_levels() { return _mm_setr_epi8(0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12); }
INLINE float mxfp4_scale(const uint8_t *block) {
    const uint32_t bits = uint32_t(*block) << 23;
    return read<float>(&bits) / 2;
}

// These return a block's steps, signed.
INLINE __m128i q3k_steps(const uint8_t *block) {
    const uint64_t nibbles = read<uint64_t>(block + 96);
    const __m128i low = _mm_set_epi64x(nibbles >> 4, nibbles) & _mm_set1_epi8(15);
    const __m128i top = _mm_srlv_epi32(_mm_set1_epi32(read<int32_t>(block + 104)), _mm_setr_epi32(0, 2, 4, 6)) & _mm_set1_epi8(3);
    return _mm_sub_epi8(low | _mm_slli_epi16(top, 4), _mm_set1_epi8(32));
}
INLINE __m256i iq4xs_steps(const uint8_t *block) {
    const __m256i low = _mm256_srlv_epi32(_mm256_set1_epi32(read<int32_t>(block + 4)), _mm256_setr_epi32(0, 4, 8, 12, 16, 20, 24, 28));
    const __m256i top = _mm256_srlv_epi32(_mm256_set1_epi32(read<int32_t>(block)), _mm256_setr_epi32(12, 14, 16, 18, 20, 22, 24, 26));
    return _mm256_sub_epi32((low & _mm256_set1_epi32(15)) | (top & _mm256_set1_epi32(48)), _mm256_set1_epi32(32));
}

// Returns the sum of 16 or 32 signed bytes.
template <int count> INLINE int32_t sum_of_bytes(const int8_t *from) {
    __m128i sums = _mm_setzero_si128();
    UNROLL for (int i = 0; i < count; i += 16) { sums += _mm_sad_epu8(load16(from + i) ^ _mm_set1_epi8(-128), _mm_setzero_si128()); }
    return sums[0] + sums[1] - 128 * count;
}
