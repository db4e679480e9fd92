// Package llama is the binding to llama.cpp, and the project's only cgo.
package llama

// #cgo CXXFLAGS: -std=c++17
// #include "shim.h"
import "C"

import (
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"unsafe"
)

var initialize = sync.OnceFunc(func() {
	C.shim_init()
	loadOwnBackends()
})

// engineErrors holds the engine's error lines since the last failure, which say why a call failed.
var engineErrors struct {
	sync.Mutex
	lines []string
}

//export verbatimLog
func verbatimLog(level C.int, text *C.char) {
	const kept = 8
	line := strings.TrimSpace(C.GoString(text))
	if len(line) < 2 { // progress dots
		return
	}
	slog.Debug("engine", "says", line)
	if level == C.GGML_LOG_LEVEL_ERROR {
		engineErrors.Lock()
		defer engineErrors.Unlock()
		engineErrors.lines = append(engineErrors.lines[max(0, len(engineErrors.lines)-kept):], line)
	}
}

// failure returns an error with the first reason that the engine logged; later lines only repeat that it failed.
func failure(what string) error {
	engineErrors.Lock()
	defer engineErrors.Unlock()
	reason := "the engine gave no reason"
	if len(engineErrors.lines) > 0 {
		reason = engineErrors.lines[0]
		if function, rest, found := strings.Cut(reason, ": "); found && !strings.Contains(function, " ") {
			reason = rest
		}
	}
	engineErrors.lines = nil
	return fmt.Errorf("%s: %s", what, strings.Join(strings.Fields(reason), " "))
}

// CPUFeatures returns the names of the features that the CPU back end was compiled with, such as AVX2.
func CPUFeatures() (names []string) {
	initialize()
	feature := C.shim_cpu_features()
	for feature != nil && feature.name != nil {
		names = append(names, C.GoString(feature.name))
		feature = (*C.struct_ggml_backend_feature)(unsafe.Add(unsafe.Pointer(feature), unsafe.Sizeof(*feature)))
	}
	return names
}
