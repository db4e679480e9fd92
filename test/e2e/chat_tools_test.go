package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"verbatim/internal/testmodel"
)

const (
	weatherQuestion = "Is it raining?"
	weatherResult   = "17 °C"
	weatherAnswer   = "It is mild ☀️ in both."
	beijing, paris  = `{"city": "北京 🌧\n\u00e9",  "id": 12345678901234567890}`, `{"city":"Paris"}`
)

var weatherFunction = object{"type": "function", "function": object{
	"name": "get_weather", "parameters": object{"type": "object", "properties": object{"city": object{"type": "string"}}},
}}

func hermesCall(arguments string) string {
	return "<tool_call>\n" + `{"name": "get_weather", "arguments": ` + arguments + "}\n</tool_call>"
}

// weatherScript says manyScripts, makes two calls when asked weatherQuestion, and answers once it has weatherResult.
func weatherScript(t *testing.T) testmodel.Script {
	return saying(t, testmodel.Script{Markers: []string{"<think>", "</think>", "<tool_call>", "</tool_call>"}},
		"", manyScripts,
		weatherQuestion, "<think>\nI should look.\n</think>\n\nOne moment.\n"+hermesCall(beijing)+"\n"+hermesCall(paris),
		weatherResult, weatherAnswer)
}

func expectWeatherCalls(t *testing.T, choice chatChoice) {
	t.Helper()
	if len(choice.Calls) != 2 {
		t.Fatalf("there are not two calls in %+v", choice)
	}
	equal(t, "the finish", choice.Finish, "tool_calls")
	equal(t, "the content", strings.TrimSpace(choice.Content), "One moment.")
	for i, arguments := range []string{beijing, paris} {
		equal(t, "the call", choice.Calls[i].Name+choice.Calls[i].Arguments, "get_weather"+arguments)
	}
	if first, second := choice.Calls[0].ID, choice.Calls[1].ID; first == second || !strings.HasPrefix(first, "call_") || strings.Count(first, "call_") > 1 {
		t.Errorf("the ids are %q and %q", first, second)
	}
}

func TestChatToolCalls(t *testing.T) {
	t.Parallel()
	s := startScripted(t, weatherScript(t))
	mentions(t, s.banner(), "hermes")
	question := asking(weatherQuestion, object{"tools": []object{weatherFunction}})
	reply := s.chatBothWays(t, question)
	expectWeatherCalls(t, reply.Choices[0])
	equal(t, "the reasoning", reply.Choices[0].Reasoning, "I should look.")

	t.Run("the reply is a valid next request", func(t *testing.T) {
		message := s.post(t, chatRoute, question).ok(t).at("choices.0.message")
		messages := []any{object{"role": "user", "content": weatherQuestion}, message}
		for _, call := range message.list("tool_calls") {
			messages = append(messages, object{"role": "tool", "tool_call_id": call.text("id"), "content": weatherResult})
		}
		next := merged(question, object{"messages": messages})
		mentions(t, s.renderedPrompt(t, next), "get_weather", "北京 🌧", "12345678901234567890", "Paris", weatherResult)
		equal(t, "the answer", s.chatBothWays(t, next).content(), weatherAnswer)
	})
	t.Run("a reply that is cut anywhere ends with length", func(t *testing.T) {
		for limit := 1; limit < reply.Usage.integer("completion_tokens"); limit++ {
			equal(t, fmt.Sprint("the finish at ", limit), s.chatBothWays(t, merged(question, object{"max_tokens": limit})).Choices[0].Finish, "length")
		}
	})
	t.Run("a stop inside a call is not a complete call", func(t *testing.T) {
		equal(t, "the finish", s.chatBothWays(t, merged(question, object{"stop": "Par"})).Choices[0].Finish, "length")
	})
	t.Run("without tools the markers are text", func(t *testing.T) {
		equal(t, "the content", s.chatBothWays(t, asking(weatherQuestion)).content(), "One moment.\n"+hermesCall(beijing)+"\n"+hermesCall(paris))
	})
	t.Run("under none no call is begun", func(t *testing.T) {
		choice := s.chatBothWays(t, merged(question, object{"tool_choice": "none", "temperature": 0, "max_tokens": 60})).Choices[0]
		if len(choice.Calls) > 0 || strings.Contains(choice.Content, "<tool_call>") {
			t.Errorf("the reply is %+v", choice)
		}
	})
	t.Run("one call at most", func(t *testing.T) {
		choice := s.chatBothWays(t, merged(question, object{"parallel_tool_calls": false, "temperature": 0, "max_tokens": 200})).Choices[0]
		equal(t, "the number of calls", len(choice.Calls), 1)
		equal(t, "the finish", choice.Finish, "tool_calls")
	})
}

func TestChatRefusesToolsInAnUnknownFormat(t *testing.T) {
	t.Parallel()
	script := weatherScript(t)
	script.Template = "{% for tool in tools %}@offer {{ tool.function.name }}\n{% endfor %}{% for m in messages %}{{ m.role }}: {{ m.content }}" +
		"{% for call in m.tool_calls %}@use {{ call.function.name }} with {{ call.function.arguments.values() | join }}{% endfor %}\n{% endfor %}assistant:"
	s, question := startScripted(t, script), asking(weatherQuestion, object{"tools": []object{weatherFunction}})
	fault := s.post(t, chatRoute, merged(question, streamedWithUsage)).refusal(t, http.StatusBadRequest)
	equal(t, "param", fault.text("param"), "tools")
	mentions(t, fault.text("message"), "format", "--tool-parser")
	mentions(t, s.renderedPrompt(t, question), "@offer get_weather")
	equal(t, "the reply without tools", s.chat(t, asking("Hello")).content(), manyScripts)
	expectWeatherCalls(t, startScripted(t, script, "--tool-parser", "hermes").chat(t, question).Choices[0])
}

