#include "kernels.h"

BEGIN_TARGET("avx2,f16c,fma")
namespace {
#include "blocks.h"

#include "floats_avx2.h"
#include "formats_avx2.h"
#include "words_avx2.h"

#include "attention.h"
#include "product.h"

#include "tiled.h"
#include "unmasked.h"
} // namespace
END_TARGET

const Kernels avx2_kernels = {any_product_kernel, any_attention_kernel};
