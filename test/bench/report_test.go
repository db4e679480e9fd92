package main

import (
	"encoding/xml"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
)

func TestReportJudgesEachTargetInItsDirection(t *testing.T) {
	const url = "http://localhost/?a&b"
	r := &results{progress: io.Discard, samples: map[figure]byRound{}}
	for f, values := range map[figure][]float64{
		{readMedium, verbatim}: {120, 240, 100}, {readMedium, ollama}: {100, 100, 100}, {readMedium, url}: {60},
		{silence, verbatim}: {0.25}, {silence, ollama}: {2},
		{memoryPeak, verbatim}: {1200}, {memoryPeak, llamaServer}: {1000},
		{nextTurnTokens, verbatim}: {26}, {nextTurnTokens, newTokens}: {26},
		{writeFour, verbatim}: {70},
		{frontWait, verbatim}: {-0.25}, {frontMemory, verbatim}: {41},
	} {
		for round, value := range values {
			r.record(f, round, value)
		}
	}
	r.fail(ollama, "four", 0, errors.New("it exited"))
	outcomes := r.outcomes(comparisons([]string{url}, nil))
	if len(outcomes) != 5 {
		t.Errorf("%d comparisons, want the 5 that have both sides", len(outcomes))
	}
	markdown := r.markdown("", outcomes)
	for _, want := range []string{
		"| Ollama | 120 (100–240) | 100 | tokens/s | 1.20 (1.00–2.40) | 1.3: **missed** |",
		"| Ollama | 0.250 | 2.00 | s | 8.00 | 5: met |",
		"| llama-server | 1200 | 1000 | MiB | 0.833 | 0.909: **missed** |",
		"| new tokens | 26.0 | 26.0 | tokens | 1.00 | 1: met |",
		"| Four streams writing, total | tokens/s |",
		"| -0.250 |  | ms |  | at most 2: met |",
		"| 41.0 |  | MB |  | at most 40: **missed** |",
		"- round 1, Ollama, four: it exited",
	} {
		if !strings.Contains(markdown, want) {
			t.Errorf("no %q in\n%s", want, markdown)
		}
	}
	var svg struct {
		Rects []struct{} `xml:"rect"`
	}
	if err := xml.Unmarshal([]byte(chart(outcomes)), &svg); err != nil || len(svg.Rects) != 1+len(outcomes) {
		t.Errorf("the chart has %d rectangles for %d bars and a background: %v", len(svg.Rects), len(outcomes), err)
	}
}

func TestPick(t *testing.T) {
	jobs, err := pick(new(bench).jobs(), []string{"restart", "full"})
	if got, want := scenarioNames(jobs), []string{"bandwidth", "full", "restart"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
	if _, err := pick(new(bench).jobs(), []string{"wirte"}); err == nil || !strings.Contains(err.Error(), "write") {
		t.Errorf("an unknown scenario gave %v, want the list of known ones", err)
	}
}
