#pragma once

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// What the threads of one context share while they compute a node.
struct kernels_team {
    uint32_t arrived, meetings;
    void *shown[512]; // by thread, of which the engine has at most so many
};

// The user data of the callbacks, which starts as zeros. Report in kernels.go has the same layout.
struct kernels_report {
    int32_t standing_in, comparing, declined_attention;
    // By the kind of kernel: product, attention, and product with experts.
    float errors[3];
    uint8_t compared[3][64]; // how many nodes, also by the type of their weights or keys
    struct kernels_team team;
};

void *kernels_avx2_callback(void);
void *kernels_avxvnni_callback(void);
void *kernels_avx512_callback(void);

#ifdef __cplusplus
}
#endif
