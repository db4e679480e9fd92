// Package mtmd binds llama.cpp's library for pictures. It needs the build tag pictures, and for the bundled engine
// the include folders that the Makefile adds.
package mtmd

import "unsafe"

// Options say how a projector is loaded.
type Options struct {
	Path  string
	Model unsafe.Pointer // the llama_model that reads the rows
	// Width is the length of a row.
	Width, Threads int
	// MinTokens and MaxTokens bound a picture where the projector has a choice. Zero leaves its own bound.
	MinTokens, MaxTokens int
	// Device is the ggml_backend_dev_t of a GPU, or nil for the CPU.
	Device unsafe.Pointer
	// Kernels is the callback of our kernels, or nil. Report is its user data, in C memory.
	Kernels, Report unsafe.Pointer
	// Log is a ggml_log_callback, which learns why a call has failed.
	Log unsafe.Pointer
}
