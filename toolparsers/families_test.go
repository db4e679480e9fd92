package toolparsers_test

import (
	"encoding/json"
	"os"
	"slices"
	"testing"

	tp "verbatim/toolparsers"
)

// familyCase is an assistant's turn as Python's jinja2 renders it from a maker's template.
type familyCase struct {
	ID, Template, EOS          string
	Variables                  map[string]json.RawMessage `json:"template_vars"`
	Tools                      []json.RawMessage
	Markers                    []string
	Output, Content, Reasoning string
	Calls                      []wantedCall
}

func familyCases(t testing.TB) []familyCase {
	sharedTemplate(t, "Qwen3-Coder")
	return jsonValues[familyCase](must(os.ReadFile(sharedTemplates + "/../toolcalls/families.jsonl")))
}

func TestEveryTemplatesOwnTurnsAreReadBack(t *testing.T) {
	formats := map[string]tp.Format{}
	for _, c := range familyCases(t) {
		t.Run(c.ID, func(t *testing.T) {
			source := sharedTemplate(t, c.Template)
			key := c.Template + c.EOS
			if formats[key] == nil {
				m := model(source, nil, c.Markers...)
				m.EndTokens = []string{c.EOS}
				formats[key] = tp.Detect(m)
			}
			f := formats[key]
			turn := tp.Turn{Conversation: tp.Conversation{Messages: []tp.Message{question}}}
			for definition := range slices.Values(c.Tools) {
				turn.Tools = append(turn.Tools, tool(string(definition)))
			}
			turn.Prompt = must(model(source, c.Variables).Render(f.Prepare(turn.Conversation)))
			expect(t, c.Output, parseCut(t, f, turn, true, c.Output), c.Content, c.Reasoning, c.Calls)
		})
	}
}
