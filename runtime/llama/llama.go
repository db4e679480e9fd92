// Package llama is the binding to llama.cpp, and the project's only cgo.
package llama

// #cgo CXXFLAGS: -std=c++17
// #include <stdlib.h>
// #include "shim.h"
import "C"

import (
	"os"
	"sync"
	"unsafe"
)

var initialize = sync.OnceFunc(func() {
	for name, value := range engineEnvironment {
		setDefault(name, value)
	}
	C.shim_init()
	loadOwnBackends()
})

// setDefault sets one of the engine's environment variables, unless the user has.
func setDefault(name, value string) {
	if _, set := os.LookupEnv(name); !set {
		_ = os.Setenv(name, value) // it fails only for a malformed name
	}
}

// CPUFeatures returns the names of the features that the CPU back end was compiled with, such as AVX2.
func CPUFeatures() (names []string) {
	initialize()
	feature := C.shim_cpu_features()
	for feature != nil && feature.name != nil {
		names = append(names, C.GoString(feature.name))
		feature = (*C.struct_ggml_backend_feature)(unsafe.Add(unsafe.Pointer(feature), unsafe.Sizeof(*feature)))
	}
	return names
}

// cArrays is C memory that is freed together.
type cArrays []unsafe.Pointer

// newArray returns zeroed elements.
func newArray[T any](owner *cArrays, count int) []T {
	var element T
	memory := C.calloc(C.size_t(count), C.size_t(unsafe.Sizeof(element)))
	*owner = append(*owner, memory)
	return unsafe.Slice((*T)(memory), count)
}

func (a *cArrays) text(s string) *C.char {
	text := C.CString(s)
	*a = append(*a, unsafe.Pointer(text))
	return text
}

func (a *cArrays) free() {
	for _, memory := range *a {
		C.free(memory)
	}
	*a = nil
}
