//go:build !linux

package machine

// NameProcess does nothing here, where a process has the name of its file.
func NameProcess(string) {}
