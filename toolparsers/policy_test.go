package toolparsers_test

import (
	"reflect"
	"regexp"
	"strings"
	"testing"

	tp "verbatim/toolparsers"
)

var mixedTool = tool(`{"type": "function", "function": {"name": "f", "parameters": {"type": "object",
	"$defs": {"text": {"type": "string"}, "loop": {"anyOf": [{"$ref": "#/$defs/loop"}, {"$ref": "#/$defs/loop"}]}},
	"properties": {"s": {"$ref": "#/$defs/text"}, "n": {"type": "integer"}, "list": {"type": "array"}, "loop": {"$ref": "#/$defs/loop"},
		"maybe": {"anyOf": [{"type": "string"}, {"type": "null"}]}, "level": {"enum": ["1", "2"]}}}}}`)

const (
	hermesCall = `<tool_call>{"name": "f", "arguments": {"n": 1}}</tool_call>`
	otherCall  = `<tool_call>{"name": "g", "arguments": {}}</tool_call>`
)

func callsF(arguments ...string) (r result) {
	for _, a := range arguments {
		r.calls = append(r.calls, call{"f", a, true})
	}
	return r
}

func qwenCall(key, value string) string {
	return "<tool_call>\n<function=f>\n<parameter=" + key + ">\n" + value + "\n</parameter>\n</function>\n</tool_call>"
}

