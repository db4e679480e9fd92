// AVX-VNNI adds products of bytes in 32 bits. Only tiles gain from that, so the rest is AVX2's.

#include "kernels.h"

#if __has_include(<avxvnniintrin.h>)

BEGIN_TARGET("avx2,f16c,fma,avxvnni")
namespace {
#include "blocks.h"
#include "floats_avx2.h"
#include "unpack.h"

#include "formats_avx2.h"

#include "words_avx2.h"

#include "dots.h"

template <typename Block> struct DotsOf : ByteDots<Block> {
    template <int count, int words, typename Token>
    static INLINE void compute(const Words (&weights)[band_vectors][words], const Token *x, int g, Words (&dots)[quantized_tile_tokens][band_vectors]) {
        UNROLL for (int word = 0; word < count; word++) {
            Words held[band_vectors];
            hold(weights, g * count + word, held);
            UNROLL for (int t = 0; t < quantized_tile_tokens; t++) {
                const Words quants = everywhere(x[t].quants + 4 * (g * count + word));
                UNROLL for (int v = 0; v < band_vectors; v++) {
                    const Words before = word == 0 ? _mm256_set1_epi32(DotsOf::has_starts ? x[t].starts[g] : 0) : dots[t][v];
                    dots[t][v] = _mm256_dpbusd_avx_epi32(before, held[v], quants);
                }
            }
        }
    }
};

#include "tiles.h"

#include "tiled.h"
} // namespace
END_TARGET

const Kernels avxvnni_kernels = {avx2_kernels.by_rows, tiles_for, avx2_kernels.attention};

#else // the compiler is older than GCC 11 or Clang 12

const Kernels avxvnni_kernels = avx2_kernels;

#endif
