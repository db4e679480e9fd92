#pragma once

#ifdef __cplusplus
extern "C" {
#endif

void *kernels_avx2_callback(void);
void *kernels_avx512_callback(void);

#ifdef __cplusplus
}
#endif
