// Package kernels computes a model's two costliest operations on x86-64 CPUs: products with Q4_K, Q5_K, Q6_K and
// Q8_0 weights, and attention. product.h, tiled.h, attention.h and unmasked.h are compiled once for each instruction
// set, over that set's floats_*.h, formats_*.h and words_*.h. standin_*.cpp has the other products, for an engine that lacks AVX2.
//
// The engine shows each node of a graph to a callback before it runs. Ours turns the nodes that it can compute
// into ggml's custom operation, which the engine's own threads then run. Weights and the KV cache keep the
// engine's layout, so any node can be left to the engine.
package kernels

import (
	"fmt"
	"unsafe"
)

// Set is the kernels for one instruction set.
type Set struct {
	Name string
	// Callback is the engine's cb_eval. Its user data is a Report.
	Callback unsafe.Pointer
}

// Report is what the callback tells of a context's graphs. It is takeover.h's kernels_report.
type Report struct {
	standingIn, comparing, declinedAttention int32
	// Errors are the largest relative differences that comparing has found, by kind of kernel.
	Errors [kinds]float32
	_      [kinds][64]uint8
}

// The kinds of kernel.
const (
	Product = iota
	Attention
	StandIn
	Experts
	kinds
)

var names = [kinds]string{"a matrix product", "attention", "a matrix product", "a product with experts"}

// Tolerances are the largest Errors that rounding explains. Only Product rounds its inputs as the engine does. A
// kernel that misreads the engine's tensors is off by about 1.
var Tolerances = [kinds]float32{0.02, 0.25, 0.25, 0.25}

// StandIn makes the callback also take the products that an engine built for this CPU would compute well itself.
func (r *Report) StandIn() { r.standingIn = 1 }

// StartComparing makes the callback compute the first nodes of each kind both ways.
func (r *Report) StartComparing() { r.comparing = 1 }

// TookAttention reports whether no attention on the CPU was left to the engine.
func (r *Report) TookAttention() bool { return r.declinedAttention == 0 }

// Disagreement describes a difference that rounding does not explain, or is "".
func (r *Report) Disagreement() string {
	for kind, found := range r.Errors {
		if found > Tolerances[kind] {
			return fmt.Sprintf("%.0f%% in %s", 100*found, names[kind])
		}
	}
	return ""
}
