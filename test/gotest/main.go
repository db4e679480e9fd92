// Command gotest runs go test with its own arguments. It prints what that would, and then one line that says which
// tests were skipped, and why.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
)

func main() {
	log.SetFlags(0)
	command := exec.Command("go", append([]string{"test", "-json"}, os.Args[1:]...)...)
	command.Stderr = os.Stderr
	events, err := command.StdoutPipe()
	if err != nil {
		log.Fatal(err)
	}
	if err := command.Start(); err != nil {
		log.Fatal(err)
	}
	if err := report(events, os.Stdout); err != nil {
		log.Fatal(err)
	}
	if err := command.Wait(); err != nil {
		log.Fatal("go test: ", err)
	}
}

// event is one line of go test -json.
type event struct{ Action, Package, Test, Output string }

type testID struct{ pkg, name string }

// report holds each test's output back until the test has failed, or its package has with the test unfinished.
func report(events io.Reader, out io.Writer) error {
	held := map[testID][]string{}
	skipped := map[string][]string{} // tests by reason
	decoder := json.NewDecoder(events)
	for {
		var e event
		if err := decoder.Decode(&e); errors.Is(err, io.EOF) {
			_, err = fmt.Fprintln(out, summary(skipped))
			return err
		} else if err != nil {
			return err
		}
		id := testID{e.Package, e.Test}
		switch {
		case e.Output == "PASS\n" || strings.HasPrefix(e.Output, "=== "):
		case e.Output != "" && e.Test == "":
			fmt.Fprint(out, e.Output)
		case e.Output != "":
			held[id] = append(held[id], e.Output)
		case e.Action == "fail":
			for other, lines := range held {
				if other == id || e.Test == "" && other.pkg == e.Package {
					fmt.Fprint(out, strings.Join(lines, ""))
					delete(held, other)
				}
			}
		case e.Action == "skip" && e.Test != "":
			reason := reasonIn(held[id])
			skipped[reason] = append(skipped[reason], e.Test)
			delete(held, id)
		case e.Action == "pass":
			delete(held, id)
		}
	}
}

var logLine = regexp.MustCompile(`^\s+\S+\.go:\d+: (.*)`)

// reasonIn returns the last thing that a test logged.
func reasonIn(output []string) string {
	for _, line := range slices.Backward(output) {
		if match := logLine.FindStringSubmatch(line); match != nil {
			return match[1]
		}
	}
	return "no reason given"
}

func summary(skipped map[string][]string) string {
	if len(skipped) == 0 {
		return "Skipped: no tests"
	}
	var groups []string
	for _, reason := range slices.Sorted(maps.Keys(skipped)) {
		slices.Sort(skipped[reason])
		groups = append(groups, fmt.Sprintf("%s (%s)", strings.Join(skipped[reason], ", "), reason))
	}
	return "Skipped: " + strings.Join(groups, "; ")
}
