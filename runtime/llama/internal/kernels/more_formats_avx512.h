// The weight formats for AVX-512 of fewer than four bits, or whose nibbles name levels; and the table of them all.
#pragma once

// Returns the quants of the ith 64 weights, from two runs of 32 bytes with four planes of two bits.
INLINE __m512i two_bits(const uint8_t *runs, int i) {
    return _mm512_srlv_epi32(load32_twice(runs + i / 2 * 32), shifts(i % 2 * 4, i % 2 * 4 + 2)) & bytes(3);
}

struct Q2K : KFormat {
    static constexpr int size = q2k_size;

    INLINE void unpack(const uint8_t *block) {
        UNROLL for (int i = 0; i < 4; i++) { quants[i] = two_bits(block + 16, i); }
        set_steps(_mm256_cvtepu8_epi16(load16(block)) & _mm256_set1_epi16(15));
        scale = splat(half_at(block + 80));
        offsets = _mm512_cvtepi32_ps(_mm512_srli_epi32(_mm512_cvtepu8_epi32(load16(block)), 4)) * splat(half_at(block + 82));
    }
};

struct Q3K : KFormat {
    static constexpr int size = q3k_size;

    INLINE void unpack(const uint8_t *block) {
        const __m512i thirds = load32_twice(block);
        UNROLL for (int i = 0; i < 4; i++) {
            // Rotating brings each byte's own bit to the third place.
            const __m512i third = _mm512_rorv_epi32(thirds, shifts((2 * i - 2) & 31, (2 * i - 1) & 31));
            quants[i] = two_bits(block + 32, i) | (third & bytes(4));
        }
        const __m128i sixteen = q3k_steps(block);
        set_steps(_mm256_cvtepi8_epi16(sixteen));
        scale = splat(half_at(block + 108));
        offsets = _mm512_cvtepi32_ps(_mm512_slli_epi32(_mm512_cvtepi8_epi32(sixteen), 2)) * scale;
    }
};

// Four blocks of 32 nibbles, each in a quarter of the vectors. Levels are raised by 128, since the instruction wants one
// side unsigned, and each sum starts that much lower.
struct Nibbles {
    static constexpr int length = 128;

    struct Activations {
        __m512i quants[2], start; // the first 16 quants of each block, and the others
        __m512 scales;

        void set(const float *values) {
            alignas(64) int8_t plain[length];
            for (int i = 0; i < 4; i++) {
                scales = _mm512_mask_mov_ps(i ? scales : splat(0), 15 << 4 * i, splat(quantize(values + 32 * i, 32, plain + 32 * i)));
            }
            quants[0] = _mm512_shuffle_i32x4(load64(plain), load64(plain + 64), 0x88);
            quants[1] = _mm512_shuffle_i32x4(load64(plain), load64(plain + 64), 0xdd);
            const __m512i zero = _mm512_setzero_si512();
            start = _mm512_sub_epi32(zero, _mm512_dpbusd_epi32(_mm512_dpbusd_epi32(zero, bytes(-128), quants[0]), bytes(-128), quants[1]));
        }
    };

    __m512i quants[2];
    __m512 scales;

    INLINE void set(__m128i levels, __m512i nibbles, __m512 four_scales) {
        const __m512i table = _mm512_broadcast_i32x4(levels) ^ bytes(-128);
        quants[0] = _mm512_shuffle_epi8(table, nibbles & bytes(15));
        quants[1] = _mm512_shuffle_epi8(table, _mm512_srli_epi16(nibbles, 4) & bytes(15));
        scales = four_scales;
    }

    INLINE __m512 multiply_add(const Activations &x, __m512 sum) const {
        const __m512i dot = _mm512_dpbusd_epi32(_mm512_dpbusd_epi32(x.start, quants[0], x.quants[0]), quants[1], x.quants[1]);
        return fused(_mm512_cvtepi32_ps(dot), scales * x.scales, sum);
    }
};

// Q4_0 and IQ4_NL.
template <bool linear> struct Q4 : Nibbles {
    static constexpr int size = 4 * q4_size;

    INLINE void unpack(const uint8_t *block) {
        __m512i nibbles = _mm512_castsi128_si512(load16(block + 2));
        UNROLL for (int i = 1; i < 4; i++) { nibbles = _mm512_mask_broadcast_i32x4(nibbles, 15 << 4 * i, load16(block + 2 + i * q4_size)); }
        constexpr int64_t apart = q4_size / 2 * 0x0001000100010001;
        const __m512i halves = _mm512_permutexvar_epi16(_mm512_setr_epi64(0, apart, 2 * apart, 3 * apart, 0, 0, 0, 0), load64(block));
        set(linear ? counting_from(-8) : nonlinear_levels(), nibbles, _mm512_cvtph_ps(_mm512_castsi512_si256(halves)));
    }
};

struct IQ4XS {
    static constexpr int length = k_length, size = iq4xs_size;

    struct Activations {
        Nibbles::Activations parts[2];

        void set(const float *values) {
            UNROLL for (int i = 0; i < 2; i++) { parts[i].set(values + Nibbles::length * i); }
        }
    };

    Nibbles parts[2];

    INLINE void unpack(const uint8_t *block) {
        const __m512 steps = _mm512_castps256_ps512(_mm256_cvtepi32_ps(iq4xs_steps(block)) * _mm256_set1_ps(half_at(block)));
        const __m512i quarters = _mm512_setr_epi32(0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3);
        UNROLL for (int i = 0; i < 2; i++) {
            parts[i].set(nonlinear_levels(), load64(block + 8 + 64 * i), _mm512_permutexvar_ps(quarters | _mm512_set1_epi32(4 * i), steps));
        }
    }

    INLINE __m512 multiply_add(const Activations &x, __m512 sum) const {
        return parts[1].multiply_add(x.parts[1], parts[0].multiply_add(x.parts[0], sum));
    }
};

const Method *own_rows_for(int32_t type, int64_t width) {
    switch (type) {
    case GGML_TYPE_Q2_K: return rows_of<Q2K>(width);
    case GGML_TYPE_Q3_K: return rows_of<Q3K>(width);
    case GGML_TYPE_Q4_K: return rows_of<Q4K>(width);
    case GGML_TYPE_Q5_K: return rows_of<Q5K>(width);
    case GGML_TYPE_Q6_K: return rows_of<Q6K>(width);
    case GGML_TYPE_Q4_0: return rows_of<Q4<true>>(width);
    case GGML_TYPE_Q8_0: return rows_of<Q8>(width);
    case GGML_TYPE_IQ4_NL: return rows_of<Q4<false>>(width);
    case GGML_TYPE_IQ4_XS: return rows_of<IQ4XS>(width);
    default: return nullptr;
    }
}

// Other types and widths take AVX2's formats.
const Method *rows_for(int32_t type, int64_t width) {
    const Method *own = own_rows_for(type, width);
    return own ? own : avx2_kernels.by_rows(type, width);
}
