#include "kernels.h"

BEGIN_TARGET("avx2,f16c,fma")
namespace {
#include "blocks.h"
#include "floats_avx2.h"
#include "unpack.h"

#include "rows.h"

#include "formats_avx2.h"
#include "more_formats_avx2.h"

#include "words_avx2.h"

#include "dots.h"
#include "dots_avx2.h"

#include "tiles.h"

#include "tiled.h"

#include "attention.h"
#include "unmasked.h"
} // namespace
END_TARGET

const Kernels avx2_kernels = {rows_for, tiles_for, any_attention_kernel};