// policies are the replies whose reading is a choice. Want is compared exactly; if it is left out, the reply is text.
var policies = []struct {
	name, format, output string
	want                 result
	cutOff, noTools      bool
}{
	{name: "outer white space", format: "hermes", output: "\n  a \n\n"},
	{name: "only white space", format: "llama3_json", output: " \n"},
	{name: "late reasoning marker", format: "hermes", output: "Use <think>x</think>."},
	{name: "no tools", format: "hermes", output: hermesCall, noTools: true},
	{name: "marker then prose", format: "hermes", output: "<tool_call>{like this}</tool_call>"},
	{name: "no name", format: "hermes", output: `<tool_call>{"arguments": {}}</tool_call>`},
	{name: "cut off in the name", format: "hermes", output: `<tool_call>{"name": "f`, cutOff: true},
	{name: "prose before an unmarked call", format: "llama3_json", output: `Try {"name": "f", "parameters": {}}`},
	{name: "unmarked and undeclared", format: "llama3_json", output: `{"name": "g", "parameters": {}}`},
	{name: "unmarked without arguments", format: "llama3_json", output: `{"name": "f"}`},
	{name: "python tag before code", format: "llama3_json", output: `<|python_tag|>print(1)`},
	{name: "interpreter", format: "internlm2", output: "<|action_start|><|interpreter|>\n```python\n1\n```<|action_end|>"},
	{name: "positional argument", format: "pythonic", output: "[f(x) is a function]"},
	{name: "marker then words", format: "glm4", output: "A <tool_call> block opens a call."},
	{name: "response tags without reasoning", format: "granite", output: "<response>ok</response>"},
	{name: "no header", format: "harmony", output: "to be"},

	{name: "layout is dropped", format: "hermes", output: "\n<think>\na\n</think>\n\nb\n" + hermesCall + "\n\n" + hermesCall + "\nc ",
		want: result{"b\nc ", "a", callsF(`{"n": 1}`, `{"n": 1}`).calls}},
	{name: "undeclared name", format: "hermes", output: otherCall, want: result{calls: []call{{"g", "{}", true}}}},
	{name: "arguments as written", format: "hermes", output: `<tool_call>{"name":"f","arguments":{ "n" :1.0E2,"s":"\u00e9\/"}}`, want: callsF(`{ "n" :1.0E2,"s":"\u00e9\/"}`)},
	{name: "raw newline", format: "hermes", output: "<tool_call>{\"name\":\"f\",\"arguments\":{\"s\":\"a\nb\"}}", want: callsF(`{"s":"a\nb"}`)},
	{name: "arguments in a string", format: "hermes", output: `<tool_call>{"name":"f","arguments":"{\"s\":\n \"\ud83d\ude00\\n\"}"}</tool_call>`, want: callsF("{\"s\":\n \"😀\\n\"}")},
	{name: "absent, null and empty arguments", format: "granite", output: `<|tool_call|>[{"name":"f"},{"name":"f","arguments":null},{"arguments":"","name":"f"}]`, want: callsF("{}", "{}", "{}")},
	{name: "no arguments after a name", format: "mistral", output: "[TOOL_CALLS]f[ARGS][TOOL_CALLS]f[ARGS]", want: callsF("{}", "{}")},
	{name: "cut off before arguments", format: "mistral", output: "[TOOL_CALLS]f[ARGS]", cutOff: true, want: result{calls: []call{{"f", "", false}}}},
	{name: "cut off in the closer", format: "hermes", output: hermesCall[:len(hermesCall)-4], cutOff: true, want: callsF(`{"n": 1}`)},
	{name: "closed too early", format: "hermes", output: `<tool_call>{"name":"f","arguments":{"n":1</tool_call>`, want: result{calls: []call{{"f", `{"n":1`, false}}}},
	{name: "prose after a bare call", format: "llama3_json", output: `{"name":"f","parameters":{}} Done.`, want: result{content: "Done.", calls: callsF("{}").calls}},
	{name: "kimi without section or prefix", format: "kimi_k2", output: "<|tool_call_begin|>f:0<|tool_call_argument_begin|>{}<|tool_call_end|>", want: callsF("{}")},

	{name: "call ends unclosed reasoning", format: "hermes", output: "<think>a " + hermesCall + "\n", want: result{reasoning: "a ", calls: callsF(`{"n": 1}`).calls}},
	{name: "only the last call ends it", format: "hermes", output: "<think>" + hermesCall + " or " + hermesCall, want: result{reasoning: hermesCall + " or ", calls: callsF(`{"n": 1}`).calls}},
	{name: "call in closed reasoning", format: "hermes", output: "<think>" + hermesCall + "</think>b", want: result{content: "b", reasoning: hermesCall}},
	{name: "undeclared call in reasoning", format: "hermes", output: "<think>" + otherCall, want: result{reasoning: otherCall}},
	{name: "call in reasoning cut off", format: "hermes", output: "<think>" + hermesCall, cutOff: true, want: result{reasoning: hermesCall}},
	{name: "half a call in reasoning", format: "qwen3_xml", output: "<think><tool_call><function=f><parameter=s>a</think>b", want: result{content: "b", reasoning: "<tool_call><function=f><parameter=s>a"}},
	{name: "call on analysis", format: "harmony", output: "<|channel|>analysis to=functions.f code<|message|>{}<|call|>", want: callsF("{}")},
	{name: "built-in tool", format: "harmony", output: "<|channel|>analysis to=python code<|message|>1+1", want: result{reasoning: "1+1"}},
	{name: "channels without tools", format: "harmony", output: "<|channel|>analysis<|message|>a<|end|><|start|>assistant<|channel|>final<|message|> b", noTools: true, want: result{content: " b", reasoning: "a"}},

	{name: "value holds its closing tag", format: "qwen3_xml", output: qwenCall("s", "a\n</parameter>\nb"), want: callsF(`{"s": "a\n</parameter>\nb"}`)},
	{name: "tags on one line", format: "qwen3_xml", output: "<function=f><parameter=n>1</parameter></function>", want: callsF(`{"n": 1}`)},
	{name: "last value unclosed", format: "qwen3_xml", output: "<tool_call>\n<function=f>\n<parameter=s>\na\n</function>\n</tool_call>", want: callsF(`{"s": "a"}`)},
	{name: "types by reference, enum and union", format: "qwen3_xml", output: qwenCall("s", "1") + qwenCall("level", "1") + qwenCall("maybe", "1") + qwenCall("maybe", "None"),
		want: callsF(`{"s": "1"}`, `{"level": "1"}`, `{"maybe": "1"}`, `{"maybe": null}`)},
	{name: "no type", format: "qwen3_xml", output: qwenCall("x", "[1]") + qwenCall("x", "[1] a") + qwenCall("x", `"a"`) + qwenCall("loop", "2"),
		want: callsF(`{"x": [1]}`, `{"x": "[1] a"}`, `{"x": "\"a\""}`, `{"loop": 2}`)},
	{name: "value not of its type", format: "qwen3_xml", output: qwenCall("n", "many") + qwenCall("list", "[a, b]") + qwenCall("list", "['a', True]"),
		want: callsF(`{"n": "many"}`, `{"list": "[a, b]"}`, `{"list": ["a", true]}`)},
	{name: "long value that fails late", format: "qwen3_xml", output: qwenCall("list", `["a long item that is already sent", oops 2]`),
		want: callsF(`{"list": ["a long item that is already sent", oops 2]}`)},
	{name: "python literals", format: "pythonic", output: "[f(from=(1_0, -.5, 0xff,), s='''a'\nb''', r=r'\\d\\'', o='\\101\\d', d={1: null},)]",
		want: callsF(`{"from": [10, -0.5, 255], "s": "a'\nb", "r": "\\d\\'", "o": "A\\d", "d": {"1": null}}`)},
}

func TestPolicies(t *testing.T) {
	for _, p := range policies {
		t.Run(p.format+"/"+p.name, func(t *testing.T) {
			turn := withTools(mixedTool)
			if p.noTools {
				turn = tp.Turn{}
			}
			if reflect.DeepEqual(p.want, result{}) {
				p.want.content = p.output
			}
			if got := parseCut(t, forced(p.format), turn, !p.cutOff, p.output, everyPoint(p.output)...); !reflect.DeepEqual(got, p.want) {
				t.Errorf("\n got %#v\nwant %#v", got, p.want)
			}
		})
	}
}

