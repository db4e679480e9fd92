package e2e

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"verbatim/internal/testmodel"
)

const messagesRoute = "/v1/messages?beta=true"

var messagesWeather = object{"name": "weather", "description": "The forecast", "input_schema": agentSchema, "cache_control": object{"type": "ephemeral"}}

// collectMessage builds a message from its events, as the SDKs do.
func collectMessage(t testing.TB, events []document) document {
	t.Helper()
	message, _ := events[0].at("message").value.(object)
	var blocks []any
	var block object
	var input string
	for _, event := range events {
		if event.has("index") {
			equal(t, "a block's index", event.integer("index"), len(blocks))
		}
		switch event.text("type") {
		case "content_block_start":
			block, input = event.at("content_block").value.(object), ""
		case "content_block_delta":
			input += event.text("delta.partial_json")
			if field := strings.TrimSuffix(event.text("delta.type"), "_delta"); field != "input_json" {
				block[field] = block[field].(string) + event.text("delta."+field)
			}
		case "content_block_stop":
			if json.Valid([]byte(input)) {
				block["input"] = parseJSON(t, []byte(input)).value
			}
			blocks = append(blocks, block)
		case "message_delta":
			message = merged(message, event.at("delta").value.(object), object{"usage": event.at("usage").value, "content": blocks})
		}
	}
	return document{message}
}

func promptTokens(message document) int {
	return message.integer("usage.input_tokens") + message.integer("usage.cache_read_input_tokens")
}

// message asks for a stream and then for a whole message, which must say the same.
func (s *server) message(t testing.TB, body object) (streamed document, events []document) {
	t.Helper()
	events = typedEvents(t, s.stream(t, messagesRoute, merged(body, object{"stream": true})).rest(t))
	announced := promptTokens(events[0].at("message"))
	streamed, whole := collectMessage(t, events), s.post(t, messagesRoute, body).ok(t)
	for _, path := range []string{"content", "stop_reason", "stop_sequence", "role", "type", "model", "usage.output_tokens"} {
		equal(t, path, differsPerRun.ReplaceAllString(whole.at(path).String(), ""), differsPerRun.ReplaceAllString(streamed.at(path).String(), ""))
	}
	counted := s.post(t, "/v1/messages/count_tokens", body).ok(t).integer("input_tokens")
	equal(t, "the prompt's length", [3]int{announced, promptTokens(streamed), promptTokens(whole)}, [3]int{counted, counted, counted})
	return streamed, events
}

func turnsOf(pairs ...any) object {
	var messages []object
	for i := 0; i < len(pairs); i += 2 {
		messages = append(messages, object{"role": pairs[i], "content": pairs[i+1]})
	}
	return object{"model": "claude-any", "max_tokens": 64000, "messages": messages}
}

func textBlock(text string) object { return object{"type": "text", "text": text} }

func TestMessagesToolLoop(t *testing.T) {
	s := startScripted(t, agentScript())
	settings := func(nonce string) object { // as Claude Code sends them
		return object{
			"system":   []object{textBlock("x-anthropic-billing-header: cc_version=2.1; cch=" + nonce), textBlock("Be brief."), textBlock("No network.")},
			"tools":    []object{{"type": "web_search_20250305", "name": "web_search"}, messagesWeather},
			"thinking": object{"type": "adaptive"}, "output_config": object{"effort": "high"}, "metadata": object{"user_id": "u"},
			"context_management": object{"edits": []object{{"type": "clear_thinking_20251015"}}},
		}
	}
	history := []any{"user", []object{textBlock("Context."), textBlock("Weather?")}, "system", "Plan first."}
	first, events := s.message(t, merged(settings("1"), turnsOf(history...)))
	equal(t, "the events", outline(events),
		"message_start "+strings.Repeat("content_block_start content_block_delta content_block_stop ", 3)+"message_delta message_stop")
	equal(t, "stop_reason", first.text("stop_reason"), "tool_use")
	opening := agentOffer + agentTurn("system", "Be brief.\nNo network.") + agentTurn("user", "Context.\nWeather?\n\nPlan first.")
	s.hasJustRead(t, promptTokens(first), opening)

	const reminder = "<system-reminder>Go on.</system-reminder>"
	result := object{"type": "tool_result", "tool_use_id": first.text("content.2.id"), "content": []object{textBlock(agentResult)}, "is_error": true}
	history = append(history, "assistant", first.at("content"), "user", []object{result, textBlock(reminder)}, "system", "Answer now.")
	second, _ := s.message(t, merged(settings("2"), turnsOf(history...)))
	equal(t, "the answer", second.text("content.0.text"), agentAnswer)
	if cached := second.integer("usage.cache_read_input_tokens"); cached < promptTokens(first) {
		t.Errorf("only %d tokens of the first turn's %d were cached", cached, promptTokens(first))
	}
	s.hasJustRead(t, promptTokens(second), opening, agentTurn("assistant", strings.Join(agentPieces, "")),
		agentTurn("tool", "Error: "+agentResult+"\n\n"+reminder+"\n\nAnswer now."))
}

