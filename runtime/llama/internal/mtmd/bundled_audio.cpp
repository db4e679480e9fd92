//go:build pictures && !system_engine

#include <llama.cpp/tools/mtmd/mtmd-audio.cpp>
