//go:build !linux || !amd64 || system_engine

package kernels

// Supported returns the sets that this CPU can run, the fastest first.
func Supported() []*Set { return nil }
