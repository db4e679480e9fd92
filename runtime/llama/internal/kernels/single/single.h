#pragma once

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// See Product in Go. Bytes are those of all the weights.
struct single_shape {
    int32_t type;
    int64_t height, width, tokens, bytes;
};

void single_unpack(int32_t type, const void *weights, float *values, int64_t count);
// The set is named by its callback.
bool single_compute(void *set, int32_t threads, struct single_shape shape, void *weights, float *inputs, int32_t *experts, float *results);

#ifdef __cplusplus
}
#endif
