package constraint

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"verbatim/internal/chat/grammar/grammartest"
	"verbatim/toolparsers"
)

const countSchema = `{"type":"object","properties":{"n":{"type":"integer","maximum":9}},"required":["n"],"additionalProperties":false}`

var tools = []toolparsers.Tool{
	{Name: "loose", Parameters: []byte(countSchema)},
	{Name: "strict", Parameters: []byte(countSchema), Strict: true},
	{Name: "broken", Parameters: []byte(`{"properties":{"a":{"$ref":"#/no"},"b":{"type":"null"}}}`)},
	{Name: "impossible", Parameters: []byte(`{"type":"string"}`)},
}

func start(t *testing.T, spec Spec) (*State, *grammartest.Vocabulary) {
	t.Helper()
	vocab := vocabularyFor(spec.Syntax)
	constraint, err := NewCompiler(vocab).Compile(spec)
	if err != nil {
		t.Fatal(err)
	}
	return constraint.Start(), vocab
}

func call(name, arguments string) string {
	return fmt.Sprintf("<tool_call>\n{\"name\": %q, \"arguments\": %s}\n</tool_call>", name, arguments)
}

func TestReplies(t *testing.T) {
	hermes, llama, harmony := syntaxOf(t, "hermes"), syntaxOf(t, "llama3_json"), syntaxOf(t, "harmony")
	thinking := hermes
	thinking.InReasoning = true
	good, bad, loose := call("strict", `{"n": 1}`), call("strict", `{"n": 10}`), call("loose", `{"n": "x"}`)
	bare := func(name, n string) string { return `{"name": "` + name + `", "parameters": {"n": ` + n + `}}` }
	const analysis, header = "<|channel|>analysis<|message|>Hm.", "<|channel|>commentary to=functions.strict <|constrain|>json<|message|>"
	for name, c := range map[string]struct {
		spec      Spec
		good, bad []string
	}{
		"auto": {Spec{Syntax: hermes, Tools: tools},
			[]string{"", "Any \xff <tool text", "So: " + good + "\n" + loose + " done", call("stricter", `{"x": []}`), "<think>" + bad + "</think>" + good, "<think>cut", "<think>Use <tool_call>.", "<think>Use <tool_call>:" + good, "A <tool_call> opens one.", "<think>" + good},
			[]string{bad, good + bad, loose + " and " + bad, "<<tool_call>" + bad, "<think>" + bad, "<think>" + bad + good, "<think></think>" + bad, "x<think>" + bad + "</think>"}},
		"single": {Spec{Syntax: hermes, Tools: tools[:1], SingleCall: true},
			[]string{"So: " + loose + "\n", "Nothing."}, []string{loose + loose, loose + " done", "<think>" + loose + loose}},
		"required": {Spec{Syntax: hermes, Tools: tools, Choice: Required},
			[]string{good + "\n" + good, "\n<think>x</think>\n\n" + good, call("broken", `{"a": 1}`), call("impossible", `{"a": 1}`)},
			[]string{"", "So: " + good, loose, good + "done", call("other", "{}"), call("broken", `{"b": 1}`), "<think>x", "<think>x</think>"}},
		"named": {Spec{Syntax: thinking, Tools: tools, Choice: Required, Only: "strict"},
			[]string{"x" + good, bad + "</think>" + good}, []string{"x", bad, "</think>" + call("loose", `{"n": 1}`)}},
		"none":   {Spec{Syntax: hermes, Tools: tools, Choice: None}, []string{"<tool_call", "<think>x</think>y"}, []string{"a<tool_call>", "<think><tool_call></think>"}},
		"schema": {Spec{Syntax: thinking, Schema: []byte(countSchema)}, []string{"<tool_call></think>\n\n{\"n\":1}\n"}, []string{`{"n":1}`, "</think>", `</think>{"n":1}x`}},
		"declared keys only": {Spec{Schema: []byte(`{"properties": {"a": {"properties": {"n": {}}}, "b": {"type": "object"}, "c": {"properties": {}, "additionalProperties": true}}}`), DeclaredKeysOnly: true},
			[]string{`{"a":{"n":1}}`, `{"b":{"x":1}}`, `{"c":{"x":1}}`}, []string{`{"x":1}`, `{"a":{"x":1}}`}},
		"schema or calls": {Spec{Syntax: hermes, Tools: tools, Schema: []byte(countSchema)},
			[]string{`{"n":1}`, good + loose}, []string{"text", bad, `{"n":1}` + good, call("other", "{}")}},
		"bare": {Spec{Syntax: llama, Tools: tools},
			[]string{bare("strict", "1") + "; " + bare("loose", "10"), `{"name": "stri`, bare("other", "?"), "See " + bare("strict", "10")},
			[]string{bare("strict", "10"), "\n" + bare("strict", "10"), bare("loose", "1") + "; " + bare("strict", "10"), "So<|python_tag|>" + bare("strict", "10")}},
		"bare none":   {Spec{Syntax: llama, Tools: tools, Choice: None}, []string{bare("strictly", "1")}, []string{bare("strict", "1")}},
		"bare schema": {Spec{Syntax: llama, Tools: tools, Schema: []byte(`{"type":"object"}`)}, []string{bare("other", "10")}, []string{bare("strict", "10")}},
		"pythonic":    {Spec{Syntax: syntaxOf(t, "pythonic"), Tools: tools}, []string{"[strict(n=1), other(城市='x')]", "[1, 2]"}, []string{"[loose(), strict(n=10)]"}},
		"harmony": {Spec{Syntax: harmony, Tools: tools, Schema: []byte(countSchema)},
			[]string{analysis + "<|end|><|start|>assistant" + header + `{"n":1}`, `<|channel|>final<|message|>{"n":1}`},
			[]string{analysis, analysis + header + `{"n":1}`, header + `{"n":10}`, `{"n":1}`}},
	} {
		t.Run(name, func(t *testing.T) {
			for _, text := range slices.Concat(c.good, c.bad) {
				state, _ := start(t, c.spec)
				if got := grammartest.Accepts(state, text); got != slices.Contains(c.good, text) {
					t.Errorf("accepts %q: %t", text, got)
				}
			}
		})
	}
}

