// All that differs between the engines' versions of libmtmd. Pairs of templates work as in ../../compat.cpp.
#pragma once

#include <cstdlib>
#include <cstring>

#include <ggml-backend.h>
#ifdef VERBATIM_SYSTEM_ENGINE
#include <mtmd.h>
#else
#include <llama.cpp/tools/mtmd/mtmd.h>
#endif

// For the bundled library, which takes no callback. They are in bundled_*.cpp, which see its private types.
struct clip_ctx;
clip_ctx *bundled_encoder(mtmd_context *context);
void bundled_watch(clip_ctx *encoder, ggml_backend_sched_eval_callback callback, void *user_data);

namespace compat {

struct Otherwise {};
struct Preferred : Otherwise {};

template <typename Params>
auto open(const char *path, const llama_model *model, Params params, ggml_backend_sched_eval_callback callback, void *user_data, Preferred)
    -> decltype(void(params.cb_eval), static_cast<mtmd_context *>(nullptr)) {
    params.cb_eval = callback;
    params.cb_eval_user_data = user_data;
    return mtmd_init_from_file(path, model, params);
}
template <typename Params>
mtmd_context *open(const char *path, const llama_model *model, Params params, ggml_backend_sched_eval_callback callback, void *user_data, Otherwise) {
    mtmd_context *context = mtmd_init_from_file(path, model, params);
    if (context && mtmd_support_vision(context)) {
        bundled_watch(bundled_encoder(context), callback, user_data);
    }
    return context;
}

template <typename Params> auto choose_gpu(Params *params, ggml_backend_dev_t device, Preferred) -> decltype(void(params->device)) {
    params->device = device;
}
template <typename Params> void choose_gpu(Params *, ggml_backend_dev_t device, Otherwise) {
    setenv("MTMD_BACKEND_DEVICE", ggml_backend_dev_name(device), false);
}

template <typename Text> auto set_length(Text *text, Preferred) -> decltype(void(text->text_len)) { text->text_len = strlen(text->text); }
template <typename Text> void set_length(Text *, Otherwise) {}

template <typename Context> auto together(Context *context, const mtmd_input_chunk *chunk, Preferred) -> decltype(mtmd_decode_use_non_causal(context, chunk)) {
    return mtmd_decode_use_non_causal(context, chunk);
}
template <typename Context> bool together(Context *context, const mtmd_input_chunk *, Otherwise) { return mtmd_decode_use_non_causal(context); }

// A place is time, row, column and one more.
template <typename Tile>
auto place(const Tile *tile, int32_t start, int32_t row, int32_t *out, Preferred) -> decltype(void(mtmd_image_tokens_get_decoder_pos(tile, start, row))) {
    const auto found = mtmd_image_tokens_get_decoder_pos(tile, start, row);
    out[0] = found.t;
    out[1] = found.y;
    out[2] = found.x;
    out[3] = found.z;
}
template <typename Tile> void place(const Tile *tile, int32_t start, int32_t row, int32_t *out, Otherwise) {
    const int32_t columns = mtmd_image_tokens_get_nx(tile);
    out[0] = start;
    out[1] = start + row / columns;
    out[2] = start + row % columns;
    out[3] = 0;
}

} // namespace compat
