// How the engine lays out blocks of weights. A format, in formats_*.h, adds how a block is unpacked, how the
// activations that meet it are quantized to eight bits (in the same groups as the engine does), and how the two
// are multiplied.
#pragma once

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
