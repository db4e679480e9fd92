//go:build !linux

package machine

import "time"

func runningTime() time.Duration { return 0 }

func queuedTime() time.Duration { return 0 }
