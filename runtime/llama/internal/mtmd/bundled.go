//go:build pictures && !system_engine

package mtmd

// The module's package for this library lacks the headers of its decoders, which we do not want anyway. So
// bundled_*.cpp compile the other files from the module's folder.

import (
	_ "github.com/ollama/ollama/llama/llama.cpp/src"               // compiles and links llama.cpp
	_ "github.com/ollama/ollama/llama/llama.cpp/tools/mtmd/models" // and the encoders' graphs
)
