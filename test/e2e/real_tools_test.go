package e2e

import "testing"

// runToolLoops has a real model choose a tool, unforced, and answer from its result.
func runToolLoops(t *testing.T, s *server) {
	const question, result = "What's the weather in Oslo?", `{"celsius": 17}`
	declare := func(name, description, key string) object {
		schema := object{"type": "object", "properties": object{key: object{"type": "string"}}, "required": []string{key}}
		return object{"name": name, "description": description, "parameters": schema}
	}
	var nested, flat, anthropic []object
	for _, f := range []object{
		declare("get_stock_price", "Get a stock price by its ticker", "ticker"),
		declare("get_weather", "Get the current weather in a city", "city"),
	} {
		nested = append(nested, object{"type": "function", "function": f})
		flat = append(flat, merged(f, object{"type": "function"}))
		anthropic = append(anthropic, object{"name": f["name"], "description": f["description"], "input_schema": f["parameters"]})
	}
	for _, dialect := range []struct {
		route, history  string // and the field that holds it
		fields          object
		call, id        string // paths in the first reply, and in its call
		turns           func(reply document, id string) []any
		answer, cached  string // paths in the second reply
		name, arguments string // paths in the call
	}{
		{
			route: chatRoute, history: "messages", fields: object{"tools": nested, "temperature": 0, "max_tokens": 60},
			call: "choices.0.message.tool_calls.0", id: "id", name: "function.name", arguments: "function.arguments",
			turns: func(reply document, id string) []any {
				return []any{reply.at("choices.0.message"), object{"role": "tool", "tool_call_id": id, "content": result}}
			},
			answer: "choices.0.message.content", cached: "usage.prompt_tokens_details.cached_tokens",
		},
		{
			route: responsesRoute, history: "input", fields: object{"tools": flat, "temperature": 0, "max_output_tokens": 60},
			call: "output.0", id: "call_id", name: "name", arguments: "arguments",
			turns: func(reply document, id string) []any {
				return []any{reply.at("output.0"), object{"type": "function_call_output", "call_id": id, "output": result}}
			},
			answer: "output.0.content.0.text", cached: "usage.input_tokens_details.cached_tokens",
		},
		{
			route: messagesRoute, history: "messages", fields: object{"tools": anthropic, "temperature": 0, "max_tokens": 60},
			call: "content.0", id: "id", name: "name", arguments: "input",
			turns: func(reply document, id string) []any {
				return []any{
					object{"role": "assistant", "content": reply.at("content")},
					object{"role": "user", "content": []object{{"type": "tool_result", "tool_use_id": id, "content": result}}},
				}
			},
			answer: "content.0.text", cached: "usage.cache_read_input_tokens",
		},
		{
			route: "/api/chat", history: "messages",
			fields: object{"model": "any", "tools": nested, "stream": false, "options": object{"temperature": 0, "num_predict": 60}},
			call:   "message.tool_calls.0", id: "id", name: "function.name", arguments: "function.arguments",
			turns: func(reply document, _ string) []any {
				return []any{reply.at("message"), object{"role": "tool", "content": result}}
			},
			answer: "message.content",
		},
	} {
		history := []any{object{"role": "user", "content": question}}
		first := s.post(t, dialect.route, merged(dialect.fields, object{dialect.history: history})).ok(t)
		call := first.at(dialect.call)
		equal(t, dialect.route+": the tool", call.text(dialect.name), "get_weather")
		mentions(t, call.at(dialect.arguments).String(), "city", "Oslo")
		history = append(history, dialect.turns(first, call.text(dialect.id))...)
		second := s.post(t, dialect.route, merged(dialect.fields, object{dialect.history: history})).ok(t)
		mentions(t, second.text(dialect.answer), "17")
		if dialect.cached != "" {
			equal(t, dialect.route+": that the tools were cached", second.integer(dialect.cached) > 200, true)
		}
	}
}
