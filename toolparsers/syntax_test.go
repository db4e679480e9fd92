package toolparsers_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	tp "verbatim/toolparsers"
)

// writer spells replies from a Syntax alone, as a constraint would let a model.
type writer struct {
	tp.Syntax
	*rand.Rand
}

func newWriter(s tp.Syntax) writer { return writer{s, rand.New(rand.NewPCG(1, 2))} }

func (w writer) pick(choices ...string) string { return choices[w.IntN(len(choices))] }

var placeholder = regexp.MustCompile(`\{(name|arguments|index|id|label|_|\?[^{}]+)\}`)

func (w writer) expand(pattern string, c wantedCall) string {
	return placeholder.ReplaceAllStringFunc(pattern, func(p string) string {
		switch p {
		case "{name}":
			return c.Name
		case "{arguments}":
			return w.arguments(c.Arguments.(map[string]any))
		case "{index}":
			return strconv.Itoa(w.IntN(3))
		case "{id}", "{label}":
			return w.pick("a1B2c3D4e", "000000000")
		}
		if p[1] == '?' {
			return w.pick("", p[2:len(p)-1])
		}
		return w.pick("", "", " ", "\n", "\n    ")
	})
}

func (w writer) calls(calls ...wantedCall) string {
	text := w.expand(w.Open, wantedCall{})
	for i, c := range calls {
		if i > 0 {
			text += w.expand(w.Separator, c)
		}
		text += w.expand(w.pick(w.Call...), c)
	}
	return text + w.expand(w.Close, wantedCall{})
}

func (w writer) arguments(object map[string]any) string {
	if w.Values == tp.JSONValues || w.Values == tp.GemmaValues {
		return w.value(object)
	}
	var parts []string
	for _, key := range slices.Sorted(maps.Keys(object)) {
		if w.Values == tp.PythonValues {
			parts = append(parts, key+"="+w.value(object[key]))
		} else {
			parts = append(parts, w.tagged(key, object[key]))
		}
	}
	if w.Values == tp.PythonValues {
		return strings.Join(parts, ", ")
	}
	return strings.Join(parts, "")
}

func (w writer) tagged(key string, value any) string {
	text := w.value(value)
	kind := map[byte]string{'"': "string", 't': "boolean", 'f': "boolean", 'n': "null", '[': "array", '{': "object"}[text[0]]
	q := tp.Quoting{AfterKey: w.Tags.AfterKey, AfterValue: w.Tags.AfterValue}
	if i := slices.IndexFunc(w.Quotings, func(q tp.Quoting) bool { return slices.Contains(q.Types, cmp.Or(kind, "number")) }); i >= 0 {
		q = w.Quotings[i]
	}
	if raw, isString := value.(string); isString {
		text = raw
	}
	return w.expand(w.Tags.BeforeKey, wantedCall{}) + key + w.expand(q.AfterKey, wantedCall{}) + text + strings.ReplaceAll(q.AfterValue, "{key}", key)
}

func (w writer) value(value any) string {
	var parts []string
	switch v := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			name := key
			if w.Values != tp.GemmaValues {
				name = w.value(key)
			}
			parts = append(parts, name+":"+w.value(v[key]))
		}
		return "{" + strings.Join(parts, ",") + "}"
	case []any:
		for _, item := range v {
			parts = append(parts, w.value(item))
		}
		return "[" + strings.Join(parts, ",") + "]"
	case string:
		if w.Values == tp.GemmaValues {
			return `<|"|>` + v + `<|"|>`
		}
		if w.Values == tp.PythonValues {
			return strconv.QuoteToASCII(v) // Go's escapes are Python's
		}
	}
	text := string(must(json.Marshal(value)))
	if python, ok := map[string]string{"true": "True", "false": "False", "null": "None"}[text]; ok && w.Values == tp.PythonValues {
		return python
	}
	return text
}

