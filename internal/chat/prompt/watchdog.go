package prompt

import (
	"errors"
	"regexp"
	"runtime"
	"time"

	"github.com/ardanlabs/jinja"
)

// The template library has no limit of its own, and some real templates recurse for ever on an unusual tool
// schema, which overflows the stack and cannot be recovered from. So each macro and loop body calls a watchdog.
const (
	watchdogName  = "_verbatim_watchdog"
	maxRenderTime = 10 * time.Second
	maxFrames     = 20_000 // of the Go stack: several times what JSON nested to its limit needs
	checkEvery    = 256    // calls
)

// tags matches comments, raw blocks, expressions and statements, so that what only looks like a statement
// inside one of them is passed over. The first group is the name of a statement.
var tags = regexp.MustCompile(`(?s)\{#.*?#\}|\{%[-+]?\s*raw\s*[-+]?%\}.*?endraw\s*[-+]?%\}|` +
	`\{\{(?:` + quoted + `|.)*?\}\}|\{%[-+]?\s*(\w+)(?:` + quoted + `|.)*?([-+]?%\})`)

const quoted = `"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'`

// watched adds the calls. The statement's own ending moves behind them, so white space is treated as before.
func watched(source string) string {
	return tags.ReplaceAllStringFunc(source, func(tag string) string {
		parts := tags.FindStringSubmatch(tag)
		if parts[1] != "for" && parts[1] != "macro" {
			return tag
		}
		ending := parts[2]
		return tag[:len(tag)-len(ending)] + "%}{% if " + watchdogName + "() %}{% endif " + ending
	})
}

// newWatchdog returns the function for one rendering. It fails once that is too deep or past the deadline.
func newWatchdog(deadline time.Time) jinja.Value {
	calls := 0
	return jinja.NewCallable(watchdogName, func([]jinja.Value, map[string]jinja.Value) (jinja.Value, error) {
		var frame [1]uintptr
		calls++
		switch {
		case calls%checkEvery != 0:
		case runtime.Callers(maxFrames, frame[:]) > 0:
			return jinja.None(), errors.New("it recurses without end")
		case time.Now().After(deadline):
			return jinja.None(), errors.New("rendering takes too long")
		}
		return jinja.None(), nil
	})
}
