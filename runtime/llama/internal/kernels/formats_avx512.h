// The weight formats for AVX-512 with VNNI.
#pragma once

INLINE __m512i load64(const void *from) { return _mm512_loadu_si512(from); }
INLINE __m512i load32_twice(const void *from) { return _mm512_broadcast_i64x4(load32(from)); }
INLINE __m512i bytes(char value) { return _mm512_set1_epi8(value); }

INLINE __m512i halves(__m256i low, __m256i high) { return _mm512_inserti64x4(_mm512_castsi256_si512(low), high, 1); }
INLINE __m512i shifts(int low, int high) { return halves(_mm256_set1_epi32(low), _mm256_set1_epi32(high)); }

// Returns the sums of neighbouring lanes, those of a first.
INLINE __m512i pair_up(__m512i a, __m512i b) {
    __m512i even = _mm512_setr_epi32(0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30);
    __m512i odd = _mm512_add_epi32(even, _mm512_set1_epi32(1));
    return _mm512_add_epi32(_mm512_permutex2var_epi32(a, even, b), _mm512_permutex2var_epi32(a, odd, b));
}

// Writes count values, a multiple of 16, as signed bytes, and returns the scale that restores them.
INLINE float quantize(const float *values, int count, int8_t *quants) {
    __m512 largest = _mm512_setzero_ps();
    for (int i = 0; i < count; i += 16) {
        largest = _mm512_max_ps(largest, _mm512_abs_ps(_mm512_loadu_ps(values + i)));
    }
    float scale = _mm512_reduce_max_ps(largest) / 127;
    __m512 inverse = _mm512_set1_ps(scale > 1e-30f ? 1 / scale : 0);
    for (int i = 0; i < count; i += 16) {
        __m512i rounded = _mm512_cvtps_epi32(_mm512_mul_ps(_mm512_loadu_ps(values + i), inverse));
        _mm_storeu_si128(reinterpret_cast<__m128i *>(quants + i), _mm512_cvtsepi32_epi8(rounded));
    }
    return scale;
}

// Once a block of a K format is unpacked, weight i is scale * steps[i / 16] * quants[i] - offsets[i / 16].
struct KFormat {
    static constexpr int length = k_length;

    struct Activations {
        alignas(64) int8_t quants[length];
        float sums[16]; // of each 16 values
        float scales[16];

        void set(const float *values) {
            float scale = quantize(values, length, quants);
            __m512i fours[4];
            for (int i = 0; i < 4; i++) {
                fours[i] = _mm512_dpbusd_epi32(_mm512_setzero_si512(), bytes(1), load64(quants + 64 * i));
            }
            __m512i sixteens = pair_up(pair_up(fours[0], fours[1]), pair_up(fours[2], fours[3]));
            _mm512_store_ps(sums, _mm512_mul_ps(_mm512_cvtepi32_ps(sixteens), _mm512_set1_ps(scale)));
            _mm512_store_ps(scales, _mm512_set1_ps(scale));
        }
    };

    __m512i quants[4];
    __m512i steps[4]; // one for each pair of quants
    __m512 scale, offsets;

    // Spreads 16 steps of 16 bits over the quants.
    INLINE void set_steps(__m256i sixteen) {
        __m512i first = halves(_mm256_setr_m128i(_mm_set1_epi16(0), _mm_set1_epi16(1)),
                               _mm256_setr_m128i(_mm_set1_epi16(2), _mm_set1_epi16(3)));
        UNROLL for (int i = 0; i < 4; i++) {
            __m512i index = _mm512_add_epi16(first, _mm512_set1_epi16(4 * i));
            steps[i] = _mm512_permutexvar_epi16(index, _mm512_castsi256_si512(sixteen));
        }
    }

    INLINE __m512 multiply_add(const Activations &x, __m512 sum) const {
        __m512i dot = _mm512_madd_epi16(_mm512_maddubs_epi16(quants[0], load64(x.quants)), steps[0]);
        UNROLL for (int i = 1; i < 4; i++) {
            dot = _mm512_dpwssd_epi32(dot, _mm512_maddubs_epi16(quants[i], load64(x.quants + 64 * i)), steps[i]);
        }
        sum = _mm512_fnmadd_ps(offsets, _mm512_load_ps(x.sums), sum);
        return _mm512_fmadd_ps(_mm512_cvtepi32_ps(dot), _mm512_mul_ps(scale, _mm512_load_ps(x.scales)), sum);
    }
};

struct Q4K : KFormat {
    static constexpr int size = q4k_size;

