package toolparsers_test

import (
	"slices"
	"strings"
	"testing"

	tp "verbatim/toolparsers"
)

func withParameters(parameters string) []tp.Tool {
	return []tp.Tool{tool(`{"type": "function", "function": {"name": "the_tool", "parameters": ` + parameters + `}}`)}
}

func round(arguments string) []tp.Message {
	return []tp.Message{
		question,
		{Role: "assistant", Calls: []tp.Call{{ID: "call_1", Name: "the_tool", Arguments: arguments}}},
		{Role: "tool", CallID: "call_1", Name: "the_tool", Content: "the-result"},
	}
}

// Only the order of a client's own messages may be refused, and only in the template's own words.
func TestOrdinaryRequestsRender(t *testing.T) {
	const empty = `{"type": "object", "properties": {}}`
	stop := tp.Message{Role: "user", Content: "stop-now"}
	requests := map[string]struct {
		tools     []tp.Tool
		messages  []tp.Message
		refusable bool
	}{
		"no parameters":        {tools: []tp.Tool{tool(`{"type": "function", "function": {"name": "the_tool"}}`)}},
		"empty parameters":     {tools: withParameters(`{}`)},
		"no properties":        {tools: withParameters(`{"type": "object"}`)},
		"closed and empty":     {tools: withParameters(`{"type": "object", "properties": {}, "required": [], "additionalProperties": false}`)},
		"no type":              {tools: withParameters(`{"properties": {"a": {"type": "string"}}}`)},
		"root reference":       {tools: withParameters(`{"$ref": "#/$defs/a", "$defs": {"a": {"type": "object"}}}`)},
		"null description":     {tools: []tp.Tool{tool(`{"type": "function", "function": {"name": "the_tool", "description": null, "strict": true, "parameters": ` + empty + `}}`)}},
		"nested and bare":      {tools: withParameters(`{"type": "object", "properties": {"a": {"type": "array", "items": {"type": "object"}}, "b": {"type": "object", "properties": {"c": true, "d": {"type": ["array", "null"]}}}}}`)},
		"history":              {messages: round("{}")},
		"empty arguments":      {messages: round("")},
		"broken arguments":     {messages: round(`{"zone": "U`)},
		"array as arguments":   {messages: round(`[1]`)},
		"empty result":         {messages: append(round("{}")[:2], tp.Message{Role: "tool", CallID: "call_1", Name: "the_tool"})},
		"user after a result":  {messages: append(round("{}"), stop)},
		"user after a call":    {messages: append(round("{}")[:2], stop)},
		"interrupted twice":    {messages: slices.Concat(round("{}"), []tp.Message{stop}, round("{}")[1:], []tp.Message{stop})},
		"empty content":        {messages: []tp.Message{{Role: "user"}}},
		"system message":       {messages: []tp.Message{system, question}, refusable: true},
		"late system message":  {messages: []tp.Message{question, system, question}, refusable: true},
		"two messages of user": {messages: []tp.Message{question, stop}, refusable: true},
	}
	forKnownTemplates(t, func(t *testing.T, m tp.Model, f tp.Format) {
		for name, r := range requests {
			if r.tools == nil {
				r.tools = withParameters(empty)
			}
			if r.messages == nil {
				r.messages = []tp.Message{question}
			}
			text, err := m.Render(f.Prepare(tp.Conversation{Messages: r.messages, Tools: r.tools}))
			if err != nil {
				if words := err.Error(); !r.refusable || !strings.Contains(m.Template, words[max(0, len(words)-20):]) {
					t.Errorf("%s: %v", name, err)
				}
			} else if last := r.messages[len(r.messages)-1]; !strings.Contains(text, "the_tool") || !strings.Contains(text, last.Content) {
				t.Errorf("%s: the tool or the last message is missing", name)
			}
		}
	})
}
