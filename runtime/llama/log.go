package llama

// #include "shim.h"
import "C"

import (
	"log/slog"
	"regexp"
	"strings"
	"sync"
)

// logged is what the engine has only told its log.
type logged struct {
	errors           []string
	guessedTokenizer bool
	droppedFlash     bool
}

var engineLog struct {
	sync.Mutex
	logged
}

var droppedFlash = regexp.MustCompile(`Flash Attention (was auto|not supported), set to disabled|flash_attn is not compatible`)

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
	switch {
	case level == C.GGML_LOG_LEVEL_ERROR && len(engineLog.errors) < kept:
		engineLog.errors = append(engineLog.errors, line)
	case level != C.GGML_LOG_LEVEL_WARN:
	case strings.Contains(line, "pre-tokenizer type"):
		engineLog.guessedTokenizer = true
	case droppedFlash.MatchString(line):
		engineLog.droppedFlash = true
	}
}

// takeLog returns what the engine has logged since the last call.
func takeLog() logged {
	engineLog.Lock()
	defer engineLog.Unlock()
	taken := engineLog.logged
	engineLog.logged = logged{}
	return taken
}
