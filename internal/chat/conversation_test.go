package chat

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"verbatim/runtime"
	"verbatim/tokenizer/vocab"
)

func TestTemplateVariablesPrecedence(t *testing.T) {
	s := newService(t, Config{
		Template:  "{{ enable_thinking }} {{ reasoning_effort }}",
		Variables: map[string]json.RawMessage{"enable_thinking": []byte(`"flag"`), "reasoning_effort": []byte(`"flag"`)},
	})
	for _, c := range []struct {
		request Request
		want    string
	}{
		{Request{Thinking: thinking(nil, "low")}, "flag low"},
		{Request{Thinking: thinking(nil, "none")}, "False none"},
		{Request{Thinking: thinking(new(true), "none")}, "True none"},
		{Request{Thinking: thinking(new(true), ""), Variables: map[string]json.RawMessage{"enable_thinking": []byte(`"own"`)}}, "own flag"},
		{Request{}, "flag flag"}, // last, to show that no request has left a trace
	} {
		c.request.Messages = hello().Messages
		if prompt := got(s.Render(t.Context(), &c.request)); prompt != c.want {
			t.Errorf("%+v gives %q, want %q", c.request, prompt, c.want)
		}
	}
}

func TestToolTemplateServesOnlyRequestsWithTools(t *testing.T) {
	s, request := newService(t, Config{Template: "plain", ToolTemplate: "tools"}), hello()
	without := got(s.Render(t.Context(), request))
	request.Tools = []Tool{{Name: "f", Parameters: []byte("{}")}}
	if with := got(s.Render(t.Context(), request)); without != "plain" || with != "tools" {
		t.Errorf("the prompts are %q and %q", without, with)
	}
}

func TestPrefillClosesReasoningThatThePromptOpens(t *testing.T) {
	s, request := newService(t, Config{Template: "{{ messages[0].content }}<think>"}, " a time"), hello()
	request.Messages, request.Prefill = append(request.Messages, Message{Role: "assistant", Content: "Once upon"}), true
	if prompt := got(s.Render(t.Context(), request)); prompt != "Hello<think></think>Once upon" {
		t.Errorf("the prompt is %q", prompt)
	}
	if events := outline(t, got(s.Chat(t.Context(), request)), nil); events != "[content] a time[finished]turn[done]" {
		t.Errorf("the events are %s", events)
	}
	request.Schema = []byte("{}")
	expectError(t, errorOf(s.Chat(t.Context(), request)), Invalid, "messages")
}

func TestCountTokensGoesBeyondTheContext(t *testing.T) {
	s := newService(t, Config{Template: "<|im_start|>{{ messages[0].content }}"})
	for _, length := range []int{5, 10 * contextSize} {
		if count := got(s.CountTokens(t.Context(), &Request{Messages: []Message{{Role: "user", Content: strings.Repeat("a", length)}}})); count != length+1 {
			t.Errorf("%d bytes count as %d tokens", length, count)
		}
	}
}

// The early refusal looks at the request, not the prompt, so it must not count what the template drops.
func TestDroppedReasoningDoesNotCountAgainstTheContext(t *testing.T) {
	s := newService(t, Config{Template: "{% for m in messages %}{{ m.content.split('</think>')[-1] }}{% endfor %}"}, "Fine")
	long := strings.Repeat("Hm. ", 100*contextSize)
	request := &Request{Messages: []Message{
		{Role: "assistant", Content: "<think>" + long + "</think>a"}, {Role: "assistant", Reasoning: long, Content: "b"}, {Role: "user", Content: "c"},
	}}
	if usage := got(got(s.Chat(t.Context(), request)).Collect()).Usage; usage.Prompt != 3 {
		t.Errorf("the prompt has %d tokens", usage.Prompt)
	}
}

func TestRawPrompts(t *testing.T) {
	roles := fakeRoles()
	roles.AddBOS = true
	s := newService(t, Config{Vocabulary: fakeVocabulary(roles)})
	for _, c := range []struct {
		input  Input
		suffix string
		want   []Token
	}{
		{Input{}, "", []Token{bos}},
		{Input{Text: "<s>a<|im_end|>"}, "", []Token{bos, 'a', endTurn}},
		{Input{Tokens: []Token{'a'}}, "", []Token{'a'}},
		{Input{Text: "a"}, "<s>", []Token{bos, fillPrefix, 'a', fillSuffix, '<', 's', '>', fillGap}},
	} {
		if tokens := got(s.rawPrompt(c.input, c.suffix, c.suffix != "")); !slices.Equal(tokens, c.want) {
			t.Errorf("%+v and %q give %v, want %v", c.input, c.suffix, tokens, c.want)
		}
	}
	roles.FillGap = vocab.None
	expectError(t, errorOf(newService(t, Config{Vocabulary: fakeVocabulary(roles)}).rawPrompt(Input{}, "a", true)), Invalid, "suffix")
	for _, prompts := range [][]Input{nil, make([]Input, MaxSequences+1), {{Tokens: []Token{}}}, {{Tokens: []Token{-1}}}, {{Tokens: []Token{firstPiece}}}} {
		expectError(t, errorOf(s.Complete(t.Context(), &Completion{Prompts: prompts})), Invalid, "prompt")
	}
}

func TestSamplingPrecedence(t *testing.T) {
	s := newService(t, Config{Sampling: Sampling{Temperature: new(float32(0.5)), TopP: new(float32(0.25)), TopK: new(7), RepeatLastN: new(-1)}})
	asked := &Sampling{Temperature: new(float32(0)), TopK: new(-1), Seed: new(int64(0)), IgnoreEnd: true, Bias: map[Token]float32{1: -100, 2: -99, endTurn: 5}}
	want := runtime.Sampling{TopP: 0.25, MinP: 0.05, RepeatPenalty: 1, RepeatLastN: contextSize, Bias: map[Token]float32{1: banned, 2: -99, endTurn: banned}}
	if settings := got(s.sampling(asked)); !reflect.DeepEqual(settings, want) {
		t.Errorf("got %+v, want %+v", settings, want)
	}
}

func TestBoundariesAreWhereRunsOfControlTokensBegin(t *testing.T) {
	if at := newService(t, Config{}).boundaries([]Token{bos, beginTurn, 'a', endTurn, beginTurn, 'b', 'c', endTurn}); fmt.Sprint(at) != "[3 7]" {
		t.Errorf("the boundaries are %v", at)
	}
}

func thinking(on *bool, effort string) (t Thinking) {
	t.On, t.Effort = on, effort
	return t
}
