package machine

import (
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// WakeGently keeps the process's threads, present and future, from preempting a running thread when they wake.
// Go's monitor thread wakes many times during each step of the engine, whose threads all wait for the one that
// it interrupts. A policy that the user chose is left alone, and a failure only costs that speed.
func WakeGently() {
	threads, _ := os.ReadDir("/proc/self/task")
	for _, thread := range threads {
		id, _ := strconv.Atoi(thread.Name())
		if attributes, err := unix.SchedGetAttr(id, 0); err == nil && attributes.Policy == unix.SCHED_NORMAL {
			attributes.Policy = unix.SCHED_BATCH
			_ = unix.SchedSetAttr(id, attributes, 0)
		}
	}
}