func TestControlTokens(t *testing.T) {
	text := []toolparsers.Tool{{Name: "f", Parameters: []byte(`{"properties":{"s":{"type":"string"}}}`)}}
	for _, c := range []struct {
		format        string
		choice        Choice
		before, token string
		allowed       bool
	}{
		{"hermes", Required, "", "<tool_call>", true},
		{"hermes", Required, "", "", false},
		{"hermes", Required, "<think>", "<unused>", true},
		{"hermes", Required, "<think>", "", true},
		{"hermes", Required, "<think>", "<end>", false},
		{"hermes", Required, `<tool_call>{"name":"f","arguments":{"s":"`, "</tool_call>", false},
		{"hermes", Required, `<tool_call>{"name":"f","arguments":{"s":"`, "<unused>", false},
		{"hermes", Required, `<tool_call>{"name":"f","arguments":{"s":"`, "<end>", false},
		{"hermes", None, "", "<tool_call>", false},
		{"hermes", None, "", "<unused>", true},
		{"harmony", None, "", "<|channel|>", true},
		{"gemma4", Required, `<|tool_call>call:f{s:<|"|>a`, `<|"|>`, true},
		{"gemma4", Required, `<|tool_call>call:f{s:<|"|>a`, "<tool_call|>", false},
	} {
		state, vocab := start(t, Spec{Syntax: syntaxOf(t, c.format), Tools: text, Choice: c.choice})
		token := vocab.Token(c.token)
		if grammartest.Feed(state, c.before) < len(c.before) || state.Allows(token) != c.allowed || slices.Contains(vocab.Offered(state), token) != c.allowed {
			t.Errorf("%+v does not hold", c)
		}
	}
}

func TestNoneRefusesTheFirstTokenOfATrigger(t *testing.T) {
	s := toolparsers.Syntax{Spelling: toolparsers.Spelling{Call: []string{"<|a|><|b|>{name}{arguments}"}}, Openers: []string{"<|a|><|b|>"}}
	state, vocab := start(t, Spec{Syntax: s, Tools: tools, Choice: None})
	if state.Allows(vocab.Token("<|a|>")) || !state.Allows(vocab.Token("<|b|>")) {
		t.Error("the wrong token is refused")
	}
}

