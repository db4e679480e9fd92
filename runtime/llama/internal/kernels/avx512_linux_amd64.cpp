#include "kernels.h"

BEGIN_TARGET("avx512f,avx512bw,avx512dq,avx512vl,avx512vnni,f16c,fma")
namespace {
#include "blocks.h"

#include "floats_avx512.h"
#include "formats_avx512.h"

#include "attention.h"
#include "product.h"
} // namespace
END_TARGET

const Kernels avx512_kernels = {product_kernel, attention_kernel};