func (w writer) randomString() string {
	var text string
	for range w.IntN(8) {
		text += w.pick("a", " ", "\n", "\t", "\x00", `"`, "'", `\`, `\n`, "好", "😀", "}", "]", ")", ",", "1", "null", "```", "<", "<|", "</tool_call>", "</think>", "[TOOL_CALLS]", "<|end|>")
	}
	return text
}

var kinds = []string{"string", "number", "boolean", "null", "array", "object"}

func (w writer) randomValue(kind string, depth int) any {
	switch kind {
	case "string":
		return w.randomString()
	case "number":
		return json.Number(w.pick("0", "-7", "1.50", "2e-3", "18446744073709551617"))
	case "boolean":
		return w.IntN(2) == 0
	case "null":
		return nil
	}
	list, object := []any{}, map[string]any{}
	for range w.IntN(4) * min(depth, 1) {
		item := w.randomValue(w.pick(kinds...), depth-1)
		list, object[w.pick("name", "arguments", "two words", "键")] = append(list, item), item
	}
	if kind == "array" {
		return list
	}
	return object
}

// kindTools have one argument of each kind, named after it, and names that begin one another.
var kindTools = func() (tools []tp.Tool) {
	var properties []string
	for _, kind := range kinds {
		properties = append(properties, fmt.Sprintf(`%q: {"type": %[1]q}`, kind))
	}
	for _, name := range []string{"run", "run_all", "docs-v2.search", "function"} {
		tools = append(tools, tool(fmt.Sprintf(`{"function": {"name": %q, "parameters": {"properties": {%s}}}}`, name, strings.Join(properties, ","))))
	}
	return tools
}()

func (w writer) randomCall() wantedCall {
	arguments := map[string]any{}
	for range w.IntN(5) {
		kind := w.pick(kinds...)
		arguments[kind] = w.randomValue(kind, 3)
	}
	return wantedCall{kindTools[w.IntN(len(kindTools))].Name, arguments}
}

// roundTrip writes random replies in a format's Syntax and reads them back.
func roundTrip(t *testing.T, f tp.Format, prompt string, rounds int) {
	turn := withTools(kindTools...)
	turn.Prompt = prompt
	w := newWriter(f.Syntax(turn))
	for range rounds {
		var text, reasoning, content string
		var calls []wantedCall
		if w.InReasoning || w.ReasoningOpen != "" && w.IntN(2) == 0 {
			reasoning = "Let me see."
			text = reasoning + w.ReasoningClose
			if !w.InReasoning {
				text = w.ReasoningOpen + text
			}
		}
		for n := w.IntN(4); len(calls) < n && (!w.SingleCall || len(calls) == 0); {
			calls = append(calls, w.randomCall())
		}
		if len(calls) > 0 {
			text += w.calls(calls...)
		} else {
			content = `{"answer": [1]}`
			text += w.expand(w.AnswerOpen, wantedCall{}) + content + w.expand(w.AnswerClose, wantedCall{})
		}
		expect(t, text, parseCut(t, f, turn, true, text, w.IntN(len(text))), content, reasoning, calls)
	}
}

func TestRandomRepliesInEachSyntaxParseBack(t *testing.T) {
	for _, name := range builtinNames {
		t.Run(name, func(t *testing.T) { roundTrip(t, forced(name), "", 300) })
	}
	forKnownTemplates(t, func(t *testing.T, m tp.Model, f tp.Format) {
		roundTrip(t, f, must(m.Render(tp.Conversation{Messages: []tp.Message{question}})), 30)
	})
}

// expression matches what a Syntax allows of calls, whatever their arguments.
func expression(s tp.Syntax) *regexp.Regexp {
	convert := func(pattern string) string {
		return strings.NewReplacer(`\{name\}`, `[\w.-]+`, `\{arguments\}`, `.*`, `\{index\}`, `\d+`, `\{id\}`, `\w{9}`, `\{label\}`, `\w+`, `\{_\}`, `\s*`).Replace(regexp.QuoteMeta(pattern))
	}
	var calls []string
	for _, c := range s.Call {
		calls = append(calls, convert(c))
	}
	call := "(?:" + strings.Join(calls, "|") + ")"
	return regexp.MustCompile("(?s)" + convert(s.Open) + call + convert(s.Separator) + call + convert(s.Close))
}

func TestSyntaxAcceptsWhatTemplatesWrite(t *testing.T) {
	forKnownTemplates(t, func(t *testing.T, m tp.Model, f tp.Format) {
		s := f.Syntax(tp.Turn{})
		if s.SingleCall || f.Name() == "llama3_json" {
			s.Separator = "{arguments}" // their calls stand in turns of their own
		}
		text := must(m.Render(f.Prepare(tp.Conversation{Messages: toolLoop()[:4], Tools: allTools})))
		_, history, _ := strings.Cut(text, question.Content)
		if !expression(s).MatchString(history) {
			t.Errorf("%s does not match %q", expression(s), history)
		}
		tags := strings.ReplaceAll(s.Tags.BeforeKey+"city"+s.Tags.AfterKey+"value-one"+s.Tags.AfterValue, "{key}", "city")
		if s.Values == tp.TaggedValues && !strings.Contains(history, strings.ReplaceAll(tags, "{_}", "")) {
			t.Errorf("%q are not the tags of %q", s.Tags, history)
		}
	})
}

func TestSyntaxHasReasoningOnlyWhereTheModelMay(t *testing.T) {
	plain := tp.Detect(model(chatML, nil))
	for _, c := range []struct {
		format       tp.Format
		prompt, want string
	}{
		{plain, "assistant\n", " false"},
		{plain, "assistant\n<think>\n", "</think> true"},
		{forced("hermes"), "assistant\n", "</think> false"},
		{forced("hermes"), "assistant\n<think>\n\n</think>\n\n", " false"},
	} {
		s := c.format.Syntax(tp.Turn{Prompt: c.prompt})
		if got := fmt.Sprint(s.ReasoningClose, " ", s.InReasoning); got != c.want {
			t.Errorf("after %q: got %q, want %q", c.prompt, got, c.want)
		}
	}
}

// longCall is a call in a format with one argument of about size bytes.
func longCall(f tp.Format, kind string, size int) string {
	const line = "if a < b { say(\"好\") }\n"
	var value any = strings.Repeat(line, size/len(line))
	if kind == "array" {
		value = slices.Repeat([]any{line}, size/len(line))
	}
	return newWriter(f.Syntax(tp.Turn{})).calls(wantedCall{"run", map[string]any{kind: value}})
}

func TestArgumentsStreamAsTheyGrow(t *testing.T) {
	for _, name := range builtinNames {
		for _, kind := range []string{"string", "array"} {
			f, silent := forced(name), 0
			parser := f.NewParser(withTools(kindTools...))
			for _, piece := range chunks(longCall(f, kind, 3000), 4) {
				silent += len(piece)
				if len(parser.Feed(piece)) > 0 {
					silent = 0
				}
				if silent > 120 {
					t.Fatalf("%s held %d bytes of a long %s", name, silent, kind)
				}
			}
		}
	}
}

// BenchmarkLongArguments feeds four bytes at a time. Work is linear if both sizes run at the same MB/s.
func BenchmarkLongArguments(b *testing.B) {
	for _, name := range builtinNames {
		for _, megabytes := range []int{1, 10} {
			b.Run(fmt.Sprintf("%s/%dMB", name, megabytes), func(b *testing.B) {
				f := forced(name)
				text := longCall(f, "string", megabytes<<20)
				b.SetBytes(int64(len(text)))
				for b.Loop() {
					parser, streamed := f.NewParser(withTools(kindTools...)), 0
					for at := 0; at < len(text); at += 4 {
						for _, d := range parser.Feed(text[at:min(at+4, len(text))]) {
							if d.Kind == tp.Arguments {
								streamed += len(d.Text)
							}
						}
					}
					if streamed < megabytes<<20 {
						b.Fatalf("%d bytes of arguments", streamed)
					}
				}
			})
		}
	}
}
