// The weight formats for AVX2. Multiplications are what limits it, so quants are reordered until the same lane of
// several vectors shares a step: their products are then added as 16-bit numbers, and meet the step once.
// Activations are put in the same order.
#pragma once

INLINE __m256i bytes(char value) { return _mm256_set1_epi8(value); }
INLINE __m256i load_halves(const uint8_t *low, const uint8_t *high) { return _mm256_setr_m128i(load16(low), load16(high)); }

// Writes so many vectors of signed bytes, and returns the scale that restores the values.
template <int vectors> INLINE float quantize(const float *values, __m256i *quants) {
    Floats largest[4] = {};
    for (int i = 0; i < vectors; i++) {
        UNROLL for (int j = 0; j < 4; j++) {
            largest[j] = larger(largest[j], _mm256_andnot_ps(splat(-0.f), _mm256_loadu_ps(values + 32 * i + 8 * j)));
        }
    }
    float scale = largest_of(larger(larger(largest[0], largest[1]), larger(largest[2], largest[3]))) / 127;
    Floats inverse = splat(scale > 1e-30f ? 1 / scale : 0);
    for (int i = 0; i < vectors; i++) {
        __m256i rounded[4];
        UNROLL for (int j = 0; j < 4; j++) { rounded[j] = _mm256_cvtps_epi32(_mm256_loadu_ps(values + 32 * i + 8 * j) * inverse); }
        __m256i packed = _mm256_packs_epi16(_mm256_packs_epi32(rounded[0], rounded[1]), _mm256_packs_epi32(rounded[2], rounded[3]));
        quants[i] = _mm256_permutevar8x32_epi32(packed, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
    }
    return scale;
}

// Returns in each 64-bit lane the sum of that lane's signed bytes, over so many vectors, as a 32-bit number.
template <int vectors> INLINE __m256i sum_bytes(const __m256i *quants) {
    __m256i sum = _mm256_set1_epi64x(uint32_t(-128 * 8 * vectors));
    UNROLL for (int i = 0; i < vectors; i++) {
        sum = _mm256_add_epi32(sum, _mm256_sad_epu8(quants[i] ^ bytes(-128), _mm256_setzero_si256()));
    }
    return sum;
}

// Multiplies a block by its activations. Each run of vectors shares its steps, and must not overflow 16 bits.
template <int run> INLINE __m256i dot_product(const __m256i (&quants)[8], const __m256i *steps, const __m256i (&x)[8]) {
    __m256i dot = _mm256_setzero_si256();
    UNROLL for (int i = 0; i < 8; i += run) {
        __m256i pairs = _mm256_maddubs_epi16(quants[i], x[i]);
        UNROLL for (int j = i + 1; j < i + run; j++) { pairs = _mm256_add_epi16(pairs, _mm256_maddubs_epi16(quants[j], x[j])); }
        dot = _mm256_add_epi32(dot, _mm256_madd_epi16(pairs, steps[i / run]));
    }
    return dot;
}

// A shuffle that gives each 64-bit lane four copies of a 16-bit value, made of the bytes that the lane's pair names.
INLINE __m256i four_times(uint16_t a, uint16_t b, uint16_t c, uint16_t d) {
    constexpr uint64_t copies = 0x0001000100010001;
    return _mm256_setr_epi64x(a * copies, b * copies, c * copies, d * copies);
}

// Lane n of the first four vectors has the weights of step 2n, and lane n of the others those of step 2n + 1.
// Lanes are of 64 bits. Eight products of 31 and 127 fit 16 bits.
struct Q4K {
    static constexpr int length = k_length, size = q4k_size;

    struct Activations {
        __m256i quants[8];
        Floats sums; // of each 32 values
        Floats scale;

        void set(const float *values) {
            __m256i plain[8];
            scale = splat(quantize<8>(values, plain));
            transpose(reinterpret_cast<uint8_t *>(plain), 64, quants);
            transpose(reinterpret_cast<uint8_t *>(plain + 1), 64, quants + 4);
            sums = _mm256_cvtepi32_ps(sum_bytes<4>(quants) | _mm256_slli_epi64(sum_bytes<4>(quants + 4), 32)) * scale;
        }
    };

    __m256i quants[8], steps[2];
    Floats scale, offsets;

    // Lane n of vector i gets the ith eight bytes of the nth of four runs.
    static INLINE void transpose(const uint8_t *runs, int stride, __m256i *out) {
        UNROLL for (int i = 0; i < 2; i++) {
            const uint8_t *from = runs + 16 * i;
            __m256i even = load_halves(from, from + 2 * stride), odd = load_halves(from + stride, from + 3 * stride);
            out[2 * i] = _mm256_unpacklo_epi64(even, odd), out[2 * i + 1] = _mm256_unpackhi_epi64(even, odd);
        }
    }

    INLINE void unpack(const uint8_t *block) { unpack_with(block, block + 16); }

    INLINE void unpack_with(const uint8_t *block, const uint8_t *nibbles) {
        __m256i eight = _mm256_set1_epi64x(steps_of(block));
        steps[0] = _mm256_shuffle_epi8(eight, four_times(0xff00, 0xff02, 0xff04, 0xff06));
        steps[1] = _mm256_shuffle_epi8(eight, four_times(0xff01, 0xff03, 0xff05, 0xff07));
        offsets = _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(_mm_cvtsi64_si128(offsets_of(block)))) * splat(half_at(block + 2));
        scale = splat(half_at(block));
        transpose(nibbles, 32, quants);
        UNROLL for (int i = 0; i < 4; i++) {
            quants[i + 4] = _mm256_srli_epi16(quants[i], 4) & bytes(15);
            quants[i] &= bytes(15);
        }
    }

    INLINE Floats multiply_add(const Activations &x, Floats sum) const {
        Floats dot = _mm256_cvtepi32_ps(dot_product<4>(quants, steps, x.quants));
        return fused(dot, scale * x.scale, _mm256_fnmadd_ps(offsets, x.sums, sum));
    }
};

