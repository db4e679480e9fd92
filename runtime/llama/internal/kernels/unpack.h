// Blocks of weights, unpacked for tiled.h. A new type needs one function here, and its line in tiles_for.
#pragma once

// Unpacked is a block whose weight i is scales[i / group] * (quants[i] - bias) - offsets[i / group]. Quants are
// unsigned bytes, up to the largest.
template <int block_length, int group_length, int largest_quant, int quant_bias, bool with_offsets> struct Unpacked {
    using Layout = Unpacked;
    static constexpr int length = block_length, group = group_length, groups = length / group;
    static constexpr int largest = largest_quant, bias = quant_bias;
    static constexpr bool has_offsets = with_offsets;

    __m256i quants[length / 32];
    float scales[groups], offsets[groups];
};

// WidenedBlock is a block as floats.
template <int block_length> struct WidenedBlock {
    using Layout = WidenedBlock;
    static constexpr int length = block_length;

    alignas(64) float weights[length];
};

namespace unpack {

INLINE __m256i repeated(char value) { return _mm256_set1_epi8(value); }

// Returns so many bits of each byte, from a bit on.
INLINE __m256i bits(__m256i v, int first, int count) { return _mm256_srli_epi16(v, first) & repeated((1 << count) - 1); }

// Returns the low nibbles of 16 bytes, and then the high ones.
INLINE __m256i nibbles(const uint8_t *from) {
    return _mm256_srlv_epi64(_mm256_broadcastsi128_si256(load16(from)), _mm256_setr_epi64x(0, 0, 4, 4)) & repeated(15);
}

INLINE __m256i levels(__m128i table, char bias, const uint8_t *from) {
    return _mm256_shuffle_epi8(_mm256_add_epi8(_mm256_broadcastsi128_si256(table), repeated(bias)), nibbles(from));
}

// Returns 16 in each byte whose bit is set among 32.
INLINE __m256i fifth_bits(const uint8_t *from) {
    constexpr int64_t ones = 0x0101010101010101;
    const __m256i own = _mm256_set1_epi64x(0x8040201008040201);
    const __m256i spread = _mm256_shuffle_epi8(_mm256_set1_epi32(read<int32_t>(from)), _mm256_setr_epi64x(0, ones, 2 * ones, 3 * ones));
    return _mm256_cmpeq_epi8(spread & own, own) & repeated(16);
}

INLINE void scale_eight(float *out, __m256i steps, float scale) { _mm256_storeu_ps(out, _mm256_cvtepi32_ps(steps) * _mm256_set1_ps(scale)); }
INLINE void scale_eight(float *out, uint64_t bytes, float scale) { scale_eight(out, _mm256_cvtepi8_epi32(_mm_cvtsi64_si128(bytes)), scale); }
INLINE void scale_sixteen(float *out, __m128i bytes, float scale) {
    scale_eight(out, bytes[0], scale);
    scale_eight(out + 8, bytes[1], scale);
}

struct Q2K : Unpacked<k_length, 16, 3, 0, true> {
    static constexpr int size = q2k_size;

    INLINE void set(const uint8_t *block) {
        UNROLL for (int i = 0; i < 8; i++) { quants[i] = bits(load32(block + 16 + i / 4 * 32), i % 4 * 2, 2); }
        const __m256i both = nibbles(block);
        scale_sixteen(scales, _mm256_castsi256_si128(both), half_at(block + 80));
        scale_sixteen(offsets, _mm256_extracti128_si256(both, 1), half_at(block + 82));
    }
};

struct Q3K : Unpacked<k_length, 16, 7, 4, false> {
    static constexpr int size = q3k_size;

    INLINE void set(const uint8_t *block) {
        UNROLL for (int i = 0; i < 8; i++) {
            quants[i] = bits(load32(block + 32 + i / 4 * 32), i % 4 * 2, 2) | _mm256_slli_epi16(bits(load32(block), i, 1), 2);
        }
        scale_sixteen(scales, q3k_steps(block), half_at(block + 108));
    }
};

template <bool five> struct Q4Or5K : Unpacked<k_length, 32, five ? 31 : 15, 0, true> {
    static constexpr int size = five ? q5k_size : q4k_size;

    INLINE void set(const uint8_t *block) {
        UNROLL for (int i = 0; i < 8; i++) {
            this->quants[i] = bits(load32(block + size - 128 + i / 2 * 32), i % 2 * 4, 4);
            if (five) {
                this->quants[i] |= _mm256_slli_epi16(bits(load32(block + 16), i, 1), 4);
            }
        }
        scale_eight(this->scales, steps_of(block), half_at(block));
        scale_eight(this->offsets, offsets_of(block), half_at(block + 2));
    }
};

struct Q6K : Unpacked<k_length, 16, 63, 32, false> {
    static constexpr int size = q6k_size;

