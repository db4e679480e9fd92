package machine

import "golang.org/x/sys/unix"

// CanAllocate reports whether the process's limits allow so many more bytes. It touches none.
func CanAllocate(bytes int) bool {
	memory, err := unix.Mmap(-1, 0, bytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	return err == nil && unix.Munmap(memory) == nil
}
