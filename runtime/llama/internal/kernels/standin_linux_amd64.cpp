//go:build system_engine

// Products that stand in for those of an engine that was compiled without AVX2, as conda-forge's is. They cover
// what product.h leaves: other types of weights, experts, and batches of matrices. An engine that was compiled for
// the CPU has its own for these.

#include "kernels.h"

BEGIN_TARGET("avx2,f16c,fma")
namespace {
#include "blocks.h"

#include "floats_avx2.h"
#include "formats_avx2.h"
#include "formats_standin.h"

#include "product.h"

#include "gathered.h"

template <typename Format> Kernel in_format(const ggml_tensor *node) {
    const ggml_tensor *weights = node->src[0];
    const bool fits = weights->ne[0] % Format::length == 0 && ggml_row_size(weights->type, Format::length) == Format::size;
    return fits ? gathered<Format> : nullptr;
}

template <ggml_type type, int length, int size> Kernel by_engine(const ggml_tensor *node) {
    return in_format<ByEngine<type, length, size>>(node);
}

Kernel choose(const ggml_tensor *node) {
    if (!has_plain_sources(node) || node->src[0]->nb[0] != ggml_type_size(node->src[0]->type)) {
        return nullptr;
    }
    switch (node->src[0]->type) {
    case GGML_TYPE_F32: return in_format<Unquantized<GGML_TYPE_F32>>(node);
    case GGML_TYPE_F16: return in_format<Unquantized<GGML_TYPE_F16>>(node);
    case GGML_TYPE_BF16: return in_format<Unquantized<GGML_TYPE_BF16>>(node);
    case GGML_TYPE_Q3_K: return in_format<Q3K>(node);
    case GGML_TYPE_Q4_K: return in_format<Q4K>(node);
    case GGML_TYPE_Q5_K: return in_format<Q5K>(node);
    case GGML_TYPE_Q6_K: return in_format<Q6K>(node);
    case GGML_TYPE_Q4_0: return in_format<Q4<true>>(node);
    case GGML_TYPE_Q5_0: return in_format<Q5>(node);
    case GGML_TYPE_Q8_0: return in_format<Q8>(node);
    case GGML_TYPE_IQ4_NL: return in_format<Q4<false>>(node);
    case GGML_TYPE_IQ4_XS: return in_format<IQ4XS>(node);
    case GGML_TYPE_MXFP4: return in_format<MXFP4>(node);
    case GGML_TYPE_Q4_1: return by_engine<GGML_TYPE_Q4_1, 64, 2 * 20>(node);
    case GGML_TYPE_Q5_1: return by_engine<GGML_TYPE_Q5_1, 64, 2 * 24>(node);
    case GGML_TYPE_Q2_K: return by_engine<GGML_TYPE_Q2_K, k_length, 84>(node);
    case GGML_TYPE_IQ1_S: return by_engine<GGML_TYPE_IQ1_S, k_length, 50>(node);
    case GGML_TYPE_IQ1_M: return by_engine<GGML_TYPE_IQ1_M, k_length, 56>(node);
    case GGML_TYPE_IQ2_XXS: return by_engine<GGML_TYPE_IQ2_XXS, k_length, 66>(node);
    case GGML_TYPE_IQ2_XS: return by_engine<GGML_TYPE_IQ2_XS, k_length, 74>(node);
    case GGML_TYPE_IQ2_S: return by_engine<GGML_TYPE_IQ2_S, k_length, 82>(node);
    case GGML_TYPE_IQ3_XXS: return by_engine<GGML_TYPE_IQ3_XXS, k_length, 98>(node);
    case GGML_TYPE_IQ3_S: return by_engine<GGML_TYPE_IQ3_S, k_length, 110>(node);
    default: return nullptr;
    }
}
} // namespace
END_TARGET

Kernel stand_in_kernel(const ggml_tensor *node) { return choose(node); }
