// compat_restore, apart from compat.cpp because the bundled engine's private headers cannot stand beside api.h.

#if !defined(VERBATIM_SYSTEM_ENGINE) && __has_include(<llama.cpp/src/llama-model.h>)
#include <llama.cpp/src/llama-model.h>

// A state of the bundled engine has one number for a position, but under M-RoPE the engine reads four, beyond the end
// of their array. So the model passes for one without meanwhile. The other three order only the rows within one tile,
// and as zeros they come first, which is right for rows that have been read.
extern "C" size_t compat_restore(llama_context *context, const uint8_t *state, size_t size, int32_t slot, uint32_t part) {
    llama_rope_type &rope = const_cast<llama_model *>(llama_get_model(context))->hparams.rope_type;
    const llama_rope_type actual = rope;
    rope = LLAMA_ROPE_TYPE_NEOX;
    const size_t read = llama_state_seq_set_data_ext(context, state, size, slot, part);
    rope = actual;
    return read;
}
#else
#include "compat.h"

size_t compat_restore(llama_context *context, const uint8_t *state, size_t size, int32_t slot, uint32_t part) {
    return llama_state_seq_set_data_ext(context, state, size, slot, part);
}
#endif
