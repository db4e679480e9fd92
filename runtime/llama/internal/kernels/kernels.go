// Package kernels computes a model's two costliest operations on x86-64 CPUs: products with weights, and attention.
//
// product_*.cpp deals a product to the threads. rows.h multiplies for few tokens, in the formats of *formats_*.h, and
// tiled.h for many, on the blocks of unpack.h. Those and the headers for attention are compiled once for each instruction
// set, over that set's floats_*.h and words_*.h.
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
	_      [1 + 512]uint64
}

// The kinds of kernel.
const (
	Product = iota
	Attention
	Experts
	kinds
)

var names = [kinds]string{"a matrix product", "attention", "a product with experts"}

// Tolerance is the largest of Errors that rounding explains. A kernel that misreads the engine's tensors is off by about 1.
var Tolerance float32 = 0.25

// StandIn makes the callback also take the products that an engine built for this CPU would compute well itself.
func (r *Report) StandIn() { r.standingIn = 1 }

// StartComparing makes the callback compute the first nodes of each kind both ways.
func (r *Report) StartComparing() { r.comparing = 1 }

// TookAttention reports whether no attention on the CPU was left to the engine.
func (r *Report) TookAttention() bool { return r.declinedAttention == 0 }

// Disagreement describes a difference that rounding does not explain, or is "".
func (r *Report) Disagreement() string {
	for kind, found := range r.Errors {
		if found > Tolerance {
			return fmt.Sprintf("%.0f%% in %s", 100*found, names[kind])
		}
	}
	return ""
}
