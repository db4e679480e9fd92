package prompt

import (
	"errors"
	"fmt"
	"regexp"
	"runtime"
	"runtime/metrics"
	"strings"
	"time"

	"github.com/ardanlabs/jinja"
)

// The template library has no limit of its own, and some real templates recurse for ever on an unusual tool
// schema, which overflows the stack and cannot be recovered from. So each macro, loop body, assignment and printed
// value goes through a watchdog. Its limits count work, so that a busy machine refuses nothing that an idle one takes.
const (
	stepName, printName = "_verbatim_step", "_verbatim_print"

	maxSteps     = 40_000_000 // some templates take a step for each pair of messages
	bytesPerStep = 1024       // of an assigned string
	// A rendering may print some times its input, since a macro's text counts again where it is used.
	basePrinted, printedPerInput, maxPrinted = 16 << 20, 8, 128 << 20

	maxFrames  = 20_000  // of the Go stack: several times what JSON nested to its limit needs
	maxRange   = 100_000 // as in Jinja's sandbox
	checkEvery = 256     // calls
)

// A sample is a few short messages, which take real templates some hundred steps and a millisecond. Probes are
// the samples at start, when nothing else runs.
const (
	maxSampleSteps = 100_000
	maxProbeBytes  = 128 << 20
	maxProbeTime   = 4 * time.Second // for all the probes of one template
)

var errTooCostly = errors.New("rendering it is too costly")

// tags matches comments, raw blocks, expressions and statements, so that what only looks like a statement
// inside one of them is passed over.
var tags = regexp.MustCompile(`(?s)\{#.*?#\}|\{%[-+]?\s*raw\s*[-+]?%\}.*?endraw\s*[-+]?%\}|` +
	`\{\{(?:` + quoted + `|.)*?\}\}|\{%(?:` + quoted + `|.)*?%\}`)

const quoted = `"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'`

// watchedStatement has the variable of an assignment as its group.
var watchedStatement = regexp.MustCompile(`^\{%[-+]?\s*(?:set\s+([\w.]+)\s*=|(?:for|macro|set)\b)`)

// watched adds the calls, and returns the tags too, since they are slow to find. A tag keeps its own ends, so white
// space is treated as before.
func watched(source string) (text string, found []string) {
	text = tags.ReplaceAllStringFunc(source, func(tag string) string {
		found = append(found, tag)
		if tag[1] == '{' {
			return watchedExpression(tag)
		}
		statement := watchedStatement.FindStringSubmatch(tag)
		if statement == nil {
			return tag
		}
		inside := strings.TrimRight(strings.TrimSuffix(tag, "%}"), "-+")
		return inside + "%}{% if " + stepName + "(" + statement[1] + ") %}{% endif " + tag[len(inside):]
	})
	return text, found
}

// watchedExpression leaves one with braces alone, since where that ends is not certain.
func watchedExpression(tag string) string {
	start := len(tag) - len(strings.TrimLeft(tag[2:], "-+"))
	end := len(strings.TrimRight(strings.TrimSuffix(tag, "}}"), "-+"))
	if end <= start {
		return tag
	}
	expression := tag[start:end]
	if strings.Contains(expression, "{") && strings.Contains(quotedText.ReplaceAllString(expression, ""), "{") {
		return tag
	}
	return tag[:start] + " " + printName + "((" + expression + ")) " + tag[end:]
}

// watchdog ends one rendering once that is too deep, too much work, or no longer wanted.
type watchdog struct {
	done               <-chan struct{}
	stepsLeft, calls   int
	printed, printable int

	probesEnd *time.Time // nil unless this is a probe
	allocated uint64     // by the process, before a probe
}

func newWatchdog(options Options, inputBytes int, probesEnd *time.Time) *watchdog {
	w := &watchdog{done: options.Done, stepsLeft: maxSteps, probesEnd: probesEnd}
	w.printable = min(basePrinted+printedPerInput*inputBytes, maxPrinted)
	if options.isSample || probesEnd != nil {
		w.stepsLeft = maxSampleSteps
	}
	if probesEnd != nil {
		w.allocated = allocatedBytes()
	}
	return w
}

func (w *watchdog) addTo(variables map[string]jinja.Value) {
	variables[stepName] = jinja.NewCallable(stepName, func(assigned []jinja.Value, _ map[string]jinja.Value) (jinja.Value, error) {
		return jinja.None(), w.step(sizeOf(assigned))
	})
	variables[printName] = jinja.NewCallable(printName, func(printed []jinja.Value, _ map[string]jinja.Value) (jinja.Value, error) {
		if printed[0].IsList() || printed[0].IsDict() {
			printed[0] = jinja.NewString(printed[0].String())
		}
		w.printed += sizeOf(printed)
		return printed[0], w.step(0)
	})
	variables["range"] = boundedRange
}

// sizeOf returns about the bytes that it takes to copy a value, if there is one.
func sizeOf(values []jinja.Value) int {
	const itemBytes = 24
	switch {
	case len(values) == 0:
	case values[0].IsString():
		return len(values[0].AsString())
	case values[0].IsList():
		return itemBytes * values[0].AsList().Len()
	}
	return 0
}

func (w *watchdog) step(assignedBytes int) error {
	w.calls++
	w.stepsLeft -= 1 + assignedBytes/bytesPerStep
	select {
	case <-w.done:
		return fmt.Errorf("%w for a client that has left", errTooCostly)
	default:
	}
	var frame [1]uintptr
	checks := w.calls%checkEvery == 0
	switch {
	case max(w.printed, assignedBytes) > w.printable:
		return fmt.Errorf("%w: it writes over %d MiB", errTooCostly, w.printable>>20)
	case w.stepsLeft < 0:
		return fmt.Errorf("%w: it takes too many steps", errTooCostly)
	case checks && runtime.Callers(maxFrames, frame[:]) > 0:
		return errors.New("it recurses without end")
	case w.probesEnd == nil:
	case time.Now().After(*w.probesEnd) || checks && allocatedBytes()-w.allocated > maxProbeBytes:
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
