package machine

import "golang.org/x/sys/unix"

// NewBuffer returns zeroed bytes that the caller is about to fill. Filling fresh memory is mostly page faults, so a
// large buffer asks for huge pages; a refusal only costs that speed.
func NewBuffer(size int) []byte {
	const large = 8 << 20
	buffer := make([]byte, size)
	if size >= large {
		_ = unix.Madvise(buffer, unix.MADV_HUGEPAGE)
	}
	return buffer
}
