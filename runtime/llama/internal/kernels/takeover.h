#pragma once

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// The user data of the callbacks, which starts as zeros. Report in kernels.go has the same layout.
struct kernels_report {
    int32_t standing_in, comparing, declined_attention;
    // By the kind of kernel: product, attention, and product with experts.
    float errors[3];
    uint8_t compared[3][64]; // how many nodes, also by the type of their weights or keys
};

void *kernels_avx2_callback(void);
void *kernels_avx512_callback(void);

#ifdef __cplusplus
}
#endif
