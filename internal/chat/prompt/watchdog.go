package prompt

import (
	"errors"
	"regexp"
	"runtime"
	"runtime/metrics"
	"strings"
	"time"

	"github.com/ardanlabs/jinja"
)

// The template library has no limit of its own, and some real templates recurse for ever on an unusual tool
// schema, which overflows the stack and cannot be recovered from. So each macro, loop body and assignment calls a
// watchdog.
const (
	watchdogName  = "_verbatim_watchdog"
	maxRenderTime = 10 * time.Second
	maxFrames     = 20_000  // of the Go stack: several times what JSON nested to its limit needs
	maxRange      = 100_000 // as in Jinja's sandbox
	checkEvery    = 256     // calls, unless they are slow
	slowCalls     = 2 * time.Millisecond
)

// A probe renders a few short messages, which takes real templates some hundred steps and a millisecond.
const (
	maxProbeSteps = 100_000
	maxProbeBytes = 128 << 20
	maxProbeTime  = 4 * time.Second // for all the probes of one template
)

var errTooCostly = errors.New("rendering takes too long")

// tags matches comments, raw blocks, expressions and statements, so that what only looks like a statement
// inside one of them is passed over.
var tags = regexp.MustCompile(`(?s)\{#.*?#\}|\{%[-+]?\s*raw\s*[-+]?%\}.*?endraw\s*[-+]?%\}|` +
	`\{\{(?:` + quoted + `|.)*?\}\}|\{%(?:` + quoted + `|.)*?%\}`)

const quoted = `"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'`

// watched adds the calls, and returns the tags too, since they are slow to find. A statement's own ending moves
// behind its call, so white space is treated as before.
func watched(source string) (text string, found []string) {
	text = tags.ReplaceAllStringFunc(source, func(tag string) string {
		found = append(found, tag)
		if !watchedStatement.MatchString(tag) {
			return tag
		}
		inside := strings.TrimSuffix(tag, "%}")
		if strings.HasSuffix(inside, "-") || strings.HasSuffix(inside, "+") {
			inside = inside[:len(inside)-1]
		}
		return inside + "%}{% if " + watchdogName + "() %}{% endif " + tag[len(inside):]
	})
	return text, found
}

var watchedStatement = regexp.MustCompile(`^\{%[-+]?\s*(?:for|macro|set)\b`)

// watchdog ends one rendering once that is too deep, past its deadline, or too much work for a probe.
type watchdog struct {
	deadline  time.Time
	isProbe   bool
	calls     int
	checked   time.Time
	allocated uint64 // by the process, before a probe
}

func newWatchdog(deadline time.Time, isProbe bool) jinja.Value {
	w := &watchdog{deadline: deadline, isProbe: isProbe, checked: time.Now()}
	if isProbe {
		w.allocated = allocatedBytes()
	}
	return jinja.NewCallable(watchdogName, func([]jinja.Value, map[string]jinja.Value) (jinja.Value, error) {
		return jinja.None(), w.check()
	})
}

func (w *watchdog) check() error {
	w.calls++
	if w.calls%checkEvery != 0 && time.Since(w.checked) < slowCalls {
		return nil
	}
	var frame [1]uintptr
	if runtime.Callers(maxFrames, frame[:]) > 0 {
		return errors.New("it recurses without end")
	}
	w.checked = time.Now()
	if w.checked.After(w.deadline) || w.isProbe && (w.calls > maxProbeSteps || allocatedBytes()-w.allocated > maxProbeBytes) {
		return errTooCostly
	}
	return nil
}

func allocatedBytes() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

// boundedRange replaces the library's range, which makes a list of any length before a watchdog can run.
var boundedRange = jinja.NewCallable("range", func(args []jinja.Value, _ map[string]jinja.Value) (jinja.Value, error) {
	bounds := []int64{0, 0, 1} // start, stop and step
	if len(args) == 1 {
		args = []jinja.Value{jinja.NewInt(0), args[0]}
	}
	for i, arg := range args {
		if i == len(bounds) || !arg.IsInt() || i == 2 && arg.AsInt() == 0 {
			return jinja.None(), errors.New("range takes up to three integers, and no step of zero")
		}
		bounds[i] = arg.AsInt()
	}
	var items []jinja.Value
	for i, stop, step := bounds[0], bounds[1], bounds[2]; step > 0 && i < stop || step < 0 && i > stop; i += step {
		if len(items) == maxRange {
			return jinja.None(), errors.New("a range is too long")
		}
		items = append(items, jinja.NewInt(i))
	}
	return jinja.NewList(items), nil
})
