//go:build pictures && !system_engine

#include <llama.cpp/tools/mtmd/clip.cpp>

void bundled_watch(clip_ctx *encoder, ggml_backend_sched_eval_callback callback, void *user_data) {
    ggml_backend_sched_set_eval_callback(encoder->sched.get(), callback, user_data);
}
