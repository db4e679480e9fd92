//go:build pictures && !system_engine

#include <llama.cpp/tools/mtmd/mtmd.cpp>

clip_ctx *bundled_encoder(mtmd_context *context) { return context->ctx_v; }
