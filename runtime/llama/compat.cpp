#include "compat.h"

#include <map>
#include <memory>
#include <vector>

// Every engine exports one of these two, but installs no header for it.
struct llama_memory_breakdown_data {
    size_t model, context, compute;
};
using Breakdown = std::map<ggml_backend_buffer_type *, llama_memory_breakdown_data>;
Breakdown llama_get_memory_breakdown(const llama_context *);
struct llama_context {
    Breakdown memory_breakdown() const;
};

namespace {

// Each difference is a pair of templates. The one that takes Preferred is chosen if its return type compiles, and
// the other is then never instantiated.
struct Otherwise {};
struct Preferred : Otherwise {};

template <typename Params> auto set_mapping(Params *params, bool map, Preferred) -> decltype(void(params->load_mode)) {
    using Mode = decltype(params->load_mode);
    params->load_mode = map ? Mode::LLAMA_LOAD_MODE_MMAP : Mode::LLAMA_LOAD_MODE_NONE;
}
template <typename Params> void set_mapping(Params *params, bool map, Otherwise) { params->use_mmap = map; }

template <typename Params> auto ask_for_snapshots(Params *params, uint32_t tokens, Preferred) -> decltype(void(params->n_rs_seq)) {
    params->n_rs_seq = tokens;
}
template <typename Params> void ask_for_snapshots(Params *, uint32_t, Otherwise) {}

template <typename Context> auto snapshots(Context *context, Preferred) -> decltype(llama_n_rs_seq(context)) {
    return llama_n_rs_seq(context);
}
template <typename Context> uint32_t snapshots(Context *, Otherwise) { return 0; }

template <typename Model> auto embedding_width(Model *model, Preferred) -> decltype(llama_model_n_embd_out(model)) {
    return llama_model_n_embd_out(model);
}
template <typename Model> int32_t embedding_width(Model *model, Otherwise) { return llama_model_n_embd(model); }

// The function came when the engine stopped printing the breakdown itself.
template <typename Context> auto breakdown(Context *context, Preferred) -> decltype(llama_memory_breakdown_print(context), Breakdown()) {
    return context->memory_breakdown();
}
template <typename Context> Breakdown breakdown(Context *context, Otherwise) { return llama_get_memory_breakdown(context); }

template <typename Context>
auto set_adapters(Context *context, llama_adapter_lora **adapters, float *scales, size_t count, Preferred)
    -> decltype(llama_set_adapters_lora(context, adapters, count, scales)) {
    return llama_set_adapters_lora(context, adapters, count, scales);
}
template <typename Context> int32_t set_adapters(Context *context, llama_adapter_lora **adapters, float *scales, size_t count, Otherwise) {
    int32_t status = 0;
    for (size_t i = 0; i < count && status == 0; i++) {
        status = llama_set_adapter_lora(context, adapters[i], scales[i]);
    }
    return status;
}

// Names a constant whose type older headers lack.
struct ProcessByDecoding {
    template <typename Type> operator Type() const { return Type::LLAMA_PROCESS_TYPE_DECODE; }
};

constexpr int32_t invalid_batch = -1;

template <typename Context> auto decode(Context *context, const compat_batch &given, Preferred) -> decltype(llama_batch_ext_init(context), int32_t()) {
    auto *batch = llama_batch_ext_init(context);
    const auto release = [](auto *owned) { llama_batch_ext_free(owned); };
    const std::unique_ptr<std::remove_pointer_t<decltype(batch)>, decltype(release)> owner(batch, release);
    const size_t width = given.width;
    for (int32_t i = 0; i < given.count; i++) {
        const compat_input &input = given.inputs[i];
        const int32_t index = given.rows ? llama_batch_ext_add_embd(batch, input.slot, {given.rows + i * width, 1, width})
                                         : llama_batch_ext_add_token(batch, input.slot, input.token);
        if (index < 0) {
            return invalid_batch;
        }
        llama_batch_ext_set_pos(batch, index, input.place);
        llama_batch_ext_set_output_logits(batch, index, input.logits);
    }
    return llama_process(context, ProcessByDecoding(), batch);
}

template <typename Context> int32_t decode(Context *context, const compat_batch &given, Otherwise) {
    const int32_t count = given.count;
    std::vector<int32_t> tokens(count), places(4 * count), slots(count), slot_counts(count, 1);
    std::vector<int32_t *> slot_lists(count);
    std::vector<int8_t> logits(count);
    for (int32_t i = 0; i < count; i++) {
        tokens[i] = given.inputs[i].token;
        for (int32_t dimension = 0; dimension < 4; dimension++) {
            places[dimension * count + i] = given.inputs[i].place[dimension];
        }
        slots[i] = given.inputs[i].slot;
        slot_lists[i] = &slots[i];
        logits[i] = given.inputs[i].logits;
    }
    return llama_decode(context, {count, given.rows ? nullptr : tokens.data(), given.rows, places.data(), slot_counts.data(),
                                  slot_lists.data(), logits.data()});
}

// Weights that the CPU has rearranged are in the host's memory, although their buffer does not say so.
bool is_on_host(ggml_backend_buffer_type *type) {
    ggml_backend_device *device = ggml_backend_buft_get_device(type);
    return ggml_backend_buft_is_host(type) || !device || ggml_backend_dev_type(device) == GGML_BACKEND_DEVICE_TYPE_CPU;
}

} // namespace

llama_model_params compat_model_params(bool map) {
    llama_model_params params = llama_model_default_params();
    set_mapping(&params, map, Preferred());
    return params;
}

llama_context_params compat_with_snapshots(llama_context_params params, uint32_t tokens) {
    ask_for_snapshots(&params, tokens, Preferred());
    return params;
}

uint32_t compat_snapshots(const llama_context *context) { return snapshots(context, Preferred()); }

int32_t compat_embedding_width(const llama_model *model) { return embedding_width(model, Preferred()); }

void compat_footprints(const llama_context *context, compat_footprint *host, compat_footprint *gpus) {
    for (const auto &[type, bytes] : breakdown(context, Preferred())) {
        compat_footprint *footprint = is_on_host(type) ? host : gpus;
        footprint->weights += bytes.model;
        footprint->cache += bytes.context;
        footprint->compute += bytes.compute;
    }
}

int32_t compat_set_adapters(llama_context *context, llama_adapter_lora **adapters, float *scales, size_t count) {
    return set_adapters(context, adapters, scales, count, Preferred());
}

int32_t compat_decode(llama_context *context, const compat_batch &batch) { return decode(context, batch, Preferred()); }
