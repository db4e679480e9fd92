package e2e

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"verbatim/internal/testmodel"
)

const responsesRoute = "/v1/responses"

var responsesWeather = object{"type": "function", "name": "weather", "description": "The forecast", "parameters": agentSchema}

// responseEvents checks a stream against the specification and the order that Codex needs, and returns its events.
func responseEvents(t *testing.T, stream []sseEvent) []document {
	t.Helper()
	events := typedEvents(t, stream)
	conforms(t, "ResponseStreamEvent", events...)
	var ids, texts []string
	for i, event := range events {
		equal(t, "sequence_number", event.integer("sequence_number"), i)
		if event.text("type") == "response.output_item.added" {
			ids, texts = append(ids, event.text("item.id")), append(texts, "")
		}
		if last := len(ids) - 1; event.has("output_index") {
			equal(t, "output_index", event.integer("output_index"), last)
			equal(t, "the item's id", event.text("item_id")+event.text("item.id"), ids[last])
			texts[last] += event.text("delta")
		}
	}
	output := events[len(events)-1].list("response.output")
	equal(t, "the number of items", len(output), len(ids))
	for i, item := range output {
		equal(t, "the joined deltas", texts[i], item.text("content.0.text")+item.text("arguments")+item.text("input"))
		for _, event := range events {
			if event.text("type") == "response.output_item.done" && event.integer("output_index") == i {
				equal(t, "the done item", event.at("item").String(), item.String())
			}
		}
	}
	return events
}

var differsPerRun = regexp.MustCompile(`"(id|call_id|created_at|cached_tokens|logprob)":("[^"]*"|[-+.\de]+)`)

// respond asks for a stream and then for a whole response, which must say the same.
func (s *server) respond(t *testing.T, body object) (final document, events []document) {
	t.Helper()
	events = responseEvents(t, s.stream(t, responsesRoute, merged(body, object{"stream": true})).rest(t))
	final = events[len(events)-1].at("response")
	whole := s.post(t, responsesRoute, body).ok(t)
	conforms(t, "Response", whole)
	equal(t, "the whole response", differsPerRun.ReplaceAllString(whole.String(), ""), differsPerRun.ReplaceAllString(final.String(), ""))
	return final, events
}

func inputOf(items ...any) object { return object{"input": items} }

func TestResponsesToolLoop(t *testing.T) {
	s := startScripted(t, agentScript())
	settings := object{ // as Codex sends them
		"instructions": "Be brief.", "store": false, "include": []string{"reasoning.encrypted_content"}, "prompt_cache_key": "k",
		"reasoning": nil, "text": object{"verbosity": "low"}, "client_metadata": object{"a": "b"}, "tool_choice": "auto",
		"tools": []object{{"type": "web_search"}, responsesWeather},
	}
	say := func(role, text string) object {
		return object{"type": "message", "role": role, "content": []object{{"type": "input_text", "text": text}}}
	}
	history := []any{say("developer", "No network."), say("user", "Context."), say("developer", "Plan first."), say("user", "Weather?")}
	first, events := s.respond(t, merged(settings, inputOf(history...)))
	equal(t, "the events", outline(events), "created in_progress "+
		"output_item.added content_part.added reasoning_text.delta reasoning_text.done content_part.done output_item.done "+
		"output_item.added content_part.added output_text.delta output_text.done content_part.done output_item.done "+
		"output_item.added function_call_arguments.delta function_call_arguments.done output_item.done completed")
	equal(t, "the arguments", first.text("output.2.arguments"), agentArguments)
	equal(t, "output_tokens", first.integer("usage.output_tokens"), len(agentPieces)+1)
	opening := agentOffer + agentTurn("system", "Be brief.\n\nNo network.") + agentTurn("user", "Context.\n\nPlan first.\n\nWeather?")
	s.hasJustRead(t, first.integer("usage.input_tokens"), opening)

	packedOnly := object{"type": "reasoning", "summary": []any{}, "encrypted_content": first.text("output.0.encrypted_content")}
	for result, reasoning := range map[string]any{agentResult + "C": first.at("output.0"), agentResult + "F": packedOnly} {
		output := object{"type": "function_call_output", "call_id": first.text("output.2.call_id"), "output": []object{{"type": "input_text", "text": result}}}
		input := slices.Concat(history, []any{reasoning, first.at("output.1"), first.at("output.2"), say("developer", "Approved."), output})
		second, _ := s.respond(t, merged(settings, inputOf(input...)))
		equal(t, "the answer", second.text("output.0.content.0.text"), agentAnswer)
		if cached := second.integer("usage.input_tokens_details.cached_tokens"); cached < first.integer("usage.input_tokens") {
			t.Errorf("only %d tokens of the first turn's %s were cached", cached, first.at("usage"))
		}
		s.hasJustRead(t, second.integer("usage.input_tokens"),
			opening, agentTurn("assistant", strings.Join(agentPieces, "")), agentTurn("tool", result+"\n\nApproved."))
	}
}

