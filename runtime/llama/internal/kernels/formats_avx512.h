// The weight formats for AVX-512 with VNNI. Quants are reordered until the same lane of a block's four vectors shares a
// scale: a token then needs four instructions for its products, and meets the scales once. Activations are put in the
// same order.
#pragma once

INLINE __m512i load64(const void *from) { return _mm512_loadu_si512(from); }
INLINE __m512i load32_twice(const void *from) { return _mm512_broadcast_i64x4(load32(from)); }
INLINE __m512i bytes(char value) { return _mm512_set1_epi8(value); }

INLINE __m512i halves(__m256i low, __m256i high) { return _mm512_inserti64x4(_mm512_castsi256_si512(low), high, 1); }
INLINE __m512i shifts(int low, int high) { return halves(_mm256_set1_epi32(low), _mm256_set1_epi32(high)); }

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

// The order for groups of 16 weights: lane 4a + b has group 4b + a.
struct Sixteens {
    static INLINE void arrange(__m512i (&v)[4]) {
        const __m512i first[] = {_mm512_unpacklo_epi32(v[0], v[1]), _mm512_unpackhi_epi32(v[0], v[1])};
        const __m512i second[] = {_mm512_unpacklo_epi32(v[2], v[3]), _mm512_unpackhi_epi32(v[2], v[3])};
        UNROLL for (int i = 0; i < 2; i++) {
            v[2 * i] = _mm512_unpacklo_epi64(first[i], second[i]);
            v[2 * i + 1] = _mm512_unpackhi_epi64(first[i], second[i]);
        }
    }

    // Gives each lane its group's signed byte.
    static INLINE Floats spread(__m128i steps) {
        const __m128i order = _mm_setr_epi8(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
        return _mm512_cvtepi32_ps(_mm512_cvtepi8_epi32(_mm_shuffle_epi8(steps, order)));
    }
};

// The order for groups of 32 weights: the nth 64 bits of vector i are the ith eight weights of group n.
struct ThirtyTwos {
    static INLINE void arrange(__m512i (&v)[4]) {
        const __m512i plain[] = {v[0], v[1], v[2], v[3]};
        UNROLL for (int i = 0; i < 4; i += 2) {
            const __m512i order = _mm512_setr_epi64(0, 4, 8, 12, 1, 5, 9, 13) + i;
            const __m512i first = _mm512_permutex2var_epi64(plain[0], order, plain[1]);
            const __m512i second = _mm512_permutex2var_epi64(plain[2], order, plain[3]);
            v[i] = _mm512_shuffle_i64x2(first, second, 0x44);
            v[i + 1] = _mm512_shuffle_i64x2(first, second, 0xee);
        }
    }

    // Gives each lane the half, among the 64 of two vectors, whose place is given for its group.
    static INLINE Floats spread_halves(__m512i first, __m512i second, __m256i places) {
        const __m512i twice = _mm512_zextsi256_si512(places | _mm256_slli_epi32(places, 16));
        return _mm512_cvtph_ps(_mm512_castsi512_si256(_mm512_permutex2var_epi16(first, twice, second)));
    }
};

// Grouped is a block whose weights are scales * (quants - bias), or else scales * quants - offsets, lane by lane. Quants
// are unsigned, as the instruction wants. So many activations share a scale.
template <typename Order, int bias, int scaled_together = k_length> struct Grouped {
    static constexpr int length = k_length;

    struct Activations {
        __m512i quants[4];
        union {
            __m512i start; // what the bias takes from each lane's products
            Floats sums;   // of each lane's values, for the offsets
        };
        Floats scales;

        void set(const float *values) {
            alignas(64) int8_t plain[length];
            for (int i = 0; i < length; i += scaled_together) {
                const Floats scale = splat(quantize(values + i, scaled_together, plain + i));
                scales = i == 0 ? scale : _mm512_mask_mov_ps(scales, 3 << i / 16, scale);
            }
            UNROLL for (int i = 0; i < 4; i++) { quants[i] = load64(plain + 64 * i); }
            Order::arrange(quants);
            __m512i total = _mm512_setzero_si512();
            UNROLL for (int i = 0; i < 4; i++) { total = _mm512_dpbusd_epi32(total, bytes(1), quants[i]); }
            if (bias != 0) {
                start = _mm512_mullo_epi32(total, _mm512_set1_epi32(-bias));
            } else {
                sums = _mm512_cvtepi32_ps(total) * scales;
            }
        }
    };

    __m512i quants[4];
    Floats scales, offsets;

    INLINE Floats multiply_add(const Activations &x, Floats sum) const {
        __m512i dot = bias != 0 ? x.start : _mm512_setzero_si512();
        UNROLL for (int i = 0; i < 4; i++) { dot = _mm512_dpbusd_epi32(dot, quants[i], x.quants[i]); }
        return fused(_mm512_cvtepi32_ps(dot), scales * x.scales, bias != 0 ? sum : _mm512_fnmadd_ps(offsets, x.sums, sum));
    }
};

// What Q4_K and Q5_K share. Of a group's two lanes, only the second meets its offset.
struct OffsetGroups : Grouped<ThirtyTwos, 0> {
    struct Activations : Grouped::Activations {
        void set(const float *values) {
            Grouped::Activations::set(values);
            sums = _mm512_maskz_add_ps(0xaaaa, sums, _mm512_moveldup_ps(sums));
        }
    };