func TestMessagesOptions(t *testing.T) {
	s := startScripted(t, agentScript(testmodel.Reply{Trigger: "Roses", Pieces: []string{" are red"}}))
	t.Run("prefill", func(t *testing.T) {
		reply, _ := s.message(t, turnsOf("user", "A poem", "assistant", "Roses"))
		equal(t, "the content", reply.at("content").String(), `[{"text":" are red","type":"text"}]`)
		s.hasJustReadText(t, promptTokens(reply), agentTurn("user", "A poem")+"<|im_start|>assistant\nRoses")
		next, _ := s.message(t, turnsOf("user", "A poem", "assistant", "Roses", "assistant", reply.at("content"), "user", "More"))
		s.hasJustRead(t, promptTokens(next), agentTurn("user", "A poem"), agentTurn("assistant", "Roses are red"), agentTurn("user", "More"))
	})
	t.Run("stop_sequences", func(t *testing.T) {
		reply, _ := s.message(t, merged(turnsOf("user", "RESULT"), object{"stop_sequences": []string{"never", "🌞 to"}}))
		equal(t, "the reply", [3]string{reply.text("content.0.text"), reply.text("stop_reason"), reply.text("stop_sequence")}, [3]string{"Sunny ", "stop_sequence", "🌞 to"})
	})
	t.Run("a cut-off call", func(t *testing.T) {
		reply, _ := s.message(t, merged(turnsOf("user", "Weather?"), object{"tools": []object{messagesWeather}, "max_tokens": 11}))
		equal(t, "the end", reply.text("stop_reason")+" "+reply.at("content.2.input").String(), "max_tokens {}")
	})
	plain := object{"thinking": object{"type": "disabled"}, "temperature": 0}
	t.Run("thinking disabled", func(t *testing.T) {
		reply, _ := s.message(t, merged(turnsOf("user", "Quick: RESULT"), plain))
		s.hasJustReadText(t, promptTokens(reply), agentTurn("user", "Quick: RESULT")+"<|im_start|>assistant\n<think></think>")
	})
	t.Run("a format", func(t *testing.T) {
		format := object{"type": "json_schema", "schema": object{"enum": []string{"晴れ"}}}
		reply, _ := s.message(t, merged(turnsOf("user", "RESULT"), plain, object{"output_config": object{"format": format}}))
		equal(t, "the answer", parseJSON(t, []byte(reply.text("content.0.text"))).text(""), "晴れ")
	})
	t.Run("a forced tool", func(t *testing.T) {
		reply, _ := s.message(t, merged(turnsOf("user", "RESULT"), plain, object{
			"tools":       []object{messagesWeather, {"name": "now", "input_schema": object{"type": "object", "additionalProperties": false}}},
			"tool_choice": object{"type": "tool", "name": "now", "disable_parallel_tool_use": true},
		}))
		equal(t, "the call", reply.text("content.0.name")+" "+reply.text("stop_reason"), "now tool_use")
	})
}

func TestMessagesKeepAlive(t *testing.T) {
	s, release := startBusy(t)
	stream := s.stream(t, messagesRoute, merged(turnsOf("user", "RESULT"), object{"stream": true}))
	waiting := []sseEvent{stream.next(t), stream.next(t), stream.next(t)}
	equal(t, "the events in the queue", outline(typedEvents(t, waiting)), "message_start ping")
	release()
	equal(t, "the answer", collectMessage(t, typedEvents(t, append(waiting, stream.rest(t)...))).text("content.0.text"), agentAnswer)
}

func TestMessagesFailInMidStream(t *testing.T) {
	events := typedEvents(t, interrupted(t, messagesRoute, turnsOf("user", "ENDLESS"), "content_block_delta"))
	equal(t, "the events", outline(events), "message_start content_block_start content_block_delta error")
	equal(t, "the error", events[len(events)-1].at("error").String(), `{"message":"The server is shutting down","type":"overloaded_error"}`)
}

func TestMessagesRefusals(t *testing.T) {
	s := startScripted(t, agentScript())
	unenforceable := object{"type": "object", "properties": object{"a": object{"$ref": "#/nowhere"}}}
	tooLong := turnsOf("user", strings.Repeat("word ", 1000))
	for words, fields := range map[string]object{
		"messages: ":                    {"messages": []any{}, "system": "Be brief."},
		"messages[0].role: ":            turnsOf("tool", "x"),
		"messages[0].content: ":         turnsOf("user", nil),
		"messages[0].content[1]: ":      turnsOf("user", []object{textBlock("See"), {"type": "hologram"}}),
		"max_tokens: ":                  {"max_tokens": "many"},
		"stop_sequences: ":              {"stop_sequences": []string{strings.Repeat("x", 1<<17)}},
		"thinking.type: ":               {"thinking": object{"type": "hard"}},
		"tool_choice.name: ":            {"tool_choice": object{"type": "tool"}},
		"tools[0].input_schema: ":       {"tools": []object{{"type": "function", "function": object{"name": "f"}}}},
		"tools[1]: ":                    {"tools": []object{{"type": "web_search_20250305"}, {"name": "f", "strict": true, "input_schema": unenforceable}}},
		"output_config.format.schema: ": {"output_config": object{"format": object{"type": "json_schema", "schema": unenforceable}}},
		"prompt is too long: ":          tooLong,
	} {
		body := s.post(t, messagesRoute, merged(turnsOf("user", "Hi"), object{"stream": true}, fields)).expect(t, http.StatusBadRequest)
		equal(t, "the envelope", body.text("type")+" "+body.text("error.type"), "error invalid_request_error")
		mentions(t, body.text("error.message"), words)
	}
	// Claude Code counts in order to decide when to compact.
	if count := s.post(t, "/v1/messages/count_tokens", tooLong).ok(t).integer("input_tokens"); count < 5000 {
		t.Errorf("counted %d tokens in 5,000 bytes", count)
	}
}
