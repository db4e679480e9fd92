// A tile's sums of products, for tiles.h, with AVX-512 VNNI.
#pragma once

template <typename Block> struct DotsOf : ByteDots<Block> {
    // Computes the sums of products in one group of so many words, for a tile.
    template <int count, int words, typename Token>
    static INLINE void compute(const Words (&weights)[band_vectors][words], const Token *x, int g, Words (&dots)[quantized_tile_tokens][band_vectors]) {
        UNROLL for (int word = 0; word < count; word++) {
            UNROLL for (int t = 0; t < quantized_tile_tokens; t++) {
                const Words quants = _mm512_set1_epi32(read<int32_t>(x[t].quants + 4 * (g * count + word)));
                UNROLL for (int v = 0; v < band_vectors; v++) {
                    if (word == 0) {
                        dots[t][v] = _mm512_set1_epi32(DotsOf::has_starts ? x[t].starts[g] : 0);
                    }
                    // GCC would copy the intrinsic's sum from register to register, and then spill it.
                    asm volatile("vpdpbusd %2, %1, %0" : "+v"(dots[t][v]) : "v"(weights[v][g * count + word]), "v"(quants));
                }
            }
        }
    }
};
