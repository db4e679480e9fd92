// Package kernels computes a model's two costliest operations on x86-64 CPUs: products with Q4_K, Q5_K, Q6_K and
// Q8_0 weights, and attention. product.h and attention.h are compiled once for each instruction set, over that
// set's floats_*.h and formats_*.h.
//
// The engine shows each node of a graph to a callback before it runs. Ours turns the nodes that it can compute
// into ggml's custom operation, which the engine's own threads then run. Weights and the KV cache keep the
// engine's layout, so any node can be left to the engine.
package kernels

import "unsafe"

// Set is the kernels for one instruction set.
type Set struct {
	Name string
	// Callback is the engine's cb_eval. Its user data is a C int, which it sets when it leaves attention to
	// the engine.
	Callback unsafe.Pointer
}
