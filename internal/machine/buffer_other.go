//go:build !linux

package machine

// NewBuffer returns zeroed bytes that the caller is about to fill.
func NewBuffer(size int) []byte { return make([]byte, size) }
