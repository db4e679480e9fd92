package kernels

// #cgo CXXFLAGS: -std=c++17 -O3
// #cgo system_engine CPPFLAGS: -DVERBATIM_SYSTEM_ENGINE
// #cgo system_engine LDFLAGS: -lggml-base
// #include "takeover.h"
import "C"

import (
	"unsafe"

	"golang.org/x/sys/cpu"
)

// This compiles only if the two sizes are equal.
var _ [C.sizeof_struct_kernels_report]byte = [unsafe.Sizeof(Report{})]byte{}

// Supported returns the sets that this CPU can run, the fastest first.
func Supported() (sets []*Set) {
	x := cpu.X86
	if x.HasAVX512F && x.HasAVX512BW && x.HasAVX512DQ && x.HasAVX512VL && x.HasAVX512VNNI {
		sets = append(sets, &Set{"AVX-512", C.kernels_avx512_callback()})
	}
	if x.HasAVX2 && x.HasFMA && x.HasAVXVNNI {
		sets = append(sets, &Set{"AVX-VNNI", C.kernels_avxvnni_callback()})
	}
	if x.HasAVX2 && x.HasFMA { // every such CPU also has F16C
		sets = append(sets, &Set{"AVX2", C.kernels_avx2_callback()})
	}
	return sets
}
