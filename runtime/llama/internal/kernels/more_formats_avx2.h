// The weight formats for AVX2 that are unpacked into one of formats_avx2.h, or into floats; and the table of them all.
#pragma once

INLINE __m256i look_up(__m128i table, __m256i nibbles) {
    return _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(table), nibbles & bytes(15));
}

// Two blocks, each of 16 bytes whose low nibbles come first and whose high ones follow. A nibble names a table's entry.
struct Nibbles : Q8 {
    INLINE void set(__m128i table, const uint8_t *first, const uint8_t *second, Floats both_scales) {
        const __m256i both = load_halves(first, second);
        quants[0] = look_up(table, both);
        quants[1] = look_up(table, _mm256_srli_epi16(both, 4));
        scales = both_scales;
        UNROLL for (int i = 0; i < 2; i++) { magnitudes[i] = _mm256_abs_epi8(quants[i]); }
    }
};

// Adds 16 to the quants of two blocks whose fifth bits are set.
INLINE void add_fifths(__m256i (&quants)[2], const uint8_t *first, const uint8_t *second) {
    const __m256i fifths = _mm256_setr_m128i(_mm_set1_epi32(read<int32_t>(first)), _mm_set1_epi32(read<int32_t>(second)));
    const __m256i bits = _mm256_set1_epi64x(0x8040201008040201);
    UNROLL for (int i = 0; i < 2; i++) {
        const uint16_t low = 0x0202 * i, high = low + 0x0101;
        const __m256i spread = _mm256_shuffle_epi8(fifths, four_times(low, high, low, high));
        quants[i] = _mm256_add_epi8(quants[i], _mm256_cmpeq_epi8(spread & bits, bits) & bytes(16));
    }
}

// Returns a half of each of two blocks, four times.
INLINE Floats halves_at(const uint8_t *first, const uint8_t *second) {
    return _mm256_cvtph_ps(_mm_blend_epi32(_mm_set1_epi16(read<int16_t>(first)), _mm_set1_epi16(read<int16_t>(second)), 0xc));
}

