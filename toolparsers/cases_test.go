package toolparsers_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	tp "verbatim/toolparsers"
)

type testCase struct {
	ID, Format, Template       string
	Variables                  map[string]json.RawMessage `json:"template_vars"`
	ReasoningOpen              bool                       `json:"reasoning_open"`
	Tools                      []string
	Output, Content, Reasoning string
	Calls                      []wantedCall
}

func testCases() (cases []testCase) {
	for _, path := range must(filepath.Glob("testdata/*.jsonl")) {
		cases = append(cases, jsonValues[testCase](must(os.ReadFile(path)))...)
	}
	return cases
}

func (c testCase) turn() tp.Turn {
	turn := withTools(slices.DeleteFunc(slices.Clone(allTools), func(t tp.Tool) bool { return !slices.Contains(c.Tools, t.Name) })...)
	turn.Messages = []tp.Message{question}
	if c.ReasoningOpen {
		turn.Prompt = "<think>\n"
	}
	return turn
}

// plainFormat is the case's format on ChatML, with the markers that the reply spells as tokens.
func (c testCase) plainFormat() tp.Format {
	m := model(chatML, nil)
	m.HasToken = func(text string) bool { return strings.Contains(c.Output, text) }
	return must(tp.ByName(c.Format, m))
}

func TestCasesHoweverCut(t *testing.T) {
	untested := slices.Clone(builtinNames)
	for _, c := range testCases() {
		untested = slices.DeleteFunc(untested, func(name string) bool { return name == c.Format })
		t.Run(c.ID, func(t *testing.T) {
			got := parseCut(t, c.plainFormat(), c.turn(), true, c.Output, everyPoint(c.Output)...)
			expect(t, c.Output, got, c.Content, c.Reasoning, c.Calls)
		})
	}
	if len(untested) > 0 {
		t.Errorf("formats without cases: %v", untested)
	}
}

func TestCasesAfterTheirRealPrompts(t *testing.T) {
	for _, c := range testCases() {
		if c.Template == "" {
			continue
		}
		t.Run(c.ID, func(t *testing.T) {
			m := model(sharedTemplate(t, c.Template), c.Variables)
			f, turn := tp.Detect(m), c.turn()
			turn.Prompt = must(m.Render(f.Prepare(turn.Conversation)))
			if f.Name() != c.Format || f.Syntax(turn).InReasoning != c.ReasoningOpen {
				t.Errorf("format %s, in reasoning %v", f.Name(), f.Syntax(turn).InReasoning)
			}
			expect(t, c.Output, parseCut(t, f, turn, true, c.Output), c.Content, c.Reasoning, c.Calls)
		})
	}
}

// A reply cut off anywhere gives a prefix of each call, and ends only the calls that are whole.
func TestCasesCutOff(t *testing.T) {
	for _, c := range testCases() {
		f, turn := c.plainFormat(), c.turn()
		whole, _ := parse(t, f, turn, true, c.Output)
		for at := range len(c.Output) {
			got, _ := parse(t, f, turn, false, c.Output[:at])
			for i, call := range got.calls {
				want := whole.calls[i]
				if call.name != want.name || !strings.HasPrefix(want.arguments, call.arguments) || call.complete && call != want {
					t.Fatalf("%s cut to %q: got %+v of %+v", c.ID, c.Output[:at], call, want)
				}
			}
		}
	}
}

func FuzzParsers(f *testing.F) {
	var formats []tp.Format
	for _, name := range builtinNames {
		formats = append(formats, forced(name))
	}
	for _, c := range testCases() {
		f.Add(c.Output, uint8(slices.Index(builtinNames, c.Format)), uint16(len(c.Output)/2), true, c.ReasoningOpen)
	}
	for _, p := range policies {
		f.Add(p.output, uint8(slices.Index(builtinNames, p.format)), uint16(len(p.output)/2), !p.cutOff, false)
	}
	f.Fuzz(func(t *testing.T, text string, which uint8, cut uint16, ended, inReasoning bool) {
		text = strings.ToValidUTF8(text, "\uFFFD")
		format, turn := formats[int(which)%len(formats)], withTools(append(allTools[:len(allTools):len(allTools)], mixedTool)...)
		if inReasoning {
			turn.Prompt = "<think>"
		}
		got := parseCut(t, format, turn, ended, text, int(cut)%(len(text)+1))
		hasMarkers := format.Syntax(turn).Headers != nil || strings.Contains(text, "think>") || strings.Contains(text, "<|START_") || strings.Contains(text, "<|END_")
		if len(got.calls) == 0 && !inReasoning && !hasMarkers && !reflect.DeepEqual(got, result{content: text}) {
			t.Fatalf("%s changed the text %q to %#v", format.Name(), text, got)
		}
		for _, c := range got.calls {
			if format.Name() == "gemma4" && c.complete && !json.Valid([]byte(c.arguments)) {
				t.Fatalf("%q gave the arguments %s", text, c.arguments)
			}
		}
	})
}
