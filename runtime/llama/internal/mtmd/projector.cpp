//go:build pictures

#include "projector.h"

#include <exception>
#include <memory>

#include "compat.h"

extern "C" bool verbatimPause(uintptr_t handle);

struct projector {
    projector_options options;
    mtmd::context_ptr context;
    uintptr_t pause = 0; // of the encoding in progress
    double work = 0;     // multiplications since the last pause
    bool stopped = false;
};

namespace {

// A core does about so many multiplications in ten milliseconds. Each pause costs a start of the threads.
constexpr double work_between_pauses = 1e9;

template <typename Call> auto guarded(const projector_options &options, Call call) noexcept -> decltype(call()) {
    const auto log = reinterpret_cast<ggml_log_callback>(options.log);
    try {
        return call();
    } catch (const std::exception &error) {
        log(GGML_LOG_LEVEL_ERROR, error.what(), nullptr);
    } catch (...) {
        log(GGML_LOG_LEVEL_ERROR, "an exception of unknown type", nullptr);
    }
    return nullptr;
}

double work_of(const ggml_tensor *node) {
    const double results = ggml_nelements(node);
    switch (node->op) {
    case GGML_OP_MUL_MAT:
    case GGML_OP_CUSTOM: // one of ours, in a graph that is used again
        return results * node->src[0]->ne[0];
    case GGML_OP_FLASH_ATTN_EXT:
        return results * 2 * node->src[1]->ne[1];
    default:
        return results;
    }
}

// The engine calls this before a node runs, and if that returns true again afterwards, when false ends the graph.
bool watch(ggml_tensor *node, bool before, void *user_data) {
    projector &p = *static_cast<projector *>(user_data);
    if (!before) {
        p.work = 0;
        p.stopped = p.stopped || (p.pause && !verbatimPause(p.pause));
        return !p.stopped;
    }
    p.work += work_of(node);
    if (p.options.kernels) {
        reinterpret_cast<ggml_backend_sched_eval_callback>(p.options.kernels)(node, true, p.options.report);
    }
    return p.work >= work_between_pauses * p.options.threads;
}

} // namespace

projector *projector_open(const char *path, const void *model, projector_options options) {
    return guarded(options, [&]() -> projector * {
        mtmd_log_set(reinterpret_cast<ggml_log_callback>(options.log), nullptr);
        mtmd_context_params params = mtmd_context_params_default();
        params.print_timings = false;
        params.n_threads = options.threads;
        params.image_min_tokens = options.min_tokens > 0 ? options.min_tokens : params.image_min_tokens;
        params.image_max_tokens = options.max_tokens > 0 ? options.max_tokens : params.image_max_tokens;
        params.use_gpu = options.device != nullptr;
        if (params.use_gpu) {
            compat::choose_gpu(&params, static_cast<ggml_backend_dev_t>(options.device), compat::Preferred());
        }
        auto opened = std::make_unique<projector>();
        opened->options = options;
        opened->context.reset(compat::open(path, static_cast<const llama_model *>(model), params, watch, opened.get(), compat::Preferred()));
        return opened->context && mtmd_support_vision(opened->context.get()) ? opened.release() : nullptr;
    });
}

void projector_close(projector *p) { delete p; }

mtmd_input_chunks *projector_cut(projector *p, uint32_t width, uint32_t height, const uint8_t *rgb, size_t *count) {
    return guarded(p->options, [&]() -> mtmd_input_chunks * {
        const mtmd::bitmap_ptr bitmap(mtmd_bitmap_init(width, height, rgb));
        const mtmd_bitmap *bitmaps[] = {bitmap.get()};
        mtmd::input_chunks_ptr cut(mtmd_input_chunks_init());
        mtmd_input_text marker = {};
        marker.text = mtmd_default_marker();
        marker.parse_special = true;
        compat::set_length(&marker, compat::Preferred());
        if (mtmd_tokenize(p->context.get(), cut.get(), &marker, bitmaps, 1) != 0) {
            return nullptr;
        }
        *count = mtmd_input_chunks_size(cut.get());
        return cut.release();
    });
}

void projector_free_cut(mtmd_input_chunks *cut) { mtmd_input_chunks_free(cut); }

projector_chunk projector_describe(projector *p, const mtmd_input_chunks *cut, size_t index) {
    const mtmd_input_chunk *chunk = mtmd_input_chunks_get(cut, index);
    projector_chunk described = {};
    size_t count = 0;
    described.text = mtmd_input_chunk_get_tokens_text(chunk, &count);
    described.count = mtmd_input_chunk_get_n_tokens(chunk);
    described.span = mtmd_input_chunk_get_n_pos(chunk);
    described.is_tile = mtmd_input_chunk_get_type(chunk) != MTMD_INPUT_CHUNK_TYPE_TEXT;
    described.spatial = mtmd_decode_use_mrope(p->context.get());
    described.together = compat::together(p->context.get(), chunk, compat::Preferred());
    return described;
}

void projector_place(const mtmd_input_chunks *cut, size_t index, int32_t start, int32_t *places) {
    const mtmd_input_chunk *chunk = mtmd_input_chunks_get(cut, index);
    const int32_t rows = mtmd_input_chunk_get_n_tokens(chunk);
    for (int32_t row = 0; row < rows; row++) {
        compat::place(mtmd_input_chunk_get_tokens_image(chunk), start, row, places + 4 * row, compat::Preferred());
    }
}

const float *projector_encode(projector *p, const mtmd_input_chunks *cut, size_t index, uintptr_t pause) {
    p->pause = pause;
    p->stopped = false;
    const float *rows = guarded(p->options, [&]() -> const float * {
        const bool encoded = mtmd_encode_chunk(p->context.get(), mtmd_input_chunks_get(cut, index)) == 0 && !p->stopped;
        return encoded ? mtmd_get_output_embd(p->context.get()) : nullptr;
    });
    p->pause = 0;
    return rows;
}
