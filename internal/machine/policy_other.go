//go:build !linux

package machine

// WakeGently does nothing: only Linux has a policy for it.
func WakeGently() {}
