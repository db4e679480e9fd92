#include "kernels.h"

BEGIN_TARGET("avx2,f16c,fma")
namespace {
#include "blocks.h"

#include "floats_avx2.h"
#include "formats_avx2.h"

#include "attention.h"
#include "product.h"
} // namespace
END_TARGET

const Kernels avx2_kernels = {product_kernel, attention_kernel};