    INLINE void set(const uint8_t *block) {
        UNROLL for (int i = 0; i < 8; i++) {
            const __m256i low = bits(load32(block + i / 4 * 64 + i % 2 * 32), i % 4 / 2 * 4, 4);
            quants[i] = low | _mm256_slli_epi16(bits(load32(block + 128 + i / 4 * 32), i % 4 * 2, 2), 4);
        }
        scale_sixteen(scales, load16(block + 192), half_at(block + 208));
    }
};

struct IQ4XS : Unpacked<k_length, 32, 255, 128, false> {
    static constexpr int size = iq4xs_size;

    INLINE void set(const uint8_t *block) {
        UNROLL for (int i = 0; i < 8; i++) { quants[i] = levels(nonlinear_levels(), -128, block + 8 + 16 * i); }
        scale_eight(scales, iq4xs_steps(block), half_at(block));
    }
};

// Q4_0, Q4_1, Q5_0 and Q5_1.
template <int width, bool offset> struct Linear : Unpacked<32, 32, (1 << width) - 1, offset ? 0 : 1 << (width - 1), offset> {
    static constexpr int size = (width == 5 ? q5_size : q4_size) + 2 * offset;

    INLINE void set(const uint8_t *block) {
        this->quants[0] = nibbles(block + size - 16);
        if (width == 5) {
            this->quants[0] |= fifth_bits(block + size - 20);
        }
        this->scales[0] = half_at(block);
        this->offsets[0] = offset ? -half_at(block + 2) : 0;
    }
};

struct Q8 : Unpacked<32, 32, 255, 128, false> {
    static constexpr int size = q8_size;

    INLINE void set(const uint8_t *block) {
        quants[0] = load32(block + 2) ^ repeated(-128);
        scales[0] = half_at(block);
    }
};

struct IQ4NL : Unpacked<32, 32, 255, 128, false> {
    static constexpr int size = q4_size;

    INLINE void set(const uint8_t *block) {
        quants[0] = levels(nonlinear_levels(), -128, block + 2);
        scales[0] = half_at(block);
    }
};

struct MXFP4 : Unpacked<32, 32, 24, 12, false> {
    static constexpr int size = mxfp4_size;

    INLINE void set(const uint8_t *block) {
        quants[0] = levels(mxfp4_levels(), 12, block + 1);
        scales[0] = mxfp4_scale(block);
    }
};

template <ggml_type type> struct Unquantized : WidenedBlock<32> {
    static constexpr int size = length * (type == GGML_TYPE_F32 ? 4 : 2);

    INLINE void set(const uint8_t *block) {
        UNROLL for (int i = 0; i < length; i += 8) {
            const uint8_t *from = block + i * size / length;
            if (type == GGML_TYPE_F16) {
                _mm256_store_ps(weights + i, _mm256_cvtph_ps(load16(from)));
            } else if (type == GGML_TYPE_BF16) {
                _mm256_store_ps(weights + i, _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_cvtepu16_epi32(load16(from)), 16)));
            } else {
                _mm256_store_ps(weights + i, _mm256_castsi256_ps(load32(from)));
            }
        }
    }
};

// A type that is built on tables, which only the engine has.
template <ggml_type type, int block_size> struct ByEngine : WidenedBlock<k_length> {
    static constexpr int size = block_size;

    INLINE void set(const uint8_t *block) { ggml_get_type_traits(type)->to_float(block, weights, length); }
};

using IQ1S = ByEngine<GGML_TYPE_IQ1_S, 50>;
using IQ1M = ByEngine<GGML_TYPE_IQ1_M, 56>;
using IQ2XXS = ByEngine<GGML_TYPE_IQ2_XXS, 66>;
using IQ2XS = ByEngine<GGML_TYPE_IQ2_XS, 74>;
using IQ2S = ByEngine<GGML_TYPE_IQ2_S, 82>;
using IQ3XXS = ByEngine<GGML_TYPE_IQ3_XXS, 98>;
using IQ3S = ByEngine<GGML_TYPE_IQ3_S, 110>;

} // namespace unpack