    INLINE void unpack(const uint8_t *block) { unpack_with(block, block + 16); }

    INLINE void unpack_with(const uint8_t *block, const uint8_t *nibbles) {
        set_steps(each_twice(steps_of(block)));
        __m512 offset_steps = _mm512_cvtepi32_ps(_mm512_cvtepu16_epi32(each_twice(offsets_of(block))));
        offsets = _mm512_mul_ps(offset_steps, _mm512_set1_ps(half_at(block + 2)));
        scale = _mm512_set1_ps(half_at(block));
        UNROLL for (int i = 0; i < 4; i++) {
            quants[i] = _mm512_and_si512(_mm512_srlv_epi32(load32_twice(nibbles + 32 * i), shifts(0, 4)), bytes(15));
        }
    }

    // Widens eight bytes to 16 bits. Each covers 32 weights, so it comes out twice.
    static INLINE __m256i each_twice(uint64_t eight) {
        __m256i twice = _mm256_setr_epi8(0, -1, 0, -1, 1, -1, 1, -1, 2, -1, 2, -1, 3, -1, 3, -1, //
                                         4, -1, 4, -1, 5, -1, 5, -1, 6, -1, 6, -1, 7, -1, 7, -1);
        return _mm256_shuffle_epi8(_mm256_set1_epi64x(eight), twice);
    }
};

struct Q5K : Q4K {
    static constexpr int size = q5k_size;

    INLINE void unpack(const uint8_t *block) {
        unpack_with(block, block + 48);
        __m512i fifths = load32_twice(block + 16);
        UNROLL for (int i = 0; i < 4; i++) {
            __m512i bit = halves(_mm256_set1_epi8(1 << 2 * i), _mm256_set1_epi8(char(2 << 2 * i)));
            quants[i] = _mm512_mask_add_epi8(quants[i], _mm512_test_epi8_mask(fifths, bit), quants[i], bytes(16));
        }
    }
};

struct Q6K : KFormat {
    static constexpr int size = q6k_size;

    INLINE void unpack(const uint8_t *block) {
        UNROLL for (int i = 0; i < 2; i++) {
            __m512i nibbles = load64(block + 64 * i), tops = load32_twice(block + 128 + 32 * i);
            quants[2 * i] = join(nibbles, _mm512_sllv_epi32(tops, shifts(4, 2)));
            quants[2 * i + 1] = join(_mm512_srli_epi32(nibbles, 4), _mm512_srlv_epi32(tops, shifts(0, 2)));
        }
        __m128i sixteen = load16(block + 192);
        set_steps(_mm256_cvtepi8_epi16(sixteen));
        scale = _mm512_set1_ps(half_at(block + 208));
        offsets = _mm512_mul_ps(_mm512_cvtepi32_ps(_mm512_slli_epi32(_mm512_cvtepi8_epi32(sixteen), 5)), scale);
    }

    static INLINE __m512i join(__m512i low, __m512i high) {
        return _mm512_or_si512(_mm512_and_si512(low, bytes(15)), _mm512_and_si512(high, bytes(48)));
    }
};

// Q8_0, two blocks at a time. The instruction wants one side unsigned, so activations are raised by 128 and each
// sum starts that much lower.
struct Q8 {
    static constexpr int length = 64, size = 2 * q8_size;

    struct Activations {
        alignas(64) int8_t quants[length];
        float scales[16];

        void set(const float *values) {
            for (int i = 0; i < 2; i++) {
                _mm256_store_ps(scales + 8 * i, _mm256_set1_ps(quantize(values + 32 * i, 32, quants + 32 * i)));
            }
            _mm512_store_si512(quants, _mm512_xor_si512(load64(quants), bytes(-128)));
        }
    };

    __m512i quants, start;
    __m512 scales;

    INLINE void unpack(const uint8_t *block) {
        __m512i zero = _mm512_setzero_si512();
        quants = halves(load32(block + 2), load32(block + 36));
        start = _mm512_sub_epi32(zero, _mm512_dpbusd_epi32(zero, bytes(-128), quants));
        scales = _mm512_cvtph_ps(_mm256_setr_m128i(_mm_set1_epi16(read<int16_t>(block)), _mm_set1_epi16(read<int16_t>(block + 34))));
    }

    INLINE __m512 multiply_add(const Activations &x, __m512 sum) const {
        __m512 dot = _mm512_cvtepi32_ps(_mm512_dpbusd_epi32(start, load64(x.quants), quants));
        return _mm512_fmadd_ps(dot, _mm512_mul_ps(scales, _mm512_load_ps(x.scales)), sum);
    }
};