// A model whose every token is refused is not led into reasoning, and soon has made its call.
func TestRefusingModelCallsAtOnce(t *testing.T) {
	for _, name := range toolparsers.Names() {
		spec := Spec{Syntax: syntaxOf(t, name), Tools: tools, Choice: Required, Only: "loose", SingleCall: true}
		for seed := range uint64(5) {
			r, text := rand.New(rand.NewPCG(seed, 0)), ""
			state, vocab := start(t, spec)
			for token := int32(0); token != grammartest.End && len(text) < 2000; {
				offered := vocab.Offered(state)
				token = offered[r.IntN(len(offered))]
				if token != grammartest.End {
					state.Accept(token)
					text += vocab.Piece(token)
				}
			}
			p := parse(formatOf(t, name), toolparsers.Turn{Conversation: toolparsers.Conversation{Tools: tools}}, text)
			if err := judge(spec, p); err != nil || strings.Contains(text, spec.Syntax.ReasoningOpen) {
				t.Errorf("%s wrote %q: %v", name, text, err)
			}
		}
	}
}

func TestForced(t *testing.T) {
	state, _ := start(t, Spec{Syntax: syntaxOf(t, "qwen3_xml"), Tools: tools, Choice: Required, Only: "strict"})
	if got := state.Forced(100); got != "<tool_call>\n<function=strict>\n<parameter=n>\n" {
		t.Errorf("forced %q", got)
	}
}

func TestNothingToConstrain(t *testing.T) {
	hermes := syntaxOf(t, "hermes")
	for _, spec := range []Spec{
		{}, {Syntax: hermes, Tools: tools[:1]}, {Syntax: hermes, Choice: None, SingleCall: true}, {Tools: tools, Choice: None},
	} {
		if constraint, err := NewCompiler(nil).Compile(spec); constraint != nil || err != nil {
			t.Errorf("%+v: %v, %v", spec, constraint, err)
		}
	}
}

func TestErrors(t *testing.T) {
	hermes := syntaxOf(t, "hermes")
	unique := []byte(`{"properties":{"a":{"uniqueItems":true}}}`)
	for _, c := range []struct {
		spec Spec
		tool int
		text string
	}{
		{Spec{Schema: []byte(`{"$ref":"#/$defs/missing"}`)}, -1, `at #/$ref: $ref "#/$defs/missing"`},
		{Spec{Schema: unique, Strict: true}, -1, "#/properties/a/uniqueItems"},
		{Spec{Syntax: hermes, Tools: []toolparsers.Tool{tools[0], {Name: "f", Parameters: unique, Strict: true}}}, 1, "#/properties/a/uniqueItems"},
		{Spec{Syntax: hermes, Tools: tools, Choice: Required, Only: "x"}, 0, `no tool named "x"`},
		{Spec{Syntax: hermes, Choice: Required}, 0, "no tools"},
		{Spec{Syntax: hermes, Tools: slices.Repeat(tools, maxTools)}, maxTools, "at most"},
		{Spec{Tools: tools, Choice: Required}, 0, "format is unknown"},
	} {
		_, err := NewCompiler(grammartest.NewVocabulary()).Compile(c.spec)
		if bad, ok := errors.AsType[*Error](err); !ok || bad.Tool != c.tool || !strings.Contains(err.Error(), c.text) {
			t.Errorf("got %#v, want tool %d and %s", err, c.tool, c.text)
		}
	}
}

func TestCacheKeepsTheLatest(t *testing.T) {
	compiler := NewCompiler(grammartest.NewVocabulary())
	compile := func(n int) *Constraint {
		constraint, err := compiler.Compile(Spec{Schema: fmt.Appendf(nil, `{"const":%d}`, n)})
		if err != nil {
			t.Fatal(err)
		}
		return constraint
	}
	kept, dropped := compile(0), compile(1)
	for n := range 2 * cacheSize {
		if compile(n+2) == kept || compile(0) != kept {
			t.Fatal("the wrong constraint came from the cache")
		}
	}
	if compile(1) == dropped {
		t.Error("the cache is not bounded")
	}
}
