package toolparsers_test

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	tp "verbatim/toolparsers"
)

var system = tp.Message{Role: "system", Content: "the-rules"}

// toolLoop is two rounds of calls, the first parallel and with text and reasoning, then an answer and a question.
func toolLoop() []tp.Message {
	return []tp.Message{
		question,
		{Role: "assistant", Content: "the-preamble", Reasoning: "the-thought", Calls: []tp.Call{
			{ID: "call_a", Name: "get_weather", Arguments: `{"city": "value-one"}`},
			{ID: "call_b", Name: "run_shell", Arguments: `{"command": "value-two"}`},
		}},
		{Role: "tool", CallID: "call_a", Name: "get_weather", Content: "result-one"},
		{Role: "tool", CallID: "call_b", Name: "run_shell", Content: "result-two"},
		{Role: "assistant", Calls: []tp.Call{
			{ID: "call_c", Name: "run_shell", Arguments: `{"command": "value-three`},
			{ID: "call_d", Name: "get_time"},
		}},
		{Role: "tool", CallID: "call_c", Name: "run_shell", Content: "result-three"},
		{Role: "tool", CallID: "call_d", Name: "get_time", Content: "result-four"},
		{Role: "assistant", Content: "the-answer"},
		{Role: "user", Content: "the-follow-up"},
	}
}

func render(t *testing.T, m tp.Model, f tp.Format, tools []tp.Tool, messages ...tp.Message) string {
	t.Helper()
	text, err := m.Render(f.Prepare(tp.Conversation{Messages: messages, Tools: tools}))
	if err != nil {
		t.Fatalf("%s, %d messages: %v", f.Name(), len(messages), err)
	}
	return text
}

func holdsOnce(t *testing.T, f tp.Format, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if n := strings.Count(text, part); n != 1 {
			t.Fatalf("%s: %q is %d times in %q", f.Name(), part, n, text[max(0, len(text)-1500):])
		}
	}
}

// holdsTools checks that the tools are listed once. Some templates repeat one kind of description in their list.
func holdsTools(t *testing.T, f tp.Format, text string) {
	t.Helper()
	if min(strings.Count(text, "Run a shell command."), strings.Count(text, "Event title.")) > 1 || !strings.Contains(text, "Run a shell command.") {
		t.Fatalf("%s does not list the tools once in %q", f.Name(), text)
	}
}

func checkLoopReachesPrompt(t *testing.T, m tp.Model, f tp.Format) {
	t.Helper()
	loop, wanted := toolLoop(), []string{"the-question"}
	for _, step := range []struct {
		messages int
		adds     string
	}{{1, ""}, {4, "value-one value-two result-one result-two"}, {7, "value-three result-three result-four"}, {9, "the-answer the-follow-up"}} {
		wanted = append(wanted, strings.Fields(step.adds)...)
		text := render(t, m, f, allTools, loop[:step.messages]...)
		holdsOnce(t, f, text, wanted...)
		holdsTools(t, f, text)
	}
	if !reflect.DeepEqual(loop, toolLoop()) {
		t.Errorf("%s changed its argument", f.Name())
	}
}

func TestToolLoopReachesThePrompt(t *testing.T) {
	forKnownTemplates(t, func(t *testing.T, m tp.Model, f tp.Format) {
		checkLoopReachesPrompt(t, m, f)
		terse := tool(`{"type": "function", "function": {"name": "terse_tool", "parameters": {"type": "object", "properties": {}}}}`)
		if !strings.Contains(render(t, m, f, []tp.Tool{terse}, question), "terse_tool") {
			t.Error("a tool without a description is missing")
		}
		holdsOnce(t, f, render(t, m, f, nil, toolLoop()...), "value-one", "result-four")
		if _, err := m.Render(tp.Conversation{Messages: []tp.Message{system, question}}); err == nil {
			text := render(t, m, f, allTools, system, question)
			holdsOnce(t, f, text, "the-rules")
			holdsTools(t, f, text)
		}
	})
}

