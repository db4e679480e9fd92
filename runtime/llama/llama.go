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

// engineLog holds what the engine has only told its log.
var engineLog struct {
	sync.Mutex
	errors           []string // since the last failure
	guessedTokenizer bool
}

//export verbatimLog
func verbatimLog(level C.int, text *C.char) {
	const kept = 8
	line := strings.TrimSpace(C.GoString(text))
	if len(line) < 2 { // progress dots
		return
	}
	slog.Debug("engine", "says", line)
	engineLog.Lock()
	defer engineLog.Unlock()
	if level == C.GGML_LOG_LEVEL_ERROR && len(engineLog.errors) < kept {
		engineLog.errors = append(engineLog.errors, line)
	}
	if level == C.GGML_LOG_LEVEL_WARN && strings.Contains(line, "pre-tokenizer type") {
		engineLog.guessedTokenizer = true
	}
}

// resetLog forgets what the engine has logged, and reports whether it had to guess a pre-tokenizer.
func resetLog() (guessedTokenizer bool) {
	engineLog.Lock()
	defer engineLog.Unlock()
	guessedTokenizer = engineLog.guessedTokenizer
	engineLog.guessedTokenizer = false
	engineLog.errors = nil
	return guessedTokenizer
}

// failure returns an error with the first reason that the engine logged; later lines only repeat that it failed.
func failure(what string) error {
	engineLog.Lock()
	defer engineLog.Unlock()
	reason := "the engine gave no reason"
	if len(engineLog.errors) > 0 {
		reason = engineLog.errors[0]
		if function, rest, found := strings.Cut(reason, ": "); found && !strings.Contains(function, " ") {
			reason = rest
		}
	}
	engineLog.errors = nil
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
