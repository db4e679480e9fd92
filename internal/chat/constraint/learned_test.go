package constraint

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"verbatim/internal/chat/grammar/grammartest"
	"verbatim/toolparsers"
)

var inventions = flag.Int("inventions", 150, "the number of formats to invent")

var typedTools = func() (tools []toolparsers.Tool) {
	const parameters = `{"type": "object", "additionalProperties": false, "properties": {"text": {"type": "string"}, "title": {"type": "string"},
		"count": {"type": "integer"}, "share": {"type": "number"}, "sure": {"type": ["boolean", "null"]},
		"list": {"type": "array", "items": {"type": "integer"}}, "map": {"type": "object"}}}`
	for _, name := range []string{"find", "find_all", "docs-v2.search"} {
		definition := fmt.Sprintf(`{"type": "function", "function": {"name": %q, "description": "A tool.", "parameters": %s}}`, name, parameters)
		tools = append(tools, toolparsers.Tool{Name: name, Parameters: []byte(parameters), Definition: []byte(definition), Strict: true})
	}
	return tools
}()

func (v *inventor) text() string {
	text := ""
	for range v.IntN(7) {
		text += v.pick("a", "42", " b", "\nc", `"`, "'", `\`, "好", "😀", "}", "]", ")", ",", "null", " < d", "&amp;", "=", "x: y")
	}
	return text
}

func (v *inventor) message(reasons bool) toolparsers.Message {
	m := toolparsers.Message{Role: "assistant"}
	if reasons && v.IntN(2) == 0 {
		m.Reasoning = "Let me see."
	}
	for i := range v.IntN(4) {
		values := []struct {
			key   string
			value any
		}{
			{"text", v.text()}, {"title", v.text()}, {"count", v.IntN(200) - 100}, {"share", 0.25}, {"sure", []any{true, false, nil}[v.IntN(3)]},
			{"list", []int{1, 2, 3}[:v.IntN(4)]}, {"map", []any{map[string]int{}, map[string]int{"k": 1}}[v.IntN(2)]},
		}
		arguments := map[string]any{}
		for range v.IntN(5) {
			chosen := values[v.IntN(len(values))]
			arguments[chosen.key] = chosen.value
		}
		encoded, _ := json.Marshal(arguments)
		m.Calls = append(m.Calls, toolparsers.Call{ID: fmt.Sprint("call_x7Q", i), Name: typedTools[v.IntN(3)].Name, Arguments: string(encoded)})
	}
	if len(m.Calls) == 0 || v.IntN(3) == 0 {
		m.Content = "One moment, 1 < 2."
	}
	return m
}

func sameCall(a, b toolparsers.Call) bool {
	var x, y any
	return a.Name == b.Name && json.Unmarshal([]byte(a.Arguments), &x) == nil && json.Unmarshal([]byte(b.Arguments), &y) == nil && reflect.DeepEqual(x, y)
}

// checkTurn has the template write a message, and demands that it is read back however it is cut, and that
// constraints leave it alone.
func checkTurn(t *testing.T, format toolparsers.Format, model toolparsers.Model, m toolparsers.Message, cut int) {
	turn := toolparsers.Turn{Conversation: toolparsers.Conversation{Messages: []toolparsers.Message{{Role: "user", Content: "Hi"}}, Tools: typedTools}}
	turn.Prompt, _ = model.Render(format.Prepare(turn.Conversation))
	whole, _ := model.Render(format.Prepare(toolparsers.Conversation{Messages: append(turn.Messages, m), Tools: typedTools}))
	said, _, _ := strings.Cut(strings.TrimPrefix(whole, turn.Prompt), inventedEnd)
	cut %= len(said) + 1
	loose := turn
	loose.Tools = slices.Clone(typedTools)
	for i := range loose.Tools {
		loose.Tools[i].Strict = false
	}
	for _, turn := range []toolparsers.Turn{turn, loose} {
		for _, pieces := range [][]string{{said}, strings.Split(said, ""), {said[:cut], said[cut:]}} {
			p := parse(format, turn, pieces...)
			if strings.TrimSpace(p.content) != m.Content || strings.TrimSpace(p.reasoning) != m.Reasoning || p.ended != len(m.Calls) || !slices.EqualFunc(p.calls, m.Calls, sameCall) {
				t.Fatalf("%q in %d pieces\n got %+v\nwant %+v", said, len(pieces), p, m)
			}
		}
	}
	for _, choice := range []Choice{Auto, Required} {
		if choice == Required && m.Content != "" {
			continue
		}
		state := newSpeaker(t, format, turn, Spec{Tools: typedTools, Choice: choice}).rules.Start()
		if n := grammartest.Feed(state, said); n < len(said) || !state.Allows(grammartest.End) {
			t.Fatalf("choice %d refused %q after %q", choice, said[n:], said[:n])
		}
	}
}

func TestInventedFormatsAreLearned(t *testing.T) {
	for seed := range uint64(*inventions) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			v := newInventor(rand.New(rand.NewPCG(seed, 11)))
			source, reasons := v.template()
			format, model := learn(t, source, inventedEnd)
			defer func() {
				if t.Failed() {
					sample, _ := model.Render(toolparsers.Conversation{Messages: []toolparsers.Message{{Role: "assistant", Reasoning: "R", Content: "C", Calls: slices.Repeat([]toolparsers.Call{{ID: "id", Name: "f", Arguments: `{"k": "v", "n": 1}`}}, 2)}}})
					s := format.Syntax(toolparsers.Turn{})
					t.Logf("the format writes %q, and is taken for %q %q %q %q", sample, s.Open, s.Call, s.Separator, s.Close)
				}
			}()
			if format.Name() == "unknown" {
				t.Fatal("the format was not learned")
			}
			for range 6 {
				checkTurn(t, format, model, v.message(reasons), v.IntN(1000))
			}
			walkOnce(t, format, v.Rand)
		})
	}
}
