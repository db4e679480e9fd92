//go:build !system_engine

package llama

import _ "github.com/ollama/ollama/llama/llama.cpp/src" // compiles and links llama.cpp

// Version names the engine. It is part of the key of cache files.
func Version() string { return "llama.cpp bundled with github.com/ollama/ollama v0.17.4" }
