package toolparsers_test

import (
	"reflect"
	"strings"
	"testing"

	tp "verbatim/toolparsers"
)

// slips are replies with a fault that has one sensible reading, and replies that only look like those.
var slips = []struct {
	name, format, output string
	want                 result // left out where the reply is text
}{
	{"value unclosed before the next", "qwen3_xml", "<tool_call>\n<function=f>\n<parameter=s>\na\n<parameter=n>\n1\n</parameter>\n</function>\n</tool_call>",
		callsF(`{"s": "a", "n": 1}`)},
	{"value mentions an undeclared key", "qwen3_xml", qwenCall("s", "a\n<parameter=z>\nb"), callsF(`{"s": "a\n<parameter=z>\nb"}`)},
	{"value unopened", "glm4", "<tool_call>f<arg_key>s</arg_key>a</arg_value></tool_call>", callsF(`{"s": "a"}`)},
	{"key unclosed", "glm4", "<tool_call>f<arg_key>s<arg_value>a</arg_value></tool_call>", callsF(`{"s": "a"}`)},
	{"string unclosed before the next", "gemma4", `<|tool_call>call:f{s:<|"|>a,n:1}<tool_call|>`, callsF(`{"s": "a", "n": 1}`)},
	{"last string unclosed", "gemma4", `<|tool_call>call:f{s:<|"|>a}<tool_call|>`, callsF(`{"s": "a"}`)},
	{"string unopened", "gemma4", `<|tool_call>call:f{s:a b<|"|>,n:1}<tool_call|>`, callsF(`{"s": "a b", "n": 1}`)},
	{"string mentions a key", "gemma4", `<|tool_call>call:f{s:<|"|>a,n:1<|"|>}<tool_call|>`, callsF(`{"s": "a,n:1"}`)},

	{"doubled opener", "hermes", "<think>\n<think>a</think>b", result{content: "b", reasoning: "a"}},
	{"doubled closer", "hermes", "<think>a</think>\n</think>\nb", result{content: "b", reasoning: "a"}},
	{"closer of nothing", "hermes", "</think>\nb", result{content: "b"}},
	{"second thought", "hermes", "<think>a</think><think>b</think>c", result{content: "c", reasoning: "ab"}},
	{"closer after the answer", "hermes", "<think>a</think>Yes.</think>", result{content: "Yes.", reasoning: "a"}},
	{"closer in code", "hermes", "It ends at `</think>`.", result{}},
	{"closer as a word", "hermes", "It ends at </think> there.", result{}},

	{"header without a start", "harmony", "<|channel|>analysis<|message|>a<|end|><|channel|>final<|message|>b", result{content: "b", reasoning: "a"}},
	{"body without an end", "harmony", "<|channel|>analysis<|message|>a<|start|>assistant<|channel|>final<|message|>b", result{content: "b", reasoning: "a"}},
	{"channel given twice", "harmony", "<|channel|>commentary to=functions.f<|channel|>commentary json<|message|>{}", callsF("{}")},
	{"header without an end", "harmony", `<|channel|>commentary to=functions.f {"n": 1}`, callsF(`{"n": 1}`)},

	{"bare call", "qwen3_xml", `{"name": "f", "arguments": {"n": 1}}`, callsF(`{"n": 1}`)},
	{"bare calls", "hermes", `{"name": "f", "arguments": {}}` + "\n" + `{"name": "f", "parameters": {"n": 1}}`, callsF("{}", `{"n": 1}`)},
	{"bare call after reasoning", "glm4", `<think>a</think>{"name": "f", "arguments": {}}`, result{reasoning: "a", calls: callsF("{}").calls}},
	{"bare in a message", "harmony", `<|channel|>final<|message|>{"name": "f", "arguments": {}}<|end|>`, callsF("{}")},
	{"bare in a message, then prose", "harmony", `<|channel|>final<|message|>{"name": "f", "arguments": {}} a<|end|>`, result{content: `{"name": "f", "arguments": {}} a`}},
	{"bare and undeclared", "hermes", `{"name": "g", "arguments": {}}`, result{}},
	{"bare, then prose", "hermes", `{"name": "f", "arguments": {}} is how it looks.`, result{}},
	{"bare in a fence", "hermes", "```json\n" + `{"name": "f", "arguments": {}}` + "\n```", result{}},
	{"call in a fence", "hermes", "So:\n```xml\n" + hermesCall + "\n```\nThat is all.", result{}},
	{"call after a fence", "hermes", "```\na\n```\n" + hermesCall, result{content: "```\na\n```\n", calls: callsF(`{"n": 1}`).calls}},
}

