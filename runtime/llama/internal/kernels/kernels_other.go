//go:build !linux || !amd64 || system_engine

package kernels

import "unsafe"

// Available reports whether this CPU can run the kernels.
func Available() bool { return false }

// Callback returns the engine's cb_eval.
func Callback() unsafe.Pointer { return nil }
