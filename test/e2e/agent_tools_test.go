package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"verbatim/internal/testmodel"
)

// callingScript makes one call, and answers once it has a result.
func callingScript(name, arguments string) testmodel.Script {
	return testmodel.Script{Template: agentTemplate, Replies: []testmodel.Reply{
		{Pieces: []string{"<tool_call>", `{"name": "` + name + `", "arguments": `, arguments + "}", "</tool_call>"}},
		{Trigger: "RESULT", Pieces: []string{"All", " done"}},
	}}
}

func TestResponsesOffersTheToolsThatAClientRuns(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		tool                   object
		arguments, field, want string
		output                 object
	}{
		{
			object{"type": "apply_patch"}, `{"type": "create_file", "path": "a", "diff": "+b"}`,
			"operation", `{"diff":"+b","path":"a","type":"create_file"}`, object{"status": "completed", "output": "RESULT"},
		},
		{
			object{"type": "shell"}, `{"commands": ["ls"]}`, "action", `{"commands":["ls"],"max_output_length":null,"timeout_ms":null}`,
			object{"output": []object{{"stdout": "", "stderr": "RESULT", "outcome": object{"type": "exit", "exit_code": 2}}}},
		},
		{object{"type": "local_shell"}, `{"command": ["ls"]}`, "action", `{"command":["ls"],"env":{},"type":"exec"}`, object{"output": "RESULT"}},
		{
			object{"type": "tool_search", "execution": "client"}, `{"query": "books"}`, "arguments", `{"query":"books"}`,
			object{"type": "tool_search_output", "tools": []object{{"type": "function", "name": "f", "description": "RESULT", "defer_loading": true}}},
		},
	} {
		name := c.tool["type"].(string)
		s := startScripted(t, callingScript(name, c.arguments))
		body := object{"input": []any{object{"role": "user", "content": "Go"}}, "tools": []object{c.tool, {"type": "web_search"}}}
		first, _ := s.respond(t, body)
		call := first.at("output.0")
		equal(t, "the call", call.text("type")+" "+call.text("status")+" "+call.at(c.field).String(), name+"_call completed "+c.want)
		body["input"] = append(body["input"].([]any), call, merged(object{"type": name + "_call_output", "call_id": call.text("call_id")}, c.output))
		second := s.post(t, responsesRoute, body).ok(t)
		equal(t, "the answer", second.text("output.0.content.0.text"), "All done")
		equal(t, name+": that the first prompt was cached", second.integer("usage.input_tokens_details.cached_tokens") >= first.integer("usage.input_tokens"), true)
		counted := s.post(t, responsesRoute+"/input_tokens", body).ok(t)
		equal(t, "the count", counted.integer("input_tokens"), second.integer("usage.input_tokens"))
		conforms(t, "TokenCountsResource", counted)
	}
}

func TestMessagesOffersTheToolsThatAClientRuns(t *testing.T) {
	t.Parallel()
	s := startScripted(t, callingScript("bash", `{"command": "ls"}`))
	tools := []object{{"type": "bash_20250124", "name": "bash"}, {"type": "text_editor_20250728", "name": "edit"}, {"type": "memory_20250818", "name": "memory"}}
	reply, _ := s.message(t, merged(turnsOf("user", "Go"), object{"tools": tools}))
	equal(t, "the call", reply.text("content.0.name")+reply.at("content.0.input").String(), `bash{"command":"ls"}`)
	equal(t, "the model", reply.text("model"), "claude-any")
}

func TestOnlyHostedToolsAreRefused(t *testing.T) {
	t.Parallel()
	s := startScripted(t, agentScript())
	for route, body := range map[string]object{
		responsesRoute: {"input": "Go", "tools": []object{{"type": "web_search"}, {"type": "tool_search"}}},
		messagesRoute:  asking("Go", object{"tools": []object{{"type": "web_search_20250305", "name": "web_search"}}}),
	} {
		mentions(t, s.post(t, route, body).expect(t, http.StatusBadRequest).text("error.message"), "tools: ", "runs none")
	}
}

func TestAToolLoadedInMidConversationLeavesThePrefixUnchanged(t *testing.T) {
	t.Parallel()
	search := object{"name": "search", "input_schema": object{"type": "object"}}
	found := object{"name": "weather", "description": "RESULT", "input_schema": agentSchema, "defer_loading": true}
	reference := object{"type": "tool_reference", "tool_name": "weather"}
	for name, loading := range map[string][]any{
		"a reference": {"user", []object{{"type": "tool_result", "tool_use_id": "a", "content": []object{reference}}}},
		"an addition": {"user", []object{{"type": "tool_result", "tool_use_id": "a"}},
			"system", []object{{"type": "tool_addition", "tool": object{"type": "tool_reference", "name": "weather"}}}},
	} {
		s := startScripted(t, callingScript("search", `{"for": 1}`))
		first := s.post(t, messagesRoute, merged(turnsOf("user", "Go"), object{"tools": []object{search, found}})).ok(t)
		equal(t, "the reply before the tool is loaded", first.text("stop_reason"), "tool_use")
		history := append([]any{"user", "Go", "assistant", first.at("content")}, loading...)
		second := s.post(t, messagesRoute, merged(turnsOf(history...), object{"tools": []object{found, search}})).ok(t)
		equal(t, "the answer after "+name, second.text("content.0.text"), "All done")
		equal(t, "that the first prompt was cached", second.integer("usage.cache_read_input_tokens") >= promptTokens(first), true)
	}
}

func TestAPictureBecomesANoteUnlessItIsInAChatsLastMessage(t *testing.T) {
	t.Parallel()
	s := startScripted(t, saying(t, testmodel.Script{}, "", "Fine.", "left out", "I see none."))
	picture := []object{{"type": "image_url", "image_url": object{"url": "data:,"}}}
	older := turnsOf("user", picture, "assistant", "Hm", "user", "Well?")
	equal(t, "a chat's reply", s.chat(t, older).content(), "I see none.")
	mentions(t, s.post(t, chatRoute, turnsOf("user", picture)).refusal(t, http.StatusBadRequest).text("message"), "image")
	for route, body := range map[string]object{
		messagesRoute:  turnsOf("user", []object{{"type": "image", "source": object{}}}),
		responsesRoute: inputOf(object{"role": "user", "content": []object{{"type": "input_image"}}}),
		"/api/chat":    {"stream": false, "messages": []object{{"role": "user", "images": []string{"AAAA"}}, {"role": "assistant", "content": "Hm"}, {"role": "user", "content": "Well?"}}},
	} {
		mentions(t, s.post(t, route, body).ok(t).String(), "I see none.")
	}
}

func TestAPrefillKeepsItsReasoningAndCalls(t *testing.T) {
	t.Parallel()
	s := startScripted(t, agentScript())
	call := []object{{"function": object{"name": "f", "arguments": "{}"}}}
	for want, last := range map[string]object{
		"<think>\nHm":           {"reasoning_content": "Hm"},
		"<think>\nHm</think>So": {"reasoning_content": "Hm", "content": "So"},
		`So<tool_call>{"name": "f", "arguments": {}}</tool_call>`: {"content": "So", "tool_calls": call},
	} {
		messages := []object{{"role": "user", "content": "Go"}, merged(last, object{"role": "assistant"})}
		prompt := s.renderedPrompt(t, object{"messages": messages, "continue_final_message": true})
		equal(t, fmt.Sprint(last), prompt, agentTurn("user", "Go")+"<|im_start|>assistant\n"+strings.Replace(want, "\n", "", 1))
	}
}