func TestChatReasoning(t *testing.T) {
	t.Parallel()
	script := testmodel.Script{
		Template: "{% for m in messages %}{{ m.role }}: {% if m.reasoning_content %}<think>{{ m.reasoning_content }}</think>{% endif %}{{ m.content }}\n" +
			"{% endfor %}assistant: {% if enable_thinking %}<think>\n{% endif %}",
		Markers: []string{"<think>", "</think>"},
		Replies: []testmodel.Reply{
			{Pieces: []string{"<think>", "Hm \xf0\x9f", "\xa4\x94 <tool_call>", "</think>", "\n\nYes."}},
			{Trigger: "opened", Pieces: []string{"Well", "</think>", "No."}},
		},
	}
	s := startScripted(t, script)
	for name, c := range map[string]struct {
		body object
		want string
	}{
		"alone":                {asking("Hello"), "Hm 🤔 <tool_call>|Yes.|stop"},
		"with tools":           {asking("Hello", object{"tools": []object{weatherFunction}}), "Hm 🤔 <tool_call>|Yes.|stop"},
		"cut off":              {asking("Hello", object{"max_tokens": 2}), "Hm||length"},
		"opened by the prompt": {asking("opened", object{"enable_thinking": true}), "Well|No.|stop"},
	} {
		reply := s.chatBothWays(t, c.body)
		choice := reply.Choices[0]
		equal(t, name, strings.Join([]string{strings.TrimSpace(choice.Reasoning), choice.Content, choice.Finish}, "|"), c.want)
		if counted := reply.Usage.integer("completion_tokens_details.reasoning_tokens"); counted < 1 || counted > 4 {
			t.Errorf("%s: reasoning_tokens is %d", name, counted)
		}
	}
	for _, field := range []string{"reasoning_content", "reasoning"} {
		history := []object{{"role": "user", "content": "a"}, {"role": "assistant", "content": "b", field: "Earlier"}, {"role": "user", "content": "c"}}
		mentions(t, s.renderedPrompt(t, object{"messages": history}), "<think>Earlier</think>b")
	}
	renamed := startScripted(t, script, "--reasoning-field", "reasoning").post(t, chatRoute, asking("Hello")).ok(t).at("choices.0.message")
	equal(t, "the renamed field", renamed.text("reasoning"), "Hm 🤔 <tool_call>")
	equal(t, "the default field beside it", renamed.has("reasoning_content"), false)
}

// boundedSchema admits only short values, so that even a model that knows no JSON comes to an end.
const boundedSchema = `{"type": "object", "additionalProperties": false, "required": ["city", "days", "unit"], "properties": {
	"city": {"type": "string", "minLength": 1, "maxLength": 12},
	"days": {"type": "integer", "minimum": 1, "maximum": 14},
	"unit": {"enum": ["celsius", "fahrenheit", "摄氏"]}}}`

func strictFunction(name string) object {
	return object{"type": "function", "function": object{"name": name, "strict": true, "parameters": json.RawMessage(boundedSchema)}}
}

// expectBounded checks JSON against boundedSchema, with a validator that shares nothing with the server.
func expectBounded(t *testing.T, text string) {
	t.Helper()
	compiler := jsonschema.NewCompiler()
	must(t, compiler.AddResource("urn:bounded", parseJSON(t, []byte(boundedSchema)).value))
	if err := compiler.MustCompile("urn:bounded").Validate(parseJSON(t, []byte(text)).value); err != nil {
		t.Errorf("%s: %v", text, err)
	}
}

func TestConstraintsHoldARandomModel(t *testing.T) {
	t.Parallel()
	s := startModel(t, writeRandomModel(t, "llama", 1))
	several := object{"n": 4, "seed": 1, "temperature": 1}
	format := object{"type": "json_schema", "json_schema": object{"name": "forecast", "strict": true, "schema": json.RawMessage(boundedSchema)}}
	for _, choice := range s.chatStreamed(t, asking("Hello", several, object{"response_format": format})).Choices {
		equal(t, "the finish", choice.Finish, "stop")
		expectBounded(t, choice.Content)
	}
	for _, choice := range s.chatStreamed(t, asking("Hello", several, object{
		"tools": []object{strictFunction("first"), strictFunction("second")}, "parallel_tool_calls": false,
		"tool_choice": object{"type": "function", "function": object{"name": "second"}},
	})).Choices {
		expectOneBoundedCall(t, choice, "second")
	}
}

func expectOneBoundedCall(t *testing.T, choice chatChoice, name string) {
	t.Helper()
	if len(choice.Calls) != 1 || choice.Calls[0].Name != name || choice.Finish != "tool_calls" || choice.Content != "" {
		t.Fatalf("not one call of %s: %+v", name, choice)
	}
	expectBounded(t, choice.Calls[0].Arguments)
}
