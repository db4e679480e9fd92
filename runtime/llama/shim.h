// Calls into the engine that may throw, or that Go cannot make itself. No C++ exception leaves these: one
// that is caught is logged as an error, and the call returns the failure that its comment names.
#pragma once

#include "compat.h"

#ifdef __cplusplus
extern "C" {
#endif

// Starts the engine and sends its log to verbatimLog.
void shim_init(void);
// Returns the callback that does so.
void *shim_log_callback(void);
// Loads the back ends in a folder.
void shim_load_backends(const char *folder);
// Returns the CPU back end's features, ended by a null name, or null.
struct ggml_backend_feature *shim_cpu_features(void);
// Whether the engine has the RPC back end, and whether that could add the devices of a server.
bool shim_has_rpc(void);
bool shim_connect(const char *address);
// Whether CUDA's driver says that a device's memory is the host's. Only the newest engines pass that on.
bool shim_cuda_is_integrated(int ordinal);

// These return null on failure.
struct llama_model *shim_load_model(const char *path, struct llama_model_params params);
struct llama_context *shim_new_context(struct llama_model *model, struct llama_context_params params);
struct llama_adapter_lora *shim_load_adapter(struct llama_model *model, const char *path);
struct ggml_threadpool *shim_new_threadpool(int32_t threads, uint32_t poll);
void shim_free_threadpool(struct ggml_threadpool *pool);
// Has the threads of a pool sleep until its next graph.
void shim_pause_threadpool(struct ggml_threadpool *pool);

// Converts weights of one of ggml's types, and reports whether the engine has a way to.
bool shim_to_floats(uint32_t type, const void *weights, float *floats, int64_t count);

#define SHIM_FAILED INT32_MIN

// These return what the engine's function does, or SHIM_FAILED.
int32_t shim_set_adapters(struct llama_context *context, struct llama_adapter_lora **adapters, float *scales, size_t count);
int32_t shim_decode(struct llama_context *context, struct compat_batch batch);
int32_t shim_piece(const struct llama_vocab *vocab, int32_t token, char *piece, int32_t capacity);
// Runs on a stack that is sized to the text, since the engine's regular expressions recurse over it.
int32_t shim_tokenize(const struct llama_vocab *vocab, const char *text, int32_t length, int32_t *tokens,
                      int32_t capacity);

#ifdef __cplusplus
}
#endif