func TestTextPassesAtOnce(t *testing.T) {
	for _, name := range builtinNames {
		parser := forced(name).NewParser(withTools(allTools...))
		for _, piece := range []string{"Hello!", " ", "\n", "a < b", " [1]", " {", "好"} {
			if got := parser.Feed(piece); !reflect.DeepEqual(got, []tp.Delta{{Kind: tp.Content, Text: piece}}) {
				t.Errorf("%s: %q gave %+v", name, piece, got)
			}
		}
	}
	for _, c := range []struct{ format, text string }{{"llama3_json", `{"name": "Ada"`}, {"llama3_json", `{"name": "A`}, {"llama3_json", `{"b`}, {"llama3_json", `{"type": "o`}, {"pythonic", `{"id`}, {"pythonic", "[No"}} {
		if got := forced(c.format).NewParser(withTools(allTools...)).Feed(c.text); len(got) != 1 || got[0].Text != c.text {
			t.Errorf("%s: %q gave %+v", c.format, c.text, got)
		}
	}
	if got := tp.Detect(model(chatML, nil)).NewParser(tp.Turn{}).Feed(" <"); len(got) != 1 || got[0].Text != " <" {
		t.Errorf("a model with no markers held text: %+v", got)
	}
}

func TestDeepNestingIsBounded(t *testing.T) {
	got, _ := parse(t, forced("pythonic"), withTools(mixedTool), true, "[f(x="+strings.Repeat("[", 1_000_000))
	if len(got.calls) != 1 || got.calls[0].complete || len(got.calls[0].arguments) > 2000 {
		t.Errorf("%d calls", len(got.calls))
	}
}

func TestCallIDs(t *testing.T) {
	kimi := func(label string) string {
		return "<|tool_call_begin|>" + label + "<|tool_call_argument_begin|>{}<|tool_call_end|>"
	}
	turn := withTools(mixedTool)
	turn.Messages = []tp.Message{{Role: "assistant", Calls: []tp.Call{{ID: "functions.f:0"}, {ID: "usedUSED1"}}}}
	for _, c := range []struct{ format, output, ids string }{
		{"hermes", hermesCall, `call_[a-z0-9]{20,}`},
		{"mistral", "[TOOL_CALLS]f[CALL_ID]a1B2c3D4e[ARGS]{}[TOOL_CALLS]f[CALL_ID]usedUSED1[ARGS]{}[TOOL_CALLS]f[ARGS]{}", `a1B2c3D4e( [a-zA-Z0-9]{9}){2}`},
		{"kimi_k2", kimi("functions.f:0") + kimi("functions.f:12") + kimi("f"), `functions.f:2 functions.f:12 functions.f:4`},
	} {
		_, ids := parse(t, forced(c.format), turn, true, c.output)
		if got := strings.Join(ids, " "); !regexp.MustCompile("^"+c.ids+"$").MatchString(got) || strings.Contains(got, "usedUSED1") {
			t.Errorf("%s: ids %q", c.format, got)
		}
	}
}

func TestPrefill(t *testing.T) {
	for _, c := range []struct {
		format, prefill, output string
		want                    result
	}{
		{"hermes", "Write", " <think>a</think>", result{content: " <think>a</think>"}},
		{"hermes", "Write <think>", "a</think>", result{content: "a</think>"}},
		{"hermes", "I will look.", "\n" + hermesCall, callsF(`{"n": 1}`)},
		{"hermes", "<think>First", ", a</think>b", result{content: "b", reasoning: ", a"}},
		{"hermes", "<think>a</think>b", " is </think>", result{content: " is </think>"}},
		{"llama3_json", "[", `{"name": "f", "parameters": {}}]`, result{content: `{"name": "f", "parameters": {}}]`}},
		{"harmony", "Go", " to=a<|end|><|start|>assistant to=functions.f<|message|>{}", result{content: " to=a", calls: callsF("{}").calls}},
	} {
		turn := withTools(mixedTool)
		turn.Prompt, turn.Prefill = "assistant\n"+c.prefill, c.prefill
		if got := parseCut(t, forced(c.format), turn, true, c.output); !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s, %q after %q: got %#v", c.format, c.output, c.prefill, got)
		}
	}
}

func TestMarkersInAStructuredAnswerAreData(t *testing.T) {
	turn := withTools(mixedTool)
	turn.Structured = true
	const answer = `{"example": "<function=f></function><|end|>"}`
	for format, before := range map[string]string{"qwen3_xml": "", "harmony": "<|channel|>final<|message|>"} {
		expect(t, answer, parseCut(t, forced(format), turn, true, before+answer), answer, "", nil)
	}
	expect(t, hermesCall, parseCut(t, forced("hermes"), turn, true, otherCall+otherCall), "", "", []wantedCall{{"g", map[string]any{}}, {"g", map[string]any{}}})
}