func TestSlips(t *testing.T) {
	for _, s := range slips {
		t.Run(s.format+"/"+s.name, func(t *testing.T) {
			if reflect.DeepEqual(s.want, result{}) {
				s.want.content = s.output
			}
			if got := parseCut(t, forced(s.format), withTools(mixedTool), true, s.output, everyPoint(s.output)...); !reflect.DeepEqual(got, s.want) {
				t.Errorf("\n got %#v\nwant %#v", got, s.want)
			}
		})
	}
}

// answerAfterReasoning returns a turn, and the text that takes a reply to the start of its answer.
func answerAfterReasoning(m tp.Model, f tp.Format) (turn tp.Turn, lead string) {
	turn = withTools(mixedTool)
	turn.Messages = []tp.Message{question}
	turn.Prompt = must(m.Render(f.Prepare(turn.Conversation)))
	s := f.Syntax(turn)
	if s.InReasoning {
		lead = s.ReasoningClose
	}
	return turn, lead
}

func TestEveryTaggedFormatReadsAnUnclosedValue(t *testing.T) {
	plain := strings.NewReplacer("{_}", "", "{\n}", "\n", "{name}", "f", "{index}", "1", "{label}", "1")
	forKnownTemplates(t, func(t *testing.T, m tp.Model, f tp.Format) {
		s := f.Syntax(tp.Turn{})
		if s.Values != tp.TaggedValues {
			return
		}
		turn, lead := answerAfterReasoning(m, f)
		for _, closed := range [][2]bool{{false, true}, {true, false}, {false, false}} {
			arguments := ""
			for i, key := range []string{"s", "maybe"} {
				arguments += s.Tags.BeforeKey + key + s.Tags.AfterKey + "a b"
				if closed[i] {
					arguments += strings.ReplaceAll(s.Tags.AfterValue, "{key}", key)
				}
			}
			text := lead + plain.Replace(s.Open+strings.Replace(s.Call[0], "{arguments}", arguments, 1)+s.Close)
			expect(t, text, parseCut(t, f, turn, true, text), "", "", []wantedCall{{"f", map[string]any{"s": "a b", "maybe": "a b"}}})
		}
	})
}

func TestEveryFormatReadsABareCallAndLeavesAFencedOne(t *testing.T) {
	const bare = `{"name": "f", "arguments": {"s": "a"}}`
	forKnownTemplates(t, func(t *testing.T, m tp.Model, f tp.Format) {
		turn, lead := answerAfterReasoning(m, f)
		if s := f.Syntax(turn); len(s.Headers) > 0 {
			lead += strings.ReplaceAll(s.AnswerOpen, "{_}", "")
		}
		expect(t, bare, parseCut(t, f, turn, true, lead+bare), "", "", []wantedCall{{"f", map[string]any{"s": "a"}}})
		fenced := "Like this:\n```json\n" + bare + "\n```"
		expect(t, fenced, parseCut(t, f, turn, true, lead+fenced), fenced, "", nil)
	})
}

func TestNoTemplatesReasoningMarkersReachTheAnswer(t *testing.T) {
	forKnownTemplates(t, func(t *testing.T, m tp.Model, f tp.Format) {
		turn := tp.Turn{Conversation: tp.Conversation{Messages: []tp.Message{question}}}
		turn.Prompt = must(m.RenderThinking(f.Prepare(turn.Conversation)))
		s := f.Syntax(turn)
		if s.ReasoningClose == "" || len(s.Headers) > 0 {
			return
		}
		for _, text := range []string{s.ReasoningOpen + "a" + s.ReasoningClose + "b", s.ReasoningOpen + "a" + s.ReasoningClose + s.ReasoningClose + "b"} {
			expect(t, text, parseCut(t, f, turn, true, text), "b", "a", nil)
		}
	})
}