func TestSchemasOfEveryKindReachThePrompt(t *testing.T) {
	properties := []string{`{"type": ["string", "null"]}`, `{"type": "null"}`, `{"description": "no type"}`, `true`, `{}`,
		`{"$ref": "#/$defs/node"}`, `{"enum": [1, "two", null]}`, `{"type": "array"}`, `{"type": "array", "items": true}`,
		`{"anyOf": [{"type": "integer"}, {"type": "null"}], "default": null}`, `{"type": "integer", "enum": [1, 2], "default": 1}`,
		`{"oneOf": [{"type": "integer"}, {"type": "string"}], "default": 1}`,
		`{"type": "object", "additionalProperties": {"type": ["integer", "null"]}}`, `{"type": "object", "additionalProperties": false}`}
	forKnownTemplates(t, func(t *testing.T, m tp.Model, f tp.Format) {
		for _, property := range properties {
			odd := tool(`{"type": "function", "function": {"name": "f", "parameters": {"type": "object", "properties": {"odd_key": ` + property + `}}}}`)
			text, err := m.Render(f.Prepare(tp.Conversation{Messages: []tp.Message{question}, Tools: []tp.Tool{odd}}))
			if err != nil || !strings.Contains(text, "odd_key") {
				t.Errorf("%s is missing: %v", property, err)
			}
		}
	})
}

func TestAnyFormatOnAnyTemplate(t *testing.T) {
	for _, name := range builtinNames {
		checkLoopReachesPrompt(t, model(chatML, nil), forced(name))
	}
	forKnownTemplates(t, func(t *testing.T, m tp.Model, _ tp.Format) {
		for _, name := range []string{"hermes", "internlm2", "pythonic", "mistral"} {
			checkLoopReachesPrompt(t, m, must(tp.ByName(name, m)))
		}
	})
}

func TestCallsWrittenIntoContentParseBack(t *testing.T) {
	arguments := `{"title": "a\"b\\ é\n", "attendees": [{"name": "true", "roles": [null, false, -1.5]}], "options": {}}`
	message := tp.Message{Role: "assistant", Calls: []tp.Call{{ID: "call_a", Name: "create_event", Arguments: arguments}}}
	for _, name := range builtinNames {
		f := forced(name)
		text := f.Prepare(tp.Conversation{Messages: []tp.Message{message}}).Messages[0].Content
		got, _ := parse(t, f, withTools(allTools...), true, text)
		expect(t, text, got, "", "", []wantedCall{{"create_event", jsonValues[any]([]byte(arguments))[0]}})
	}
}

func TestAddingAMessageKeepsThePrefix(t *testing.T) {
	m, loop := model(chatML, nil), append([]tp.Message{system}, toolLoop()...)
	for _, name := range builtinNames {
		f, before := forced(name), ""
		for _, n := range []int{2, 5, 8, 10} {
			text := render(t, m, f, allTools, loop[:n]...)
			if !strings.HasPrefix(text, before) {
				t.Errorf("%s: %q does not begin with %q", name, text, before)
			}
			before = text
		}
	}
}

func TestPlainConversationsAreLeftAlone(t *testing.T) {
	for _, names := range templatesOf {
		for _, name := range strings.Fields(names) {
			c := tp.Conversation{Messages: []tp.Message{system, question, question, {Role: "assistant", Content: "a"}, system, question}}
			if got := tp.Detect(model(sharedTemplate(t, name), nil)).Prepare(c); !reflect.DeepEqual(got, c) {
				t.Errorf("%s: got %+v", name, got)
			}
		}
	}
}

func TestInternLM2Prompt(t *testing.T) {
	m := model(chatML, nil, "<|action_start|>", "<|plugin|>")
	got := render(t, m, tp.Detect(m), []tp.Tool{tool(`{"type":"function","function":{"name":"f","parameters":{"a":"x,y"}}}`)},
		system, question,
		tp.Message{Role: "assistant", Content: "Wait.", Calls: []tp.Call{{ID: "1", Name: "f", Arguments: `{"n": 1}`}}},
		tp.Message{Role: "tool", CallID: "1", Content: "done"})
	want := `<|im_start|>system
the-rules<|im_end|>
<|im_start|>system name=<|plugin|>
[{"name": "f", "parameters": {"a": "x,y"}}]<|im_end|>
<|im_start|>user
the-question<|im_end|>
<|im_start|>assistant
Wait.<|action_start|><|plugin|>
{"name": "f", "parameters": {"n": 1}}<|action_end|><|im_end|>
<|im_start|>environment name=<|plugin|>
done<|im_end|>
<|im_start|>assistant
`
	if got != want {
		t.Errorf("got\n%s", got)
	}
}

