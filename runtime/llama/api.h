// The part of llama.cpp's C API that the binding uses.
//
// A #cgo line cannot name another module's include folder, so these declarations are our own, and
// layout_test.go checks each of them against the engine's headers.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef VERBATIM_SYSTEM_ENGINE
#include <llama.h>
#else

#ifdef __cplusplus
extern "C" {
#endif

struct llama_model;
struct llama_context;
struct llama_vocab;
struct llama_adapter_lora;
struct llama_memory_i;
struct ggml_threadpool;
struct ggml_backend;
struct ggml_backend_reg;
struct ggml_backend_device;
struct ggml_backend_buffer_type;

enum ggml_log_level { GGML_LOG_LEVEL_WARN = 3, GGML_LOG_LEVEL_ERROR = 4 };
enum ggml_type { GGML_TYPE_F32 = 0, GGML_TYPE_F16 = 1, GGML_TYPE_Q4_0 = 2, GGML_TYPE_Q8_0 = 8, GGML_TYPE_BF16 = 30 };
enum ggml_backend_dev_type {
    GGML_BACKEND_DEVICE_TYPE_CPU = 0,
    GGML_BACKEND_DEVICE_TYPE_GPU = 1,
    GGML_BACKEND_DEVICE_TYPE_IGPU = 2,
    GGML_BACKEND_DEVICE_TYPE_ACCEL = 3,
};
enum llama_vocab_type { LLAMA_VOCAB_TYPE_NONE = 0, LLAMA_VOCAB_TYPE_BPE = 2, LLAMA_VOCAB_TYPE_WPM = 3 };
enum llama_token_attr {
    LLAMA_TOKEN_ATTR_UNKNOWN = 1,
    LLAMA_TOKEN_ATTR_CONTROL = 8,
    LLAMA_TOKEN_ATTR_USER_DEFINED = 16,
    LLAMA_TOKEN_ATTR_LSTRIP = 128,
    LLAMA_TOKEN_ATTR_RSTRIP = 256,
};
enum llama_pooling_type {
    LLAMA_POOLING_TYPE_NONE = 0,
    LLAMA_POOLING_TYPE_MEAN = 1,
    LLAMA_POOLING_TYPE_CLS = 2,
    LLAMA_POOLING_TYPE_LAST = 3,
    LLAMA_POOLING_TYPE_RANK = 4,
};
enum llama_flash_attn_type {
    LLAMA_FLASH_ATTN_TYPE_AUTO = -1,
    LLAMA_FLASH_ATTN_TYPE_DISABLED = 0,
    LLAMA_FLASH_ATTN_TYPE_ENABLED = 1,
};
enum { LLAMA_STATE_SEQ_FLAGS_PARTIAL_ONLY = 1 };

struct llama_model_tensor_buft_override {
    const char *pattern;
    struct ggml_backend_buffer_type *buft;
};

struct llama_model_params {
    struct ggml_backend_device **devices;
    const struct llama_model_tensor_buft_override *tensor_buft_overrides;
    int32_t n_gpu_layers, split_mode, main_gpu;
    const float *tensor_split;
    void *progress_callback, *progress_callback_user_data, *kv_overrides;
    bool vocab_only, use_mmap, use_mlock, check_tensors, use_extra_bufts, no_host, no_alloc;
};

struct llama_context_params {
    uint32_t n_ctx, n_batch, n_ubatch, n_seq_max;
    int32_t n_threads, n_threads_batch, rope_scaling_type;
    enum llama_pooling_type pooling_type;
    int32_t attention_type;
    enum llama_flash_attn_type flash_attn_type;
    float rope_freq_base, rope_freq_scale, yarn_ext_factor, yarn_attn_factor, yarn_beta_fast, yarn_beta_slow;
    uint32_t yarn_orig_ctx;
    float defrag_thold;
    void *cb_eval, *cb_eval_user_data;
    enum ggml_type type_k, type_v;
    void *abort_callback, *abort_callback_data;
    bool embeddings, offload_kqv, no_perf, op_offload, swa_full, kv_unified;
};

struct llama_batch {
    int32_t n_tokens;
    int32_t *token;
    float *embd;
    int32_t *pos, *n_seq_id, **seq_id;
    int8_t *logits;
};

struct ggml_threadpool_params {
    bool cpumask[512];
    int n_threads, prio;
    uint32_t poll;
    bool strict_cpu, paused;
};

struct ggml_backend_feature {
    const char *name, *value;
};

struct ggml_type_traits {
    const char *type_name;
    int64_t blck_size, blck_size_interleave;
    size_t type_size;
    bool is_quantized;
    void *to_float, *from_float_ref;
};

const struct ggml_type_traits *ggml_get_type_traits(enum ggml_type);
void ggml_backend_load_all_from_path(const char *);
size_t ggml_backend_dev_count(void);
struct ggml_backend_device *ggml_backend_dev_get(size_t);
struct ggml_backend_device *ggml_backend_dev_by_type(enum ggml_backend_dev_type);
enum ggml_backend_dev_type ggml_backend_dev_type(struct ggml_backend_device *);
const char *ggml_backend_dev_name(struct ggml_backend_device *);
const char *ggml_backend_dev_description(struct ggml_backend_device *);
void ggml_backend_dev_memory(struct ggml_backend_device *, size_t *, size_t *);
struct ggml_backend_buffer_type *ggml_backend_dev_buffer_type(struct ggml_backend_device *);
struct ggml_backend_device *ggml_backend_buft_get_device(struct ggml_backend_buffer_type *);
bool ggml_backend_buft_is_host(struct ggml_backend_buffer_type *);
struct ggml_backend *ggml_backend_init_by_type(enum ggml_backend_dev_type, const char *);
void ggml_backend_free(struct ggml_backend *);
void ggml_backend_register(struct ggml_backend_reg *);
void ggml_backend_unload(struct ggml_backend_reg *);
struct ggml_backend_reg *ggml_backend_reg_by_name(const char *);
struct ggml_backend_reg *ggml_backend_dev_backend_reg(struct ggml_backend_device *);
const char *ggml_backend_reg_name(struct ggml_backend_reg *);
void *ggml_backend_reg_get_proc_address(struct ggml_backend_reg *, const char *);
struct ggml_threadpool_params ggml_threadpool_params_default(int);

void llama_backend_init(void);
void llama_log_set(void (*)(enum ggml_log_level, const char *, void *), void *);
size_t llama_max_devices(void);

struct llama_model_params llama_model_default_params(void);
struct llama_model *llama_model_load_from_file(const char *, struct llama_model_params);
void llama_model_free(struct llama_model *);
const struct llama_vocab *llama_model_get_vocab(const struct llama_model *);
int32_t llama_model_n_embd(const struct llama_model *);
int32_t llama_model_n_embd_inp(const struct llama_model *);
int32_t llama_model_n_layer(const struct llama_model *);
int32_t llama_model_n_swa(const struct llama_model *);
bool llama_model_has_encoder(const struct llama_model *);
bool llama_model_is_recurrent(const struct llama_model *);
bool llama_model_is_hybrid(const struct llama_model *);
bool llama_model_is_diffusion(const struct llama_model *);
struct llama_adapter_lora *llama_adapter_lora_init(struct llama_model *, const char *);
void llama_adapter_lora_free(struct llama_adapter_lora *);

enum llama_vocab_type llama_vocab_type(const struct llama_vocab *);
int32_t llama_vocab_n_tokens(const struct llama_vocab *);
enum llama_token_attr llama_vocab_get_attr(const struct llama_vocab *, int32_t);
bool llama_vocab_is_eog(const struct llama_vocab *, int32_t);
int32_t llama_vocab_bos(const struct llama_vocab *);
int32_t llama_vocab_eos(const struct llama_vocab *);
int32_t llama_vocab_sep(const struct llama_vocab *);
int32_t llama_vocab_fim_pre(const struct llama_vocab *);
int32_t llama_vocab_fim_suf(const struct llama_vocab *);
int32_t llama_vocab_fim_mid(const struct llama_vocab *);
bool llama_vocab_get_add_bos(const struct llama_vocab *);
bool llama_vocab_get_add_eos(const struct llama_vocab *);
int32_t llama_tokenize(const struct llama_vocab *, const char *, int32_t, int32_t *, int32_t, bool, bool);
int32_t llama_token_to_piece(const struct llama_vocab *, int32_t, char *, int32_t, int32_t, bool);
const char *llama_model_chat_template(const struct llama_model *, const char *);

struct llama_context_params llama_context_default_params(void);
struct llama_context *llama_init_from_model(struct llama_model *, struct llama_context_params);
void llama_free(struct llama_context *);
void llama_attach_threadpool(struct llama_context *, struct ggml_threadpool *, struct ggml_threadpool *);
void llama_set_n_threads(struct llama_context *, int32_t, int32_t);
void llama_set_causal_attn(struct llama_context *, bool);
int32_t llama_set_adapter_lora(struct llama_context *, struct llama_adapter_lora *, float);
enum llama_pooling_type llama_pooling_type(const struct llama_context *);
int32_t llama_decode(struct llama_context *, struct llama_batch);
void llama_synchronize(struct llama_context *);
float *llama_get_logits_ith(struct llama_context *, int32_t);
float *llama_get_embeddings_seq(struct llama_context *, int32_t);

void llama_memory_breakdown_print(const struct llama_context *);
struct llama_memory_i *llama_get_memory(const struct llama_context *);
void llama_memory_clear(struct llama_memory_i *, bool);
bool llama_memory_seq_rm(struct llama_memory_i *, int32_t, int32_t, int32_t);
void llama_memory_seq_cp(struct llama_memory_i *, int32_t, int32_t, int32_t, int32_t);
int32_t llama_memory_seq_pos_max(struct llama_memory_i *, int32_t);
size_t llama_state_seq_get_size_ext(struct llama_context *, int32_t, uint32_t);
size_t llama_state_seq_get_data_ext(struct llama_context *, uint8_t *, size_t, int32_t, uint32_t);
size_t llama_state_seq_set_data_ext(struct llama_context *, const uint8_t *, size_t, int32_t, uint32_t);

#ifdef __cplusplus
}
#endif
#endif
