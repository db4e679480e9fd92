package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"verbatim/internal/testmodel"
)

// This file holds the model and the checks that the tests of Responses and Messages share.

// agentTemplate is as strict as any real one: it refuses a late system message, and a role twice in a row.
const agentTemplate = `{% if tools %}<|im_start|>tools
{% for tool in tools %}{{ tool | tojson }}
{% endfor %}Call with <tool_call>{"name": NAME, "arguments": ARGUMENTS}</tool_call><|im_end|>
{% endif %}{% for m in messages %}
{%- if m.role == 'system' and not loop.first %}{{ raise_exception('a late system message') }}{% endif %}
{%- if not loop.first and m.role != 'tool' and m.role == messages[loop.index0 - 1].role %}{{ raise_exception('a role twice') }}{% endif -%}
<|im_start|>{{ m.role }}
{% if m.reasoning_content %}<think>{{ m.reasoning_content }}</think>{% endif %}{{ m.content }}
{%- for call in m.tool_calls or [] %}<tool_call>{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}</tool_call>{% endfor -%}
<|im_end|>
{% endfor %}<|im_start|>assistant
{% if enable_thinking is false %}<think></think>{% endif %}`

// What the agent's model says, in tokens that split every emoji.
const (
	agentThought   = "Hmm 🤔 ok"
	agentText      = "Let me look 👀."
	agentArguments = `{"city": "Zürich 🏔️", "days": 2}`
	agentResult    = "RESULT: 21°"
	agentAnswer    = "Sunny 🌞 today"
)

var agentPieces = []string{
	"<think>", "Hmm \xf0\x9f", "\xa4\x94 ok", "</think>", "Let me look \xf0", "\x9f\x91", "\x80.",
	"<tool_call>", `{"name": "weather", "arguments": `, "{\"city\": \"Z\xc3", "\xbcrich \xf0\x9f\x8f", "\x94\xef\xb8", "\x8f\", ", `"days": 2}}`, "</tool_call>",
}

var (
	agentSchema = object{"type": "object", "properties": object{"city": object{"type": "string"}, "days": object{"type": "integer"}}}
	agentOffer  = agentTurn("tools", `{"type": "function", "function": {"name": "weather", "description": "The forecast", "parameters": `+
		`{"properties": {"city": {"type": "string"}, "days": {"type": "integer"}}, "type": "object"}}}`+
		"\n"+`Call with <tool_call>{"name": NAME, "arguments": ARGUMENTS}</tool_call>`)
)

// agentScript calls the weather tool, and answers once it has the result. ENDLESS makes it go on for ever.
func agentScript(more ...testmodel.Reply) testmodel.Script {
	return testmodel.Script{Template: agentTemplate, Replies: append([]testmodel.Reply{
		{Pieces: agentPieces},
		{Trigger: "RESULT", Pieces: []string{"Sunny \xf0\x9f\x8c", "\x9e today"}},
		{Trigger: "ENDLESS", Pieces: []string{"on", " and on"}, Endless: true},
	}, more...)}
}

func agentTurn(role, text string) string { return "<|im_start|>" + role + "\n" + text + "<|im_end|>\n" }

// hasJustRead checks that a request of so many tokens was rendered to exactly these turns, by finding them in
// the cache. No earlier request may have begun with them.
func (s *server) hasJustRead(t testing.TB, tokens int, turns ...string) {
	t.Helper()
	s.hasJustReadText(t, tokens, strings.Join(turns, "")+"<|im_start|>assistant\n")
}

func (s *server) hasJustReadText(t testing.TB, tokens int, prompt string) {
	t.Helper()
	usage := s.post(t, "/v1/completions", object{"prompt": prompt, "max_tokens": 1}).ok(t).at("usage")
	// The last token is always evaluated again.
	if length, cached := usage.integer("prompt_tokens"), usage.integer("prompt_tokens_details.cached_tokens"); length != tokens || cached != tokens-1 {
		t.Errorf("the prompt had %d tokens; the expected one has %d, and differs after %d:\n%s", tokens, length, cached, prompt)
	}
}

// startBusy returns a server whose one slot is taken until release is called.
func startBusy(t testing.TB) (s *server, release func()) {
	t.Helper()
	s = startScripted(t, agentScript(), "--parallel", "1", "--ctx-size", "262144", "--sse-keep-alive", "20ms")
	holder := s.stream(t, chatRoute, asking("ENDLESS", object{"stream": true}))
	for holder.next(t).json(t).text("choices.0.delta.content") == "" {
		continue
	}
	go func() { _, _ = holder.readAll() }() // until it is closed
	return s, holder.close
}

// interrupted returns the events of a stream whose server shuts down after the first event with a name.
func interrupted(t testing.TB, route string, body object, name string) (events []sseEvent) {
	t.Helper()
	s := startScripted(t, agentScript(), "--ctx-size", "262144", "--drain-timeout", "0")
	stream := s.stream(t, route, merged(body, object{"stream": true}))
	for len(events) == 0 || events[len(events)-1].Name != name {
		events = append(events, stream.next(t))
	}
	s.signal(t, syscall.SIGTERM)
	return append(events, stream.rest(t)...)
}

// typedEvents returns the data of events whose names must be their types.
func typedEvents(t testing.TB, events []sseEvent) (data []document) {
	t.Helper()
	for _, event := range events {
		data = append(data, event.json(t))
		equal(t, "an event's name", event.Name, data[len(data)-1].text("type"))
	}
	return data
}

// outline lists the types of events, with each run of one type once.
func outline(events []document) string {
	var types []string
	for i, event := range events {
		if i == 0 || event.text("type") != events[i-1].text("type") {
			types = append(types, strings.TrimPrefix(event.text("type"), "response."))
		}
	}
	return strings.Join(types, " ")
}

// agentLoop is what an SDK made of the two turns of a tool loop.
type agentLoop struct {
	Thought, Text, Tool, City, Answer string
	FirstPrompt, SecondCached         int
}

func (l agentLoop) check(t testing.TB) {
	t.Helper()
	equal(t, "the loop", fmt.Sprintf("%q", []string{l.Thought, l.Text, l.Tool, l.City, l.Answer}),
		fmt.Sprintf("%q", []string{agentThought, agentText, "weather", "Zürich 🏔️", agentAnswer}))
	if l.FirstPrompt == 0 || l.SecondCached < l.FirstPrompt {
		t.Errorf("the second turn found %d tokens cached, of a first prompt of %d", l.SecondCached, l.FirstPrompt)
	}
}
