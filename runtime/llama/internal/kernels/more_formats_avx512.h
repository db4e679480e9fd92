// The weight formats for AVX-512 of fewer than four bits, or with runs of nibbles; and the table of them all.
#pragma once

// Returns the quants of the ith 64 weights, from two runs of 32 bytes with four planes of two bits.
INLINE __m512i two_bits(const uint8_t *runs, int i) {
    return _mm512_srlv_epi32(load32_twice(runs + i / 2 * 32), shifts(i % 2 * 4, i % 2 * 4 + 2)) & bytes(3);
}

struct Q2K : Grouped<Sixteens, 0> {
    static constexpr int size = q2k_size;

    INLINE void unpack(const uint8_t *block) {
        UNROLL for (int i = 0; i < 4; i++) { quants[i] = two_bits(block + 16, i); }
        Sixteens::arrange(quants);
        scales = Sixteens::spread(load16(block) & _mm_set1_epi8(15)) * splat(half_at(block + 80));
        offsets = Sixteens::spread(_mm_srli_epi16(load16(block), 4) & _mm_set1_epi8(15)) * splat(half_at(block + 82));
    }
};

struct Q3K : Grouped<Sixteens, 4> {
    static constexpr int size = q3k_size;

    INLINE void unpack(const uint8_t *block) {
        const __m512i thirds = load32_twice(block);
        UNROLL for (int i = 0; i < 4; i++) {
            // Rotating brings each byte's own bit to the third place.
            const __m512i third = _mm512_rorv_epi32(thirds, shifts((2 * i - 2) & 31, (2 * i - 1) & 31));
            quants[i] = two_bits(block + 32, i) | (third & bytes(4));
        }
        Sixteens::arrange(quants);
        scales = Sixteens::spread(q3k_steps(block)) * splat(half_at(block + 108));
    }
};

// Eight runs of 16 bytes, whose low nibbles come first and whose high ones follow. A nibble is a quant, or names a level.
template <bool linear, int scaled_together> struct Nibbles : Grouped<ThirtyTwos, linear ? 8 : 128, scaled_together> {
    // Takes the first or the last eight bytes of each run.
    INLINE void set_half(int i, __m512i both) {
        const __m512i levels = _mm512_broadcast_i32x4(nonlinear_levels()) ^ bytes(-128);
        const __m512i low = both & bytes(15), high = _mm512_srli_epi16(both, 4) & bytes(15);
        this->quants[i] = linear ? low : _mm512_shuffle_epi8(levels, low);
        this->quants[i + 2] = linear ? high : _mm512_shuffle_epi8(levels, high);
    }
};

// Q4_0 and IQ4_NL.
template <bool linear> struct Q4 : Nibbles<linear, 32> {
    static constexpr int size = 8 * q4_size;

    INLINE void unpack(const uint8_t *block) {
        // The places of the first 16 bits of eight blocks, in two loads that are four blocks apart.
        constexpr int64_t apart = q4_size / 2;
        const __m256i places = _mm256_setr_epi32(0, apart, 2 * apart, 3 * apart, 32, 32 + apart, 32 + 2 * apart, 32 + 3 * apart);
        const __m512i starts = _mm512_setr_epi64(0, apart, 2 * apart, 3 * apart, 32, 32 + apart, 32 + 2 * apart, 32 + 3 * apart);
        const __m512i order = starts * 0x0001000100010001 + 0x0004000300020001;
        UNROLL for (int i = 0; i < 2; i++) {
            this->set_half(i, _mm512_permutex2var_epi16(load64(block + 8 * i), order, load64(block + 4 * q4_size + 8 * i)));
        }
        this->scales = ThirtyTwos::spread_halves(load64(block), load64(block + 4 * q4_size), places);
    }
};

struct IQ4XS : Nibbles<false, k_length> {
    static constexpr int size = iq4xs_size;

    INLINE void unpack(const uint8_t *block) {
        UNROLL for (int i = 0; i < 2; i++) {
            set_half(i, _mm512_permutex2var_epi64(load64(block + 8), _mm512_setr_epi64(0, 2, 4, 6, 8, 10, 12, 14) + i, load64(block + 72)));
        }
        const __m256 steps = _mm256_cvtepi32_ps(iq4xs_steps(block)) * _mm256_set1_ps(half_at(block));
        scales = _mm512_permutexvar_ps(_mm512_setr_epi32(0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 6, 7, 7), _mm512_castps256_ps512(steps));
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
    case GGML_TYPE_Q8_0: return width % Q8::length == 0 ? rows_of<Q8>(width) : rows_of<Q8Pair>(width);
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
