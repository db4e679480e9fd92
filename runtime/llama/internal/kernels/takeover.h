#pragma once

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

bool kernels_available(void);
void *kernels_callback(void);

#ifdef __cplusplus
}
#endif