struct Q5K : Q4K {
    static constexpr int size = q5k_size;

    INLINE void unpack(const uint8_t *block) {
        unpack_with(block, block + 48);
        UNROLL for (int i = 0; i < 4; i++) {
            __m256i fifths = _mm256_srlv_epi64(_mm256_set1_epi64x(read<int64_t>(block + 16 + 8 * i)), _mm256_setr_epi64x(0, 2, 4, 6));
            quants[i] |= _mm256_slli_epi16(fifths, 4) & bytes(16);
            quants[i + 4] |= _mm256_slli_epi16(fifths, 3) & bytes(16);
        }
    }
};

// The lanes of vectors 2i and 2i + 1 have the weights of steps 4i, 4i + 2, 4i + 1 and 4i + 3. Four products of 63
// and 127 fit 16 bits.
struct Q6K {
    static constexpr int length = k_length, size = q6k_size;

    struct Activations {
        __m256i quants[8];
        __m256i sums; // of each 16 values; lane n has those of lane n of each pair of vectors
        Floats scale;

        void set(const float *values) {
            scale = splat(quantize<8>(values, quants));
            interleave(quants);
            sums = _mm256_setzero_si256();
            UNROLL for (int i = 0; i < 4; i++) {
                sums |= _mm256_slli_epi64(sum_bytes<2>(quants + 2 * i) & _mm256_set1_epi64x(0xffff), 16 * i);
            }
        }
    };

    __m256i quants[8], steps[4];
    __m256i offsets; // in the order of the sums
    Floats scale;

    static INLINE void interleave(__m256i (&v)[8]) {
        UNROLL for (int i = 0; i < 8; i += 2) {
            __m256i first = v[i];
            v[i] = _mm256_unpacklo_epi64(first, v[i + 1]), v[i + 1] = _mm256_unpackhi_epi64(first, v[i + 1]);
        }
    }

