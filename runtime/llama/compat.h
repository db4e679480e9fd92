// All that differs between the versions of llama.cpp that the binding supports: the bundled one, build 9222 and 1.0.
// A difference is found by what the headers declare, not by a version number, so releases between them work too.
#pragma once

#include "api.h"

#ifdef __cplusplus
extern "C" {
#endif

struct compat_input {
    int32_t token, slot;
    int32_t place[4]; // the first is the position; only rows under M-RoPE use the others
    bool logits;
};

// A batch. Unless rows is null, it holds width floats for each input, which stand in for its token's embedding.
struct compat_batch {
    const struct compat_input *inputs;
    int32_t count;
    float *rows;
    int32_t width;
    bool together; // the inputs attend to each other in both directions
};

// The bytes of a model and its context in one kind of memory.
struct compat_footprint {
    size_t weights, cache, compute;
};

// Returns the defaults, with the choice between mapping the file and reading it.
struct llama_model_params compat_model_params(bool map);
// Adds the wish for snapshots of the recurrent state, with which so many tokens can be dropped again.
struct llama_context_params compat_with_snapshots(struct llama_context_params params, uint32_t tokens);
// Returns how many the context has: none unless both the engine and the architecture support them.
uint32_t compat_snapshots(const struct llama_context *context);
// Returns the length of an embedding.
int32_t compat_embedding_width(const struct llama_model *model);
// Adds what is allocated, or on a dry run would be, to the footprint of the host or to that of all GPUs.
void compat_footprints(const struct llama_context *context, struct compat_footprint *host, struct compat_footprint *gpus);
// Puts a saved state, or a part of one, into a slot. Returns how many bytes it has read.
size_t compat_restore(struct llama_context *context, const uint8_t *state, size_t size, int32_t slot, uint32_t part);

#ifdef __cplusplus
}

// These return the engine's status. They may throw.
int32_t compat_set_adapters(llama_context *context, llama_adapter_lora **adapters, float *scales, size_t count);
int32_t compat_decode(llama_context *context, const compat_batch &batch);
#endif
