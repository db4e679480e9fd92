package machine

import (
	"os"
	"runtime"
)

func cores() int { return procTree{os.DirFS("/")}.cores(runtime.NumCPU()) }

func freeMemory() (int64, bool) { return procTree{os.DirFS("/")}.freeMemory() }
