#include "kernels.h"

BEGIN_TARGET("avx512f,avx512bw,avx512dq,avx512vl,avx512vnni,f16c,fma")
namespace {
#include "blocks.h"
#include "floats_avx512.h"
#include "unpack.h"

#include "rows.h"

#include "formats_avx512.h"
#include "more_formats_avx512.h"

#include "words_avx512.h"

#include "dots.h"
#include "dots_avx512.h"

#include "tiles.h"

#include "tiled.h"

#include "attention.h"
#include "unmasked.h"
} // namespace
END_TARGET

const Kernels avx512_kernels = {rows_for, tiles_for, any_attention_kernel};
