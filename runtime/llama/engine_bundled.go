//go:build !system_engine

package llama

import _ "github.com/ollama/ollama/llama/llama.cpp/src" // compiles and links llama.cpp

// rebuildHint follows the error about a model that is newer than this engine.
const rebuildHint = "; a newer llama.cpp may know it: make ENGINE=system LLAMA_PREFIX=DIR"

// loadOwnBackends has nothing to do: the bundled back ends are linked in.
func loadOwnBackends() {}

// Version names the engine. It is part of the key of cache files.
func Version() string { return "llama.cpp bundled with github.com/ollama/ollama v0.17.4" }
