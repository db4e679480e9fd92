//go:build !system_engine

package kernels

// #cgo CXXFLAGS: -std=c++17 -O3
// #include "takeover.h"
import "C"

import "unsafe"

// Available reports whether this CPU can run the kernels.
func Available() bool { return bool(C.kernels_available()) }

// Callback returns the engine's cb_eval. Its user data is a C int, which it sets when it leaves attention
// to the engine.
func Callback() unsafe.Pointer { return C.kernels_callback() }
