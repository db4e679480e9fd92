// The arithmetic of tiled.h, for each layout of unpack.h. A band of weights has a row in each lane, and activations are
// broadcast. So a tile's sums stay in registers, need no adding across lanes, and meet a scale once a group.
#pragma once

constexpr int band_rows = band_vectors * lanes;

// Tiling is for quantized weights, which meet activations of eight bits with a scale for each block, as in the engine.
template <typename Block> struct Tiling {
    using Dots = DotsOf<Block>;
    using Quant = typename Dots::Quant;
    static constexpr int tokens = quantized_tile_tokens, most_tokens = Panel::capacity;
    static constexpr int chunk = sizeof(Quant) == 1 ? 2048 : 512; // widened quants must come from the L1 cache to keep up
    static constexpr int length = Block::length, groups = Block::groups;
    static constexpr int group_words = Dots::group_words, words = groups * group_words;

    struct Band {
        Words quants[band_vectors][words];
        Floats scales[band_vectors][groups], offsets[band_vectors][Block::has_offsets ? groups : 0];

        // Takes a block of each row of one vector.
        template <typename Type> INLINE void set(int v, const Type (&blocks)[lanes]) {
            Dots::arrange(blocks, quants[v]);
            spread(blocks[0].scales, sizeof(Type), scales[v]);
            if constexpr (Block::has_offsets) {
                spread(blocks[0].offsets, sizeof(Type), offsets[v]);
            }
        }

        static INLINE void spread(const float *first, size_t stride, Floats *out) {
            if constexpr (groups == 1) {
                UNROLL for (int i = 0; i < lanes; i++) { (*out)[i] = read<float>(reinterpret_cast<const char *>(first) + i * stride); }
            } else {
                transpose<groups>(first, stride, out);
            }
        }
    };

    struct Token {
        Quant quants[length];
        float scale;
        int32_t starts[Dots::has_starts ? groups : 0]; // of each group's sum of products
        float sums[Block::has_offsets ? groups : 0];

        INLINE void set(const float *values) {
            alignas(32) int8_t narrow[length];
            scale = quantize_bytes<length>(values, narrow);
            for (int i = 0; i < length; i++) {
                quants[i] = narrow[i];
            }
            UNROLL for (int g = 0; g < groups; g++) {
                if constexpr (Dots::has_starts) {
                    starts[g] = Dots::start(narrow + g * Block::group);
                }
                if constexpr (Block::has_offsets) {
                    const int32_t sum = sum_of_bytes<Block::group>(narrow + g * Block::group);
                    sums[g] = groups == 1 ? sum * scale : sum;
                }
            }
        }
    };

    // Adds one group's products to sums. Unless the group is the whole block, they lack the activations' scale.
    static INLINE void add_group(const Band &band, const Token *x, int g, Floats (&sums)[tokens][band_vectors]) {
        Words dots[tokens][band_vectors];
        Dots::template compute<group_words>(band.quants, x, g, dots);
        UNROLL for (int t = 0; t < tokens; t++) {
            UNROLL for (int v = 0; v < band_vectors; v++) {
                const Floats dot = groups == 1 ? to_floats(dots[t][v]) * splat(x[t].scale) : to_floats(dots[t][v]);
                sums[t][v] = fused(dot, band.scales[v][g], sums[t][v]);
                if constexpr (Block::has_offsets) {
                    sums[t][v] = fused(-band.offsets[v][g], splat(x[t].sums[g]), sums[t][v]);
                }
            }
        }
    }

    static INLINE void add(const Band &band, const Token *x, Floats (&sums)[tokens][band_vectors]) {
        if constexpr (groups == 1) {
            add_group(band, x, 0, sums);
        } else {
            Floats unscaled[tokens][band_vectors] = {};
            _Pragma("GCC unroll 1") for (int g = 0; g < groups; g++) { add_group(band, x, g, unscaled); }
            asm("" : "+m"(sums)); // they are the ones to wait in memory, since the registers do not hold all
            UNROLL for (int t = 0; t < tokens; t++) {
                UNROLL for (int v = 0; v < band_vectors; v++) { sums[t][v] = fused(unscaled[t][v], splat(x[t].scale), sums[t][v]); }
            }
            asm("" : "+m"(sums));
        }
    }
};

// Floats meet the activations unrounded.
template <int length> struct Tiling<WidenedBlock<length>> {
    static constexpr int tokens = 6, most_tokens = Panel::capacity / 2, chunk = 512;

    struct Band {
        Floats weights[band_vectors][length];

        template <typename Type> INLINE void set(int v, const Type (&blocks)[lanes]) {
            transpose<length>(blocks[0].weights, sizeof(Type), weights[v]);
        }
    };

    struct Token {
        float values[length];

        INLINE void set(const float *from) { memcpy(values, from, sizeof values); }
    };

    static INLINE void add(const Band &band, const Token *x, Floats (&sums)[tokens][band_vectors]) {
        _Pragma("GCC unroll 4") for (int i = 0; i < length; i++) {
            UNROLL for (int t = 0; t < tokens; t++) {
                const Floats value = splat(x[t].values[i]);
                UNROLL for (int v = 0; v < band_vectors; v++) { sums[t][v] = fused(band.weights[v][i], value, sums[t][v]); }
            }
        }
    }
};
