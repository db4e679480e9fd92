package toolparsers_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"verbatim/internal/chat/prompt"
	tp "verbatim/toolparsers"
)

const (
	sharedTemplates = "../../shared/templates"
	chatML          = "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}" +
		"{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)

var (
	question = tp.Message{Role: "user", Content: "the-question"}
	// builtinNames is taken before any test registers a format.
	builtinNames = tp.Names()
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// model is a model with a template, rendered with variables, and a vocabulary of tokens.
func model(source string, variables map[string]json.RawMessage, tokens ...string) tp.Model {
	template := must(prompt.Compile(source, "<s>", "</s>"))
	m := template.Model(variables)
	m.HasToken = func(text string) bool { return slices.Contains(tokens, text) }
	m.Render = func(c tp.Conversation) (string, error) {
		return template.Render(c, prompt.Options{Variables: variables})
	}
	return m
}

func sharedTemplate(t testing.TB, name string) string {
	t.Helper()
	if _, err := os.Stat(sharedTemplates); err != nil {
		t.Skipf("the model makers' templates are not at %s", sharedTemplates)
	}
	return string(must(os.ReadFile(filepath.Join(sharedTemplates, strings.TrimSuffix(name, ".jinja")+".jinja"))))
}

// forced is a format on a template that knows nothing of tools, for a model that can reason.
func forced(name string) tp.Format { return must(tp.ByName(name, model(chatML, nil, "<think>"))) }

func tool(definition string) tp.Tool {
	var decoded struct{ Function tp.Tool }
	if err := json.Unmarshal([]byte(definition), &decoded); err != nil {
		panic(err)
	}
	decoded.Function.Definition = json.RawMessage(definition)
	return decoded.Function
}

func jsonValues[T any](text []byte) []T {
	var values []T
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	for decoder.More() {
		var value T
		if err := decoder.Decode(&value); err != nil {
			panic(err)
		}
		values = append(values, value)
	}
	return values
}

var allTools = func() (tools []tp.Tool) {
	for _, definition := range jsonValues[[]json.RawMessage](must(os.ReadFile("testdata/tools.json")))[0] {
		tools = append(tools, tool(string(definition)))
	}
	return tools
}()

func withTools(tools ...tp.Tool) tp.Turn { return tp.Turn{Conversation: tp.Conversation{Tools: tools}} }

type call struct {
	name, arguments string
	complete        bool
}

// result is a reply's deltas, joined.
type result struct {
	content, reasoning string
	calls              []call
}

// parse feeds the pieces and joins the deltas, checking the rules that hold for every reply.
func parse(t testing.TB, f tp.Format, turn tp.Turn, ended bool, pieces ...string) (r result, ids []string) {
	t.Helper()
	parser, valid := f.NewParser(turn), utf8.ValidString(strings.Join(pieces, ""))
	join := func(deltas []tp.Delta) {
		for _, d := range deltas {
			open := len(r.calls) > 0 && !r.calls[len(r.calls)-1].complete
			if valid && !utf8.ValidString(d.Text) || (d.Text == "") != (d.Kind == tp.CallEnd) ||
				d.Kind >= tp.Arguments && !open || d.Kind == tp.CallStart && (d.ID == "" || slices.Contains(ids, d.ID)) {
				t.Fatalf("bad delta %+v after %+v from %q", d, r, pieces)
			}
			switch d.Kind {
			case tp.Content:
				r.content += d.Text
			case tp.Reasoning:
				r.reasoning += d.Text
			case tp.CallStart:
				r.calls, ids = append(r.calls, call{name: d.Text}), append(ids, d.ID)
			case tp.Arguments:
				r.calls[len(r.calls)-1].arguments += d.Text
			case tp.CallEnd:
				r.calls[len(r.calls)-1].complete = true
			}
		}
	}
	for _, piece := range pieces {
		join(parser.Feed(piece))
	}
	join(parser.Flush(ended))
	return r, ids
}

func chunks(text string, size int) []string {
	var pieces []string
	for ; len(text) > size; text = text[size:] {
		pieces = append(pieces, text[:size])
	}
	return append(pieces, text)
}

// parseCut parses text whole, by characters, by bytes and cut at each point, and demands one result.
func parseCut(t testing.TB, f tp.Format, turn tp.Turn, ended bool, text string, points ...int) result {
	t.Helper()
	whole, _ := parse(t, f, turn, ended, text)
	cuts := [][]string{strings.Split(text, ""), chunks(text, 1)}
	for _, at := range points {
		cuts = append(cuts, []string{text[:at], text[at:]})
	}
	for _, pieces := range cuts {
		if got, _ := parse(t, f, turn, ended, pieces...); !reflect.DeepEqual(got, whole) {
			t.Fatalf("%s, ended %v, %q:\n  cut %#v\nwhole %#v", f.Name(), ended, pieces, got, whole)
		}
	}
	return whole
}

func everyPoint(text string) []int {
	points := make([]int, len(text))
	for i := range points {
		points[i] = i
	}
	return points
}

type wantedCall struct {
	Name      string
	Arguments any
}

// expect compares text without its outer white space, and arguments as JSON values.
func expect(t testing.TB, output string, got result, content, reasoning string, calls []wantedCall) {
	t.Helper()
	same := strings.TrimSpace(got.content) == strings.TrimSpace(content) &&
		strings.TrimSpace(got.reasoning) == strings.TrimSpace(reasoning) &&
		slices.EqualFunc(got.calls, calls, func(c call, want wantedCall) bool {
			return c.complete && c.name == want.Name && json.Valid([]byte(c.arguments)) &&
				reflect.DeepEqual(jsonValues[any]([]byte(c.arguments))[0], want.Arguments)
		})
	if !same {
		t.Fatalf("%q\n got %#v\nwant content %q, reasoning %q, calls %#v", output, got, content, reasoning, calls)
	}
}
