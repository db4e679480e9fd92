// Package single runs one of our products outside any graph, for tests, which cannot use cgo themselves. The program
// must link the engine.
package single

// #cgo CXXFLAGS: -std=c++17
// #cgo system_engine CPPFLAGS: -DVERBATIM_SYSTEM_ENGINE
// #cgo system_engine LDFLAGS: -lggml-base
// #include "single.h"
import "C"

import (
	"unsafe"

	"verbatim/internal/gguf"
	"verbatim/runtime/llama/internal/kernels"
)

// Product is some matrices of weights, and the rows that meet them.
type Product struct {
	Type          gguf.Type
	Weights       []byte
	Height, Width int
	Inputs        []float32
	// Experts has each input's matrix. Without it there is one.
	Experts []int32
}

// Unpack returns the weights as the engine reads them.
func (p *Product) Unpack(count int) []float32 {
	values := make([]float32, count)
	C.single_unpack(C.int32_t(p.Type), unsafe.Pointer(&p.Weights[0]), (*C.float)(&values[0]), C.int64_t(count))
	return values
}

// Compute returns a row for each input, or nil if the set has no kernel for the product.
func (p *Product) Compute(set *kernels.Set, threads int) []float32 {
	tokens := len(p.Inputs) / p.Width
	results := make([]float32, tokens*p.Height)
	shape := C.struct_single_shape{
		_type: C.int32_t(p.Type), height: C.int64_t(p.Height), width: C.int64_t(p.Width), tokens: C.int64_t(tokens), bytes: C.int64_t(len(p.Weights)),
	}
	if !C.single_compute(set.Callback, C.int32_t(threads), shape, unsafe.Pointer(&p.Weights[0]), (*C.float)(&p.Inputs[0]),
		(*C.int32_t)(unsafe.SliceData(p.Experts)), (*C.float)(&results[0])) {
		return nil
	}
	return results
}
