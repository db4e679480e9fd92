package constraint

import (
	"bytes"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"verbatim/internal/chat/grammar/grammartest"
	"verbatim/toolparsers"
)

// speaker is a model that means to say a text.
type speaker struct {
	*rand.Rand
	format toolparsers.Format
	turn   toolparsers.Turn
	spec   Spec
	vocab  *grammartest.Vocabulary
	rules  *Constraint
}

func newSpeaker(t *testing.T, format toolparsers.Format, turn toolparsers.Turn, spec Spec) *speaker {
	t.Helper()
	turn.Tools, turn.Structured = spec.Tools, spec.Schema != nil
	spec.Syntax = format.Syntax(turn)
	s := &speaker{Rand: rand.New(rand.NewPCG(1, 2)), format: format, turn: turn, spec: spec, vocab: vocabularyFor(spec.Syntax)}
	var err error
	s.rules, err = NewCompiler(s.vocab).Compile(spec)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// hasty is a model that ends its turn as soon as it may.
type hasty struct{ *State }

func (h hasty) Allows(token int32) bool {
	if h.State.Allows(grammartest.End) {
		return token == grammartest.End
	}
	return h.State.Allows(token)
}

func (h hasty) Mask(logits []float32) {
	if !h.State.Allows(grammartest.End) {
		h.State.Mask(logits)
		return
	}
	for i := range logits {
		logits[i] = float32(i - grammartest.End)
	}
}

// say writes what is allowed of a text. Where a byte is refused it either leaves it out and insists on the
// rest, or gives up. It then ends the turn, by a random walk if it has to.
func (s *speaker) say(t *testing.T, meant string, insist bool) (said string, p parsed) {
	t.Helper()
	state := s.rules.Start()
	for meant != "" {
		n := grammartest.Feed(state, meant)
		said, meant = said+meant[:n], meant[min(n+1, len(meant)):]
		if !insist {
			break
		}
	}
	if !state.Allows(grammartest.End) {
		rest, err := s.vocab.Walk(s.Rand, hasty{state})
		if errors.Is(err, grammartest.ErrEndless) {
			return "", p
		} else if said += rest; err != nil {
			t.Fatalf("after %q: %v", said, err)
		}
	}
	return said, parse(s.format, s.turn, said)
}

func (s *speaker) pick(texts ...string) string { return texts[s.IntN(len(texts))] }

var anyPlaceholderOf = regexp.MustCompile(`\{(?:name|arguments|index|id|label|word|any|_|\?[^{}]+)\}`)

// spell fills in a pattern at random.
func (s *speaker) spell(pattern, name, arguments string, spaces ...string) string {
	return anyPlaceholderOf.ReplaceAllStringFunc(pattern, func(p string) string {
		fixed := map[string]string{"{name}": name, "{word}": "other", "{arguments}": arguments, "{index}": "0", "{id}": "a1B2c3D4e", "{label}": "a1B2c3D4e5", "{any}": `"n":10},"name":`}
		if text, ok := fixed[p]; ok {
			return text
		} else if p == "{_}" {
			return s.pick(spaces...)
		}
		return s.pick("", p[2:len(p)-1])
	})
}

// spellCall writes a call with the argument n in a spelling.
func (s *speaker) spellCall(spelling toolparsers.Spelling, pattern, name, n string, spaces ...string) string {
	tags := spelling.Tags
	for _, q := range spelling.Quotings {
		if slices.Contains(q.Types, "integer") {
			tags.AfterKey, tags.AfterValue = q.AfterKey, q.AfterValue
		}
	}
	arguments := map[toolparsers.Values]string{
		toolparsers.JSONValues: `{"n": ` + n + `}`, toolparsers.PythonValues: "n=" + n, toolparsers.GemmaValues: "{n:" + n + "}",
		toolparsers.TaggedValues: s.spell(tags.BeforeKey+"n"+tags.AfterKey, "", "", "") + n + strings.ReplaceAll(tags.AfterValue, "{key}", "n"),
	}[spelling.Values]
	return s.spell(spelling.Open+pattern+spelling.Close, name, arguments, spaces...)
}

// randomPiece is a call, the rest of one after a separator, or a marker.
func (s *speaker) randomPiece() string {
	syntax, spaces := s.spec.Syntax, []string{"", "", "", " ", "\n", "\n\n\n", strings.Repeat(" ", 40)}
	spellings := spellingsOf(syntax)
	spelling := spellings[s.IntN(len(spellings))]
	switch s.IntN(8) {
	case 0:
		return s.pick(append([]string{"So: ", s.pick(append(triggersOf(syntax.Openers), "x")...), ",", "; ", "<think>", "</think>", syntax.ReasoningOpen, syntax.ReasoningClose, syntax.AnswerOpen}, spaces...)...)
	case 1:
		spelling.Open = s.pick(spelling.Separator, ", ", "")
	case 2:
		spelling.Close = ""
	}
	name := s.pick("strict", "strict", "strict", "loose", "other", "functions.strict", `\u0073trict`)
	return s.spellCall(spelling, s.pick(spelling.Call...), name, s.pick("1", "10"), spaces...)
}

// A model is steered into every opener that its parser knows, and goes on with calls in any spelling.
func TestNoOpenerEscapes(t *testing.T) {
	forEachFormat(t, func(t *testing.T, format toolparsers.Format) {
		for _, c := range []struct {
			turn toolparsers.Turn
			spec Spec
		}{
			{spec: Spec{}}, {spec: Spec{SingleCall: true}}, {spec: Spec{Choice: None}}, {spec: Spec{Choice: Required}},
			{spec: Spec{Schema: []byte(`{"type":"object"}`)}}, {turn: toolparsers.Turn{Prompt: "<think>"}},
			{turn: toolparsers.Turn{Prompt: "</think>"}}, {turn: toolparsers.Turn{Prompt: "So", Prefill: "So"}},
		} {
			c.spec.Tools = tools[:2]
			s := newSpeaker(t, format, c.turn, c.spec)
			syntax := s.spec.Syntax
			openers := slices.Concat(syntax.Openers, syntax.FirstOpeners, syntax.NextOpeners)
			for i := range len(openers) + *walks/2 {
				meant := s.randomPiece()
				if i < len(openers) {
					meant = s.spell(openers[i], "strict", "", "", " ")
					if i >= len(openers)-len(syntax.NextOpeners) {
						meant = strings.TrimSuffix(s.spellCall(syntax.Spelling, syntax.Call[0], "loose", "1", ""), s.spell(syntax.Close, "", "", "")) + meant
					}
					meant += s.pick(`"name":"strict","arguments":{"n":10}}`, `{"n":10}}`, "n=10)]", "</function>", "</tool_call>", "")
				}
				for range s.IntN(3) {
					meant += s.randomPiece()
				}
				said, p := s.say(t, meant, s.IntN(2) == 0)
				if err := judge(s.spec, p); err != nil && said != "" {
					t.Fatalf("choice %d, after %q, meant %q and wrote %q: %v", c.spec.Choice, c.turn.Prompt, meant, said, err)
				}
			}
		}
	})
}

// Each opener leads to a call, and in each spelling a conforming call is left alone.
func TestEverySpellingStaysACall(t *testing.T) {
	forEachFormat(t, func(t *testing.T, format toolparsers.Format) {
		for _, choice := range []Choice{Auto, Required} {
			s := newSpeaker(t, format, toolparsers.Turn{}, Spec{Tools: tools[1:2], Choice: choice})
			for _, spelling := range spellingsOf(s.spec.Syntax) {
				for _, pattern := range slices.Repeat(spelling.Call, 2) {
					meant := s.spellCall(spelling, pattern, "strict", "1", "", " ", "\n")
					said, p := s.say(t, meant, false)
					if want := []toolparsers.Call{{Name: "strict", Arguments: `{"n": 1}`}}; said != meant || !slices.Equal(p.calls, want) || p.ended != 1 || strings.TrimSpace(p.content) != "" {
						t.Fatalf("choice %d: meant %q, wrote %q, read %+v", choice, meant, said, p)
					}
				}
			}
			if choice == Required || s.spec.Syntax.Headers != nil {
				continue
			}
			for _, opener := range slices.Concat(s.spec.Syntax.Openers, s.spec.Syntax.FirstOpeners) {
				opener, _, _ = strings.Cut(opener, anyPlaceholder)
				if strings.Contains(opener, "{word}") {
					continue // not every word is a name or an id
				}
				if meant := s.spell(opener, "strict", "", "", " ", "\n\n"); grammartest.Feed(s.rules.Start(), meant) < len(meant) {
					t.Errorf("no spelling goes on from the opener %q", meant)
				}
			}
		}
	})
}

func readJSON[T any](t *testing.T, pattern string) (values []T) {
	t.Helper()
	paths, _ := filepath.Glob("../../../toolparsers/testdata/" + pattern)
	for _, path := range paths {
		text, err := os.ReadFile(path)
		for decoder := json.NewDecoder(bytes.NewReader(text)); err == nil && decoder.More(); {
			values = append(values, *new(T))
			err = decoder.Decode(&values[len(values)-1])
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if len(values) == 0 {
		t.Fatalf("no %s", pattern)
	}
	return values
}

// The parsers' cases are what models write. With strict tools, their text stays text and their calls stay calls.
func TestParserCasesUnderStrictTools(t *testing.T) {
	var strict []toolparsers.Tool
	for _, definition := range readJSON[[]struct{ Function toolparsers.Tool }](t, "tools.json")[0] {
		definition.Function.Strict = true
		strict = append(strict, definition.Function)
	}
	mended := 0
	cases := readJSON[struct {
		ID, Format, Output string
		Open               bool `json:"reasoning_open"`
		Tools              []string
	}](t, "*.jsonl")
	for _, c := range cases {
		model := toolparsers.Model{
			HasToken: func(text string) bool { return strings.Contains(c.Output, text) },
			Render:   func(toolparsers.Conversation) (string, error) { return c.Output, nil }, // shows the layout of tags
		}
		format, err := toolparsers.ByName(c.Format, model)
		if err != nil {
			t.Fatal(err)
		}
		if len(c.Tools) == 0 {
			continue
		}
		var turn toolparsers.Turn
		if c.Open {
			turn.Prompt = "<think>"
		}
		declared := slices.DeleteFunc(slices.Clone(strict), func(tool toolparsers.Tool) bool { return !slices.Contains(c.Tools, tool.Name) })
		s := newSpeaker(t, format, turn, Spec{Tools: declared})
		want := parse(format, s.turn, c.Output)
		said, got := s.say(t, c.Output, false)
		if !reflect.DeepEqual(got, want) {
			mended++
			t.Logf("%s: %q became %q", c.ID, c.Output, said)
			if len(want.calls) == 0 || said != "" && (len(got.calls) == 0 || judge(s.spec, got) != nil) {
				t.Errorf("%s: read %+v", c.ID, got)
			}
		}
	}
	if mended > len(cases)/10 {
		t.Errorf("%d of %d replies were changed", mended, len(cases))
	}
}

func TestPrefillIsInTheAnswer(t *testing.T) {
	forEachFormat(t, func(t *testing.T, format toolparsers.Format) {
		turn := toolparsers.Turn{Prompt: `<think></think>{"n":`, Prefill: `{"n":`}
		s := newSpeaker(t, format, turn, Spec{Tools: tools[:2], Schema: []byte(countSchema)})
		if _, p := s.say(t, " 1}", false); strings.TrimSpace(p.content) != "1}" {
			t.Errorf("the value went on with %+v", p)
		}
		s = newSpeaker(t, format, turn, Spec{Tools: tools[:2]})
		if _, p := s.say(t, " <think>x</think>", false); p.content != " <think>x</think>" {
			t.Errorf("the text went on with %+v", p)
		}
		s = newSpeaker(t, format, turn, Spec{Tools: tools[:2], Choice: Required, SingleCall: true})
		if said, p := s.say(t, "No.", false); judge(s.spec, p) != nil {
			t.Errorf("the forced call is %q", said)
		}
		s.spec.Choice, s.spec.Schema = Auto, []byte(`{"type":"array"}`)
		if _, err := NewCompiler(s.vocab).Compile(s.spec); err == nil {
			t.Error("an object was continued as an array")
		}
	})
}
