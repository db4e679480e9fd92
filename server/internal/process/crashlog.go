package process

import (
	"io"
	"regexp"
)

// crashLine matches the first thing that the engine, C++, Go or the dynamic linker prints when it gives up.
var crashLine = regexp.MustCompile(`(?m)^(\S+\.(c|cpp|cu|cuh|h|m):\d+: |  what\(\): |.*: (error while loading shared libraries|symbol lookup error): |dyld\[\d+\]: |panic: |fatal error: |SIG[A-Z]+: ).{0,300}`)

// crashLog passes a worker's standard error on, and keeps the line that says why it crashed.
type crashLog struct {
	out   io.Writer
	cause string
}

func (l *crashLog) Write(text []byte) (int, error) {
	if l.cause == "" {
		l.cause = string(crashLine.Find(text))
	}
	_, _ = l.out.Write(text) // a full disk under the log must not break the worker's pipe
	return len(text), nil
}