// Q4_0, Q4_1, Q5_0 and Q5_1, two blocks at a time as in Q8. Their quants are small and unsigned, so they need no signs.
template <int width, bool offset> struct Linear {
    static constexpr int length = 64, one = unpack::Linear<width, offset>::size, size = 2 * one;

    struct Activations : Q8::Activations {
        Floats sums; // of each lane's values

        void set(const float *values) {
            Q8::Activations::set(values);
            const __m256i pairs = _mm256_add_epi16(_mm256_maddubs_epi16(bytes(1), quants[0]), _mm256_maddubs_epi16(bytes(1), quants[1]));
            sums = _mm256_cvtepi32_ps(_mm256_madd_epi16(pairs, _mm256_set1_epi16(1))) * scales;
        }
    };

    __m256i quants[2];
    Floats scales, offsets;

    INLINE void unpack(const uint8_t *block) {
        const __m256i both = load_halves(block + one - 16, block + size - 16);
        quants[0] = both & bytes(15);
        quants[1] = _mm256_srli_epi16(both, 4) & bytes(15);
        if (width == 5) {
            add_fifths(quants, block + one - 20, block + size - 20);
        }
        scales = halves_at(block, block + one);
        offsets = offset ? halves_at(block + 2, block + one + 2) : scales * splat(-(1 << (width - 1)));
    }

    INLINE Floats multiply_add(const Activations &x, Floats sum) const {
        const __m256i pairs = _mm256_add_epi16(_mm256_maddubs_epi16(quants[0], x.quants[0]), _mm256_maddubs_epi16(quants[1], x.quants[1]));
        const Floats dot = _mm256_cvtepi32_ps(_mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
        return sum + fused(dot, scales * x.scales, offsets * x.sums);
    }
};

// Lane n of two vectors gets the first and the last eight of the nth of four runs of 16 bytes. Lanes are of 64 bits.
INLINE void four_runs(const uint8_t *runs, int stride, __m256i (&out)[2]) {
    const __m256i even = load_halves(runs, runs + 2 * stride), odd = load_halves(runs + stride, runs + 3 * stride);
    out[0] = _mm256_unpacklo_epi64(even, odd);
    out[1] = _mm256_unpackhi_epi64(even, odd);
}

// Four blocks at a time, one in each lane, meet the scales half as often as two.
template <int block_size> struct FourBlocks {
    static constexpr int length = 128, size = 4 * block_size;

    struct Activations {
        __m256i quants[4];
        Floats scales;

        void set(const float *values) {
            __m256i plain[4];
            UNROLL for (int i = 0; i < 4; i++) { scales[2 * i] = scales[2 * i + 1] = quantize<1>(values + 32 * i, plain + i); }
            Q4K::transpose(reinterpret_cast<uint8_t *>(plain), 32, quants);
        }
    };

    __m256i quants[4];
    Floats scales;

    INLINE void unpack_scales(const uint8_t *block) {
        // These loads have the nth block's scale in their nth 32-bit lane.
        const __m128i first = _mm_blend_epi32(load16(block), load16(block + block_size - 4), 2);
        const __m128i last = _mm_blend_epi32(load16(block + 2 * (block_size - 4)), load16(block + 3 * (block_size - 4)), 8);
        const __m128i twice = _mm_setr_epi8(0, 1, 0, 1, 4, 5, 4, 5, 8, 9, 8, 9, 12, 13, 12, 13);
        scales = _mm256_cvtph_ps(_mm_shuffle_epi8(_mm_blend_epi32(first, last, 12), twice));
    }
};

struct FourQ8 : FourBlocks<q8_size> {
    __m256i magnitudes[4];

    INLINE void unpack(const uint8_t *block) {
        Q4K::transpose(block + 2, q8_size, quants);
        UNROLL for (int i = 0; i < 4; i++) { magnitudes[i] = _mm256_abs_epi8(quants[i]); }
        unpack_scales(block);
    }

    INLINE Floats multiply_add(const Activations &x, Floats sum) const {
        return fused(signed_dot_product(quants, magnitudes, x.quants), scales * x.scales, sum);
    }
};

struct FourQ4 : FourBlocks<q4_size> {
    struct Activations : FourBlocks::Activations {
        __m256i start; // what counting from -8 takes from the sums of pairs

        void set(const float *values) {
            FourBlocks::Activations::set(values);
            start = _mm256_setzero_si256();
            UNROLL for (int i = 0; i < 4; i++) { start = _mm256_sub_epi16(start, _mm256_maddubs_epi16(bytes(8), quants[i])); }
        }
    };

    INLINE void unpack(const uint8_t *block) {
        __m256i both[2];
        four_runs(block + 2, q4_size, both);
        UNROLL for (int i = 0; i < 2; i++) {
            quants[i] = both[i] & bytes(15);
            quants[i + 2] = _mm256_srli_epi16(both[i], 4) & bytes(15);
        }
        unpack_scales(block);
    }

    INLINE Floats multiply_add(const Activations &x, Floats sum) const {
        __m256i pairs = x.start;
        UNROLL for (int i = 0; i < 4; i++) { pairs = _mm256_add_epi16(pairs, _mm256_maddubs_epi16(quants[i], x.quants[i])); }
        return fused(_mm256_cvtepi32_ps(_mm256_madd_epi16(pairs, _mm256_set1_epi16(1))), scales * x.scales, sum);
    }
};

struct IQ4NL : Nibbles {
    static constexpr int size = 2 * q4_size;

    INLINE void unpack(const uint8_t *block) { set(nonlinear_levels(), block + 2, block + q4_size + 2, halves_at(block, block + q4_size)); }
};

struct MXFP4 : Nibbles {
    static constexpr int size = 2 * mxfp4_size;

    INLINE void unpack(const uint8_t *block) {
        set(mxfp4_levels(), block + 1, block + mxfp4_size + 1, _mm256_setr_m128(_mm_set1_ps(mxfp4_scale(block)), _mm_set1_ps(mxfp4_scale(block + mxfp4_size))));
    }
};

// Opposed is 32 activations, of which some are negated so that each pair has opposite signs. Its two products with
// unsigned bytes then cannot overflow. The weights at those places are inverted, which takes no multiplier.
struct Opposed {
    __m256i quants;
    __m256i flips; // the bits that make a signed weight unsigned, and invert it where its activation is negated

    INLINE void set(__m256i plain) {
        const __m256i negated = _mm256_cmpgt_epi8(_mm256_setzero_si256(), plain) ^ _mm256_set1_epi16(0x00ff);
        quants = _mm256_sub_epi8(plain ^ negated, negated);
        flips = negated ^ bytes(-128);
    }

    // Returns the sums of products with signed weights and their steps, too high by the result for weights of zero.
    INLINE __m256i times(__m256i weights, __m256i steps) const {
        return _mm256_madd_epi16(_mm256_maddubs_epi16(weights ^ flips, quants), steps);
    }
};

// Each pair of vectors has two runs of weights, one in each half, as in Q8.
struct IQ4XS {
    static constexpr int length = k_length, size = iq4xs_size;

    struct Activations {
        Opposed vectors[8];
        __m256i starts; // what makes each run's sum right, in the order of the steps
        Floats scale;

        void set(const float *values) {
            __m256i plain[8], parts[4] = {};
            scale = splat(quantize<8>(values, plain));
            UNROLL for (int i = 0; i < 8; i += 2) {
                vectors[i].set(_mm256_permute2x128_si256(plain[i], plain[i + 1], 0x20));
                vectors[i + 1].set(_mm256_permute2x128_si256(plain[i], plain[i + 1], 0x31));
            }
            UNROLL for (int i = 0; i < 8; i++) {
                parts[i / 2] = _mm256_add_epi32(parts[i / 2], vectors[i].times(_mm256_setzero_si256(), _mm256_set1_epi16(-1)));
            }
            starts = _mm256_hadd_epi32(_mm256_hadd_epi32(parts[0], parts[1]), _mm256_hadd_epi32(parts[2], parts[3]));
        }
    };

    const uint8_t *nibbles;
    __m256i steps; // of 32 bits; the lower half has those of the even runs
    Floats scale;

    INLINE void unpack(const uint8_t *block) {
        nibbles = block + 8;
        steps = _mm256_permutevar8x32_epi32(iq4xs_steps(block), _mm256_setr_epi32(0, 2, 4, 6, 1, 3, 5, 7));
        scale = splat(half_at(block));
    }

    // A whole block's quants would not fit the registers beside the sums, so each vector meets all tokens in turn.
    template <int tokens> INLINE void multiply_add_all(const Activations *x, Floats (&sums)[tokens]) const {
        __m256i dots[tokens];
        UNROLL for (int t = 0; t < tokens; t++) { dots[t] = _mm256_mullo_epi32(steps, x[t].starts); }
        UNROLL for (int i = 0; i < 8; i++) {
            const __m256i quants = look_up(nonlinear_levels(), _mm256_srli_epi16(load32(nibbles + i / 2 * 32), i % 2 * 4));
            const __m256i step = _mm256_shuffle_epi8(steps, _mm256_set1_epi16(0x0100 + 0x0404 * (i / 2)));
            UNROLL for (int t = 0; t < tokens; t++) {
                dots[t] = _mm256_add_epi32(dots[t], x[t].vectors[i].times(quants, step));
                asm("" : "+x"(dots[t])); // or GCC puts the additions off, and spills the products
            }
        }
        UNROLL for (int t = 0; t < tokens; t++) { sums[t] = fused(_mm256_cvtepi32_ps(dots[t]), scale * x[t].scale, sums[t]); }
    }
};

template <int tokens> INLINE void multiply_add_all(const IQ4XS (&block)[1], const IQ4XS::Activations *x, Floats (*sums)[tokens]) {
    block->multiply_add_all(x, *sums);
}

struct Q3K : Q6K {
    static constexpr int size = q3k_size;

    INLINE void unpack(const uint8_t *block) {
        unpack::Q3K plain;
        plain.set(block);
        UNROLL for (int i = 0; i < 8; i++) { quants[i] = plain.quants[i]; }
        arrange(q3k_steps(block), half_at(block + 108), 4);
    }
};

struct Q2K : Q6K {
    static constexpr int size = q2k_size;

    Floats offset_scale;

    INLINE void unpack(const uint8_t *block) {
        unpack::Q2K plain;
        plain.set(block);
        UNROLL for (int i = 0; i < 8; i++) { quants[i] = plain.quants[i]; }
        arrange(load16(block) & _mm_set1_epi8(15), half_at(block + 80), 0);
        offsets = in_order_of_sums(_mm_srli_epi16(load16(block), 4) & _mm_set1_epi8(15));
        offset_scale = splat(half_at(block + 82));
    }

    INLINE Floats multiply_add(const Activations &x, Floats sum) const {
        const Floats dot = _mm256_cvtepi32_ps(dot_product<2>(quants, steps, x.quants));
        const Floats taken = _mm256_cvtepi32_ps(_mm256_madd_epi16(offsets, x.sums));
        return fused(_mm256_fnmadd_ps(taken, offset_scale, dot * scale), x.scale, sum);
    }
};

// Weights as floats, which meet the activations unrounded.
template <int count> struct Unrounded {
    Floats values[count / lanes];

    void set(const float *from) { memcpy(values, from, sizeof values); }
};

template <typename Type> struct Widening : Type {
    using Activations = Unrounded<Type::length>;

    INLINE void unpack(const uint8_t *block) { Type::set(block); }

    INLINE Floats multiply_add(const Activations &x, Floats sum) const {
        for (int run = 0; run < Type::length / lanes; run += 4) { // runs do not wait for each other
            Floats part = load(this->weights + lanes * run) * x.values[run];
            UNROLL for (int i = run + 1; i < run + 4; i++) { part = fused(load(this->weights + lanes * i), x.values[i], part); }
            sum += part;
        }
        return sum;
    }
};

template <typename Type> const Method *stand_in_of(int64_t width) { return rows_of<Widening<Type>, never>(width); }

const Method *rows_for(int32_t type, int64_t width) {
    switch (type) {
    case GGML_TYPE_Q2_K: return rows_of<Q2K>(width);
    case GGML_TYPE_Q3_K: return rows_of<Q3K>(width);
    case GGML_TYPE_Q4_K: return rows_of<Q4K>(width);
    case GGML_TYPE_Q5_K: return rows_of<Q5K>(width);
    case GGML_TYPE_Q6_K: return rows_of<Q6K>(width);
    case GGML_TYPE_Q4_0: return width % FourQ4::length == 0 ? rows_of<FourQ4>(width) : rows_of<Linear<4, false>>(width);
    case GGML_TYPE_Q4_1: return rows_of<Linear<4, true>>(width);
    case GGML_TYPE_Q5_0: return rows_of<Linear<5, false>>(width);
    case GGML_TYPE_Q5_1: return rows_of<Linear<5, true>>(width);
    case GGML_TYPE_Q8_0: return width % FourQ8::length == 0 ? rows_of<FourQ8>(width) : rows_of<Q8>(width);
    case GGML_TYPE_MXFP4: return rows_of<MXFP4>(width);
    case GGML_TYPE_IQ4_NL: return rows_of<IQ4NL>(width);
    case GGML_TYPE_IQ4_XS: return rows_of<IQ4XS>(width);
    case GGML_TYPE_F32: return stand_in_of<unpack::Unquantized<GGML_TYPE_F32>>(width);
    case GGML_TYPE_F16: return stand_in_of<unpack::Unquantized<GGML_TYPE_F16>>(width);
    case GGML_TYPE_BF16: return stand_in_of<unpack::Unquantized<GGML_TYPE_BF16>>(width);
    case GGML_TYPE_IQ1_S: return stand_in_of<unpack::IQ1S>(width);
    case GGML_TYPE_IQ1_M: return stand_in_of<unpack::IQ1M>(width);
    case GGML_TYPE_IQ2_XXS: return stand_in_of<unpack::IQ2XXS>(width);
    case GGML_TYPE_IQ2_XS: return stand_in_of<unpack::IQ2XS>(width);
    case GGML_TYPE_IQ2_S: return stand_in_of<unpack::IQ2S>(width);
    case GGML_TYPE_IQ3_XXS: return stand_in_of<unpack::IQ3XXS>(width);
    case GGML_TYPE_IQ3_S: return stand_in_of<unpack::IQ3S>(width);
    default: return nullptr;
    }
}