func TestResponsesCustomAndNamespaceTools(t *testing.T) {
	const patch = "*** Begin 😀\n+say(\"a\\b\") 🎉"
	pieces := []string{
		`<tool_call>{"name": "apply_patch", `, `"arguments": {"inp`, "ut\": \"*** Begin \xf0\x9f", "\x98\x80\\", `n+say(\"a\`, `\b\") \ud8`, `3c\u`, `df89"}}`,
		`</tool_call><tool_call>{"name": "mcp__docs__`, `search", "arguments": {"q": 1}}`, "</tool_call>",
	}
	s := startScripted(t, testmodel.Script{Template: agentTemplate, Replies: []testmodel.Reply{{Pieces: pieces}}})
	tools := object{"tools": []object{
		{"type": "custom", "name": "apply_patch", "format": object{"type": "grammar", "syntax": "lark", "definition": "start: patch"}},
		{"type": "namespace", "name": "mcp__docs__", "description": "Docs", "tools": []object{{"type": "function", "name": "search"}}},
	}}
	first, events := s.respond(t, merged(tools, object{"input": "Fix it"}))
	mentions(t, outline(events), "output_item.added custom_tool_call_input.delta custom_tool_call_input.done output_item.done")
	custom, search := first.at("output.0"), first.at("output.1")
	equal(t, "the custom call", [3]string{custom.text("type"), custom.text("name"), custom.text("input")}, [3]string{"custom_tool_call", "apply_patch", patch})
	equal(t, "the other", [3]string{search.text("type"), search.text("namespace"), search.text("name")}, [3]string{"function_call", "mcp__docs__", "search"})

	second, _ := s.respond(t, merged(tools, inputOf("Fix it", custom, search,
		object{"type": "custom_tool_call_output", "call_id": custom.text("call_id"), "output": "Done"},
		object{"type": "function_call_output", "call_id": search.text("call_id"), "output": []object{{"type": "input_image", "image_url": "data:,"}}})))
	s.hasJustRead(t, second.integer("usage.input_tokens"),
		agentTurn("tools", `{"type": "function", "function": {"name": "apply_patch", "description": "The input must match this lark grammar:\nstart: patch", "parameters": `+
			`{"type": "object", "properties": {"input": {"type": "string"}}, "required": ["input"], "additionalProperties": false}}}`+"\n"+
			`{"type": "function", "function": {"name": "mcp__docs__search", "description": "Docs", "parameters": {"type": "object", "properties": {}}}}`+"\n"+
			`Call with <tool_call>{"name": NAME, "arguments": ARGUMENTS}</tool_call>`),
		agentTurn("user", "Fix it"), agentTurn("assistant", strings.ReplaceAll(strings.Join(pieces, ""), `\ud83c\udf89`, "🎉")),
		agentTurn("tool", "Done"), agentTurn("tool", "[input_image left out: this model reads only text]"))
}

func TestResponsesOptions(t *testing.T) {
	s := startScripted(t, agentScript())
	t.Run("a cut-off call is never done", func(t *testing.T) {
		final, events := s.respond(t, object{"input": "Weather?", "tools": []object{responsesWeather}, "max_output_tokens": 11})
		mentions(t, outline(events), "output_item.added function_call_arguments.delta incomplete")
		equal(t, "the reason", final.text("incomplete_details.reason"), "max_output_tokens")
		equal(t, "the call's status", final.text("output.2.status"), "incomplete")
	})
	t.Run("text.format", func(t *testing.T) {
		format := object{"type": "json_schema", "name": "n", "strict": true, "schema": object{"enum": []string{"晴れ"}}}
		final, _ := s.respond(t, object{"input": "RESULT", "text": object{"format": format}, "reasoning": object{"effort": "none"}, "temperature": 0})
		equal(t, "the answer", parseJSON(t, []byte(final.text("output.0.content.0.text"))).text(""), "晴れ")
	})
	t.Run("a forced tool", func(t *testing.T) {
		final, _ := s.respond(t, object{
			"input": "RESULT", "reasoning": object{"effort": "none"}, "temperature": 0, "parallel_tool_calls": false,
			"tool_choice": object{"type": "function", "name": "now"},
			"tools": []object{responsesWeather, {"type": "namespace", "name": "clock", "tools": []object{
				{"name": "now", "parameters": object{"type": "object", "additionalProperties": false}},
			}}},
		})
		equal(t, "the call", final.text("output.0.namespace")+"."+final.text("output.0.name"), "clock.now")
	})
	t.Run("logprobs", func(t *testing.T) {
		final, _ := s.respond(t, object{"input": "RESULT", "top_logprobs": 1, "include": []string{"message.output_text.logprobs"}})
		equal(t, "a token's bytes", final.at("output.0.content.0.logprobs.1.bytes").String(), "[158,32,116,111,100,97,121]")
	})
}

func TestResponsesKeepAlive(t *testing.T) {
	s, release := startBusy(t)
	stream := s.stream(t, responsesRoute, object{"input": "RESULT", "stream": true})
	waiting := []sseEvent{stream.next(t), stream.next(t), stream.next(t), stream.next(t)}
	equal(t, "the events in the queue", outline(typedEvents(t, waiting)), "created in_progress")
	release()
	events := responseEvents(t, append(waiting, stream.rest(t)...))
	equal(t, "the answer", events[len(events)-1].text("response.output.0.content.0.text"), agentAnswer)
}

func TestResponsesFailInMidStream(t *testing.T) {
	events := responseEvents(t, interrupted(t, responsesRoute, object{"input": "ENDLESS"}, "response.output_text.delta"))
	last := events[len(events)-1]
	equal(t, "the last event", last.text("type"), "response.failed")
	equal(t, "the error", last.at("response.error").String(), `{"code":"server_error","message":"The server is shutting down"}`)
}

func TestResponsesRefusals(t *testing.T) {
	s := startScripted(t, agentScript())
	unenforceable := object{"type": "object", "properties": object{"a": object{"$ref": "#/nowhere"}}}
	for param, fields := range map[string]object{
		"previous_response_id": {"previous_response_id": "resp_1"},
		"conversation":         {"conversation": "conv_1"},
		"background":           {"background": true},
		"input":                {"input": []any{}},
		"input[0]":             inputOf(object{"type": "item_reference", "id": "msg_1"}),
		"input[0].type":        inputOf(object{"type": "compaction"}),
		"input[0].role":        inputOf(object{"role": "robot", "content": "x"}),
		"input[0].content[0]":  inputOf(object{"role": "user", "content": []object{{"type": "hologram"}}}),
		"max_output_tokens":    {"max_output_tokens": 0},
		"text.format.schema":   {"text": object{"format": object{"type": "json_schema"}}},
		"tool_choice":          {"tool_choice": object{"type": "function", "name": "absent"}},
		"tool_choice.type":     {"tool_choice": object{"type": "web_search"}},
		"tools[1]":             {"tools": []object{{"name": "a"}, {"type": "custom", "name": "a"}}},
		"tools[1].tools[0]": {"tools": []object{{"type": "web_search"}, {"type": "namespace", "name": "n", "tools": []object{
			{"name": "f", "strict": true, "parameters": unenforceable},
		}}}},
	} {
		refused := s.post(t, responsesRoute, merged(object{"input": "Hi", "stream": true}, fields))
		fault := refused.refusal(t, http.StatusBadRequest)
		if fault.text("param") != param || !strings.HasPrefix(fault.text("message"), param+": ") {
			t.Errorf("got %s, want an error about %s", fault, param)
		}
	}
	overflow := s.post(t, responsesRoute, object{"input": strings.Repeat("word ", 1000), "stream": true})
	conforms(t, "ErrorResponse", overflow.expect(t, http.StatusBadRequest))
	fault := overflow.refusal(t, http.StatusBadRequest)
	equal(t, "an overflow", fault.text("code")+" in "+fault.text("param"), "context_length_exceeded in input")
}
