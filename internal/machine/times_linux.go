package machine

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

func runningTime() time.Duration {
	var usage unix.Rusage
	_ = unix.Getrusage(unix.RUSAGE_SELF, &usage) // it fails only on bad arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func queuedTime() (total time.Duration) {
	const tasks = "/proc/self/task"
	threads, _ := os.ReadDir(tasks)
	for _, thread := range threads {
		var ran, queued time.Duration
		text, _ := os.ReadFile(filepath.Join(tasks, thread.Name(), "schedstat"))
		_, _ = fmt.Sscan(string(text), &ran, &queued) // a thread may have ended
		total += queued
	}
	return total
}
