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
    GGML_TYPE_Q8_0 = 8,
    GGML_TYPE_Q4_K = 12,
    GGML_TYPE_Q5_K = 13,
    GGML_TYPE_Q6_K = 14,
};
enum ggml_op { GGML_OP_MUL_MAT = 29, GGML_OP_FLASH_ATTN_EXT = 73, GGML_OP_CUSTOM = 89 };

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

#ifdef __cplusplus
}
#endif
#endif