    // Each group's step goes to its first lane and its offset to the second, so that they are unpacked together.
    INLINE void unpack_scales(const uint8_t *block) {
        // A lane's first byte has the value's low bits. For the last four groups, its second has the top two.
        const __m512i places = _mm512_setr_epi32(4, 8, 5, 9, 6, 10, 7, 11, 0x40c, 0x80c, 0x50d, 0x90d, 0x60e, 0xa0e, 0x70f, 0xb0f);
        const __m512i sources = _mm512_shuffle_epi8(_mm512_broadcast_i32x4(load16(block)), places);
        const __m512i low = _mm512_srlv_epi32(sources, _mm512_setr_epi32(0, 0, 0, 0, 0, 0, 0, 0, 0, 4, 0, 4, 0, 4, 0, 4));
        const __m512i top = _mm512_srli_epi32(sources, 10) & halves(_mm256_setzero_si256(), _mm256_set1_epi32(48));
        const __m512i six_bits = top | (low & halves(_mm256_set1_epi32(63), _mm256_set1_epi32(15)));
        offsets = _mm512_cvtepi32_ps(six_bits) * _mm512_cvtph_ps(_mm256_set1_epi32(read<int32_t>(block)));
        scales = _mm512_moveldup_ps(offsets);
    }

    // Returns the bytes with the ith eight quants of each group: in their low nibbles for even groups, and else in the high.
    static INLINE __m512i eights(const uint8_t *nibbles, int i) {
        return _mm512_permutex2var_epi64(load64(nibbles), _mm512_setr_epi64(0, 0, 4, 4, 8, 8, 12, 12) + i, load64(nibbles + 64));
    }
};

// High nibbles are not shifted. They count sixteenfold, for which the activations' scales make up.
struct Q4K : OffsetGroups {
    static constexpr int size = q4k_size;

    struct Activations : OffsetGroups::Activations {
        void set(const float *values) {
            OffsetGroups::Activations::set(values);
            scales = _mm512_mask_mul_ps(scales, 0xcccc, scales, splat(1.f / 16));
        }
    };

    INLINE void unpack(const uint8_t *block) {
        UNROLL for (int i = 0; i < 4; i++) { quants[i] = eights(block + 16, i) & _mm512_mask_mov_epi64(bytes(0x0f), 0xaa, bytes(0xf0)); }
        unpack_scales(block);
    }
};

struct Q5K : OffsetGroups {
    static constexpr int size = q5k_size;

    INLINE void unpack(const uint8_t *block) {
        UNROLL for (int i = 0; i < 4; i++) {
            const __m512i nibbles = _mm512_srlv_epi64(eights(block + 48, i), _mm512_setr_epi64(0, 4, 0, 4, 0, 4, 0, 4));
            const __m512i fifths = _mm512_set1_epi64(read<int64_t>(block + 16 + 8 * i));
            // Rotating brings each byte's own bit to the fifth place.
            quants[i] = (nibbles & bytes(15)) | (_mm512_rorv_epi64(fifths, _mm512_setr_epi64(60, 61, 62, 63, 0, 1, 2, 3)) & bytes(16));
        }
        unpack_scales(block);
    }
};

struct Q6K : Grouped<Sixteens, 32> {
    static constexpr int size = q6k_size;

    INLINE void unpack(const uint8_t *block) {
        UNROLL for (int i = 0; i < 2; i++) {
            __m512i nibbles = load64(block + 64 * i), tops = load32_twice(block + 128 + 32 * i);
            quants[2 * i] = join(nibbles, _mm512_sllv_epi32(tops, shifts(4, 2)));
            quants[2 * i + 1] = join(_mm512_srli_epi32(nibbles, 4), _mm512_srlv_epi32(tops, shifts(0, 2)));
        }
        Sixteens::arrange(quants);
        scales = Sixteens::spread(load16(block + 192)) * splat(half_at(block + 208));
    }

    static INLINE __m512i join(__m512i low, __m512i high) { return (low & bytes(15)) | (high & bytes(48)); }
};

struct Q8 : Grouped<ThirtyTwos, 128, 32> {
    static constexpr int size = 8 * q8_size;

    INLINE void unpack(const uint8_t *block) {
        UNROLL for (int i = 0; i < 4; i++) {
            const uint8_t *pair = block + 2 * i * q8_size;
            quants[i] = halves(load32(pair + 2), load32(pair + q8_size + 2)) ^ bytes(-128);
        }
        ThirtyTwos::arrange(quants);
        // The ith 64 bytes have the scales of the ith pair of blocks, in their 32-bit lanes i and 8 + i.
        __m512i all = load64(block);
        UNROLL for (int i = 1; i < 4; i++) { all = _mm512_mask_loadu_epi32(all, 0x0101 << i, block + 64 * i); }
        scales = ThirtyTwos::spread_halves(all, all, _mm256_setr_epi32(0, 17, 2, 19, 4, 21, 6, 23));
    }
};

// Q8_0 of other widths, two blocks at a time. Here it is the activations that are raised by 128.
struct Q8Pair {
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