    INLINE void unpack(const uint8_t *block) {
        UNROLL for (int i = 0; i < 2; i++) {
            __m256i first = load32(block + 64 * i), second = load32(block + 64 * i + 32), tops = load32(block + 128 + 32 * i);
            quants[4 * i] = join(first, _mm256_slli_epi16(tops, 4));
            quants[4 * i + 1] = join(second, _mm256_slli_epi16(tops, 2));
            quants[4 * i + 2] = join(_mm256_srli_epi16(first, 4), tops);
            quants[4 * i + 3] = join(_mm256_srli_epi16(second, 4), _mm256_srli_epi16(tops, 2));
        }
        arrange(load16(block + 192), half_at(block + 208), 32);
    }

    static INLINE __m256i in_order_of_sums(__m128i sixteen) {
        return _mm256_cvtepi8_epi16(_mm_shuffle_epi8(sixteen, _mm_setr_epi8(0, 4, 8, 12, 2, 6, 10, 14, 1, 5, 9, 13, 3, 7, 11, 15)));
    }

    // Completes a block whose quants are in their own order, and count from minus the bias.
    INLINE void arrange(__m128i signed_steps, float block_scale, short bias) {
        interleave(quants);
        __m256i sixteen = in_order_of_sums(signed_steps);
        UNROLL for (int i = 0; i < 4; i++) {
            uint16_t low = 0x0100 + 0x0202 * i, high = low + 0x0808;
            steps[i] = _mm256_shuffle_epi8(sixteen, four_times(low, high, low, high));
        }
        offsets = _mm256_mullo_epi16(sixteen, _mm256_set1_epi16(bias));
        scale = splat(block_scale);
    }

    static INLINE __m256i join(__m256i low, __m256i high) { return (low & bytes(15)) | (high & bytes(48)); }

    INLINE Floats multiply_add(const Activations &x, Floats sum) const {
        __m256i dot = _mm256_sub_epi32(dot_product<2>(quants, steps, x.quants), _mm256_madd_epi16(offsets, x.sums));
        return fused(_mm256_cvtepi32_ps(dot), scale * x.scale, sum);
    }
};

// Multiplies signed bytes by their activations. The instruction wants one side unsigned, so the weights' signs go to
// the activations.
template <int vectors>
INLINE Floats signed_dot_product(const __m256i (&quants)[vectors], const __m256i (&magnitudes)[vectors], const __m256i (&x)[vectors]) {
    __m256i dot = _mm256_setzero_si256();
    UNROLL for (int i = 0; i < vectors; i++) {
        const __m256i pairs = _mm256_maddubs_epi16(magnitudes[i], _mm256_sign_epi8(x[i], quants[i]));
        dot = _mm256_add_epi32(dot, _mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
    }
    return _mm256_cvtepi32_ps(dot);
}

// Q8_0, two blocks at a time, one in each half of the vectors.
struct Q8 {
    static constexpr int length = 64, size = 2 * q8_size;

    struct Activations {
        __m256i quants[2];
        Floats scales;

        void set(const float *values) {
            __m256i first, second;
            scales = _mm256_setr_m128(_mm_set1_ps(quantize<1>(values, &first)), _mm_set1_ps(quantize<1>(values + 32, &second)));
            quants[0] = _mm256_permute2x128_si256(first, second, 0x20), quants[1] = _mm256_permute2x128_si256(first, second, 0x31);
        }
    };

    __m256i quants[2], magnitudes[2];
    Floats scales;

    INLINE void unpack(const uint8_t *block) {
        UNROLL for (int i = 0; i < 2; i++) {
            quants[i] = load_halves(block + 2 + 16 * i, block + q8_size + 2 + 16 * i);
            magnitudes[i] = _mm256_abs_epi8(quants[i]);
        }
        scales = _mm256_cvtph_ps(_mm_blend_epi32(_mm_set1_epi16(read<int16_t>(block)), _mm_set1_epi16(read<int16_t>(block + q8_size)), 0xc));
    }

    INLINE Floats multiply_add(const Activations &x, Floats sum) const {
        return fused(signed_dot_product(quants, magnitudes, x.quants), scales * x.scales, sum);
    }
};
