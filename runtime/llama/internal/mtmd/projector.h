// libmtmd, as far as Go needs it and alike on every engine. No C++ exception leaves these calls.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct projector;
struct mtmd_input_chunks;

// See Options in options.go.
struct projector_options {
    int32_t threads, min_tokens, max_tokens;
    void *device, *kernels, *report, *log;
};

// Text, or a tile. See Tile in the package vision.
struct projector_chunk {
    const int32_t *text;
    int32_t count, span;
    bool is_tile, spatial, together;
};

// Those that return a pointer return null on failure.
struct projector *projector_open(const char *path, const void *model, struct projector_options options);
void projector_close(struct projector *projector);

struct mtmd_input_chunks *projector_cut(struct projector *projector, uint32_t width, uint32_t height, const uint8_t *rgb, size_t *count);
void projector_free_cut(struct mtmd_input_chunks *cut);
struct projector_chunk projector_describe(struct projector *projector, const struct mtmd_input_chunks *cut, size_t index);
// Writes four numbers for each row of a spatial tile that begins at a position.
void projector_place(const struct mtmd_input_chunks *cut, size_t index, int32_t start, int32_t *places);
// Returns a tile's rows, which last until the next call. It calls verbatimPause with the handle, and gives up at a false.
const float *projector_encode(struct projector *projector, const struct mtmd_input_chunks *cut, size_t index, uintptr_t pause);

#ifdef __cplusplus
}
#endif
