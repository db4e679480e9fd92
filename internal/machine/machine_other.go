//go:build !linux && !darwin

package machine

import "runtime"

func cores() int { return runtime.NumCPU() }

func freeMemory() (int64, bool) { return 0, false }
