//go:build !linux || !amd64

package kernels

// Supported returns the sets that this CPU can run, the fastest first.
func Supported() []*Set { return nil }