func TestPhi4ToolsGoInTheSystemMessage(t *testing.T) {
	m := model(systemTools, nil)
	f := tp.Detect(m)
	checkLoopReachesPrompt(t, m, f)
	holdsOnce(t, f, render(t, m, f, allTools, system, question), `the-rules<|tool|>[{"name": "get_weather"`)
}

// The results come in the other order than their calls.
func TestFamilyRules(t *testing.T) {
	for name, parts := range map[string][]string{
		"openai-gpt-oss-120b": {
			"<|channel|>analysis<|message|>the-thought\n\nthe-preamble<|end|>",
			`"value-one"}<|call|><|start|>functions.get_weather to=assistant<|channel|>commentary<|message|>"result-one"`,
		},
		"meta-llama-Llama-3.1-8B-Instruct":         {"\"value-two\"}}<|eot_id|><|start_header_id|>ipython<|end_header_id|>\n\n\"result-two\""},
		"mistralai-Ministral-3-14B-Reasoning-2512": {"[THINK]the-thought[/THINK]the-preamble[TOOL_CALLS]get_weather"},
		"Kimi-K2-Thinking":                         {"functions.run_shell:1\nresult-two", "functions.get_time:3\nresult-four", "<think>the-thought"},
		"moonshotai-Kimi-K2":                       {"functions.get_time:1<|tool_call_argument_begin|>", "Return of functions.get_time:1"},
		"ibm-granite-granite-3.3-2B-Instruct":      {"<|tool_call|>[{\"name\": \"function_name\"", "tool<|end_of_role|>result-one"},
		"LFM2-8B-A1B":                              {`<|tool_call_start|>[get_weather(city="value-one"), run_shell(command="value-two")]<|tool_call_end|>`, "<|tool_response_start|>result-one"},
		"google-gemma-4-31B-it":                    {"the-thought\n\nthe-preamble\n<channel|><|tool_call>"},
		"deepseek-ai-DeepSeek-R1-Distill-Llama-8B": {"the-preamble<｜tool▁calls▁begin｜>", "<｜tool▁output▁begin｜>result-one"},
	} {
		m, loop := model(sharedTemplate(t, name), nil), toolLoop()[:7]
		slices.Reverse(loop[2:4])
		f := tp.Detect(m)
		holdsOnce(t, f, render(t, m, f, allTools, append([]tp.Message{system}, loop...)...), parts...)
	}
}

func TestMistralIDsMatchTheirResults(t *testing.T) {
	m := model(sharedTemplate(t, "Mistral-Small-3.2-24B-Instruct-2506"), nil)
	loop := toolLoop()
	loop[1].Calls[1].ID, loop[3].CallID = "a1B2c3D4e", "a1B2c3D4e"
	got := tp.Detect(m).Prepare(tp.Conversation{Messages: loop}).Messages
	if calls := got[1].Calls; len(calls[0].ID) != 9 || calls[0].ID != got[2].CallID || calls[1].ID != "a1B2c3D4e" || got[3].CallID != "a1B2c3D4e" {
		t.Errorf("got %+v", got[1:4])
	}
}

func TestOnlyTheClientCausesARefusal(t *testing.T) {
	m := model(sharedTemplate(t, "google-gemma-2-2b-it"), nil)
	f := tp.Detect(m)
	holdsOnce(t, f, render(t, m, f, allTools, append(toolLoop()[:4], tp.Message{Role: "user", Content: "stop-now"})...), "result-two", "stop-now")
	_, err := m.Render(f.Prepare(tp.Conversation{Messages: []tp.Message{system, question}, Tools: allTools}))
	if err == nil || !strings.Contains(err.Error(), "System role not supported") {
		t.Errorf("got %v", err)
	}
}

func TestToolsThatArePrintedAsPythonDoNotMakeArgumentsAString(t *testing.T) {
	m := model("{{ tools | string }}"+wrappedJSON, nil)
	call := tp.Message{Role: "assistant", Calls: []tp.Call{{Name: "f", Arguments: `{"n": 1}`}}}
	prompt := must(m.Render(tp.Detect(m).Prepare(tp.Conversation{Messages: []tp.Message{question, call}, Tools: []tp.Tool{mixedTool}})))
	if !strings.Contains(prompt, `"parameters": {"n": 1}`) {
		t.Errorf("got %s", prompt)
	}
}
