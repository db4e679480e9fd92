// The weight formats that only stand in for an engine without AVX2. Each is unpacked into one of formats_avx2.h, or
// into floats.
#pragma once

INLINE __m256i look_up(__m128i table, __m256i nibbles) {
    return _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(table), nibbles & bytes(15));
}

// Two blocks, each of 16 bytes whose low nibbles come first and whose high ones follow. A nibble names a table's entry.
struct Nibbles : Q8 {
    INLINE void set(__m128i table, const uint8_t *first, const uint8_t *second, float first_scale, float second_scale) {
        const __m256i both = load_halves(first, second);
        quants[0] = look_up(table, both);
        quants[1] = look_up(table, _mm256_srli_epi16(both, 4));
        scales = _mm256_setr_m128(_mm_set1_ps(first_scale), _mm_set1_ps(second_scale));
        take_magnitudes();
    }

    INLINE void take_magnitudes() {
        UNROLL for (int i = 0; i < 2; i++) { magnitudes[i] = _mm256_abs_epi8(quants[i]); }
    }
};

INLINE __m128i counting_from(char first) {
    return _mm_add_epi8(_mm_setr_epi8(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15), _mm_set1_epi8(first));
}
INLINE __m128i nonlinear_levels() { return _mm_setr_epi8(-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113); }

// Q4_0 and IQ4_NL: a half (scale) and the nibbles.
template <bool linear> struct Q4 : Nibbles {
    static constexpr int size = 2 * 18;

    INLINE void unpack(const uint8_t *block) {
        set(linear ? counting_from(-8) : nonlinear_levels(), block + 2, block + 20, half_at(block), half_at(block + 18));
    }
};

// Q5_0: a half (scale), 32 fifth bits and the nibbles, which count from -16.
struct Q5 : Nibbles {
    static constexpr int size = 2 * 22;

    INLINE void unpack(const uint8_t *block) {
        set(counting_from(-16), block + 6, block + 28, half_at(block), half_at(block + 22));
        const __m256i fifths = _mm256_setr_m128i(_mm_set1_epi32(read<int32_t>(block + 2)), _mm_set1_epi32(read<int32_t>(block + 24)));
        const __m256i bits = _mm256_set1_epi64x(0x8040201008040201);
        UNROLL for (int i = 0; i < 2; i++) {
            const uint16_t low = 0x0202 * i, high = low + 0x0101;
            const __m256i spread = _mm256_shuffle_epi8(fifths, four_times(low, high, low, high));
            quants[i] = _mm256_add_epi8(quants[i], _mm256_cmpeq_epi8(spread & bits, bits) & bytes(16));
        }
        take_magnitudes();
    }
};

// MXFP4: the exponent of a power of two, and nibbles that are floats. The table has twice their values.
struct MXFP4 : Nibbles {
    static constexpr int size = 2 * 17;

    static INLINE float scale_at(const uint8_t *exponent) {
        const uint32_t bits = uint32_t(*exponent) << 23;
        return read<float>(&bits) / 2;
    }

    INLINE void unpack(const uint8_t *block) {
        const __m128i doubled = _mm_setr_epi8(0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12);
        set(doubled, block + 1, block + 18, scale_at(block), scale_at(block + 17));
    }
};

// IQ4_XS: a half (scale), the top two bits and then the low nibbles of eight steps that count from -32, and eight runs
// of nibbles as in IQ4_NL.
struct IQ4XS {
    static constexpr int length = k_length, size = 136, pairs = length / Q8::length;

    struct Activations {
        Q8::Activations parts[pairs];

        void set(const float *values) {
            UNROLL for (int i = 0; i < pairs; i++) { parts[i].set(values + Q8::length * i); }
        }
    };

    Nibbles parts[pairs];

    INLINE void unpack(const uint8_t *block) {
        const uint32_t tops = read<uint16_t>(block + 2), lows = read<uint32_t>(block + 4);
        const float scale = half_at(block);
        float steps[2 * pairs];
        UNROLL for (int i = 0; i < 2 * pairs; i++) { steps[i] = scale * (int((lows >> 4 * i & 15) | (tops >> 2 * i & 3) << 4) - 32); }
        UNROLL for (int i = 0; i < pairs; i++) {
            parts[i].set(nonlinear_levels(), block + 8 + 32 * i, block + 24 + 32 * i, steps[2 * i], steps[2 * i + 1]);
        }
    }

    INLINE Floats multiply_add(const Activations &x, Floats sum) const {
        UNROLL for (int i = 0; i < pairs; i++) { sum = parts[i].multiply_add(x.parts[i], sum); }
        return sum;
    }
};

// Q3_K: 32 bytes whose bit n is the third bit of the nth 32 quants, two runs of 32 bytes with four planes of two bits,
// the low nibbles and then the top two bits of 16 steps that count from -32, and a half (scale). Quants count from -4.
struct Q3K : Q6K {
    static constexpr int size = 110;

    INLINE void unpack(const uint8_t *block) {
        const __m256i thirds = load32(block);
        UNROLL for (int i = 0; i < 8; i++) {
            const __m256i low = _mm256_srli_epi16(load32(block + 32 + i / 4 * 32), i % 4 * 2) & bytes(3);
            const __m256i third = _mm256_slli_epi16(_mm256_srli_epi16(thirds, i) & bytes(1), 2);
            quants[i] = _mm256_add_epi8(low | third, bytes(32 - 4));
        }
        const uint64_t nibbles = read<uint64_t>(block + 96);
        const __m128i low = _mm_set_epi64x(nibbles >> 4, nibbles) & _mm_set1_epi8(15);
        const __m128i top = _mm_srlv_epi32(_mm_set1_epi32(read<int32_t>(block + 104)), _mm_setr_epi32(0, 2, 4, 6)) & _mm_set1_epi8(3);
        arrange(_mm_sub_epi8(low | _mm_slli_epi16(top, 4), _mm_set1_epi8(32)), half_at(block + 108));
    }
};

// Weights as floats, which meet the activations unrounded.
template <int count> struct Widening {
    static constexpr int length = count, vectors = count / lanes;

    struct Activations {
        Floats values[vectors];

        void set(const float *from) { memcpy(values, from, sizeof values); }
    };

    Floats weights[vectors];

    INLINE Floats multiply_add(const Activations &x, Floats sum) const {
        for (int run = 0; run < vectors; run += 4) { // runs do not wait for each other
            Floats part = weights[run] * x.values[run];
            UNROLL for (int i = run + 1; i < run + 4; i++) { part = fused(weights[i], x.values[i], part); }
            sum += part;
        }
        return sum;
    }
};

template <ggml_type type> struct Unquantized : Widening<32> {
    static constexpr int size = length * (type == GGML_TYPE_F32 ? 4 : 2);

    INLINE void unpack(const uint8_t *block) {
        UNROLL for (int i = 0; i < vectors; i++) {
            const uint8_t *from = block + i * size / vectors;
            if (type == GGML_TYPE_F16) {
                weights[i] = widen_halves(from);
            } else if (type == GGML_TYPE_BF16) {
                weights[i] = _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_cvtepu16_epi32(load16(from)), 16));
            } else {
                weights[i] = _mm256_castsi256_ps(load32(from));
            }
        }
    }
};

// Any other type, unpacked by the engine. That is no faster than the engine for one token, but is for a batch.
template <ggml_type type, int count, int block_size> struct ByEngine : Widening<count> {
    static constexpr int size = block_size;

    INLINE void unpack(const uint8_t *block) {
        ggml_get_type_traits(type)->to_float(block, reinterpret_cast<float *>(this->weights), count);
    }
};
