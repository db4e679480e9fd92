package machine

import "os"

// NameProcess sets the name that top shows, which for a program run as /proc/self/exe would be exe.
func NameProcess(name string) {
	_ = os.WriteFile("/proc/self/comm", []byte(name), 0) // only looks depend on it
}
