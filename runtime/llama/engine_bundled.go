//go:build !system_engine

package llama

import _ "github.com/ollama/ollama/llama/llama.cpp/src" // compiles and links llama.cpp

const (
	newerEngineHint = "`make engine` adds a newer llama.cpp, which may know it"
	// mostExperts is where the engine would abort.
	mostExperts = 512
)

// The bundled shaders do not compile with the tensor API that Metal has from the M5 on.
var engineEnvironment = map[string]string{"GGML_METAL_TENSOR_DISABLE": "1"}

// standInTypes is empty: make compiles this engine for the CPU.
var standInTypes []string

// loadOwnBackends has nothing to do: the bundled back ends are linked in.
func loadOwnBackends() {}

// Version names the engine. It is part of the key of cache files.
func Version() string { return "llama.cpp bundled with github.com/ollama/ollama v0.17.4" }

// Name names the engine for people.
func Name() string { return "bundled llama.cpp (December 2025)" }
