// A graph's node: from an installed engine's own headers, or else declared here for the bundled one, where
// layout_test.go checks it.
#pragma once

#include <stddef.h>
#include <stdint.h>

#ifdef VERBATIM_SYSTEM_ENGINE
#include <ggml-backend.h>
#else

#ifdef __cplusplus
extern "C" {
#endif

enum ggml_type {
    GGML_TYPE_F32 = 0,
    GGML_TYPE_F16 = 1,
    GGML_TYPE_Q4_0 = 2,
    GGML_TYPE_Q4_1 = 3,
    GGML_TYPE_Q5_0 = 6,
    GGML_TYPE_Q5_1 = 7,
    GGML_TYPE_Q8_0 = 8,
    GGML_TYPE_Q2_K = 10,
    GGML_TYPE_Q3_K = 11,
    GGML_TYPE_Q4_K = 12,
    GGML_TYPE_Q5_K = 13,
    GGML_TYPE_Q6_K = 14,
    GGML_TYPE_IQ2_XXS = 16,
    GGML_TYPE_IQ2_XS = 17,
    GGML_TYPE_IQ3_XXS = 18,
    GGML_TYPE_IQ1_S = 19,
    GGML_TYPE_IQ4_NL = 20,
    GGML_TYPE_IQ3_S = 21,
    GGML_TYPE_IQ2_S = 22,
    GGML_TYPE_IQ4_XS = 23,
    GGML_TYPE_IQ1_M = 29,
    GGML_TYPE_BF16 = 30,
    GGML_TYPE_MXFP4 = 39,
};
enum ggml_op { GGML_OP_MUL_MAT = 29, GGML_OP_MUL_MAT_ID = 30, GGML_OP_FLASH_ATTN_EXT = 73, GGML_OP_CUSTOM = 89 };

struct ggml_type_traits {
    const char *type_name;
    int64_t blck_size, blck_size_interleave;
    size_t type_size;
    bool is_quantized;
    void (*to_float)(const void *blocks, float *values, int64_t count);
    void (*from_float_ref)(const float *values, void *blocks, int64_t count);
};

struct ggml_backend_buffer;

struct ggml_tensor {
    int32_t type;
    struct ggml_backend_buffer *buffer;
    int64_t ne[4];
    size_t nb[4];
    int32_t op, op_params[16], flags;
    struct ggml_tensor *src[10], *view_src;
    size_t view_offs;
    void *data;
    char name[64];
    void *extra;
    char padding[8];
};

bool ggml_backend_buffer_is_host(struct ggml_backend_buffer *);
const struct ggml_type_traits *ggml_get_type_traits(enum ggml_type);
size_t ggml_type_size(enum ggml_type);

#ifdef __cplusplus
}
#endif
#endif
