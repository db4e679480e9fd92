package prompt

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"verbatim/internal/conversation"
)

// shape is how a template wants each message, where that is not the usual way.
type shape struct {
	inParts map[string]bool // the roles whose content must be a list of parts
	// lacking is the field of reasoning that an assistant's message must have, by whether it has calls.
	lacking map[bool]field
}

type field struct{ name, value string }

// findShape changes the shape of one kind of message at a time, and keeps a change that makes its text appear.
func (t *Template) findShape() {
	t.shape = shape{inParts: map[string]bool{}, lacking: map[bool]field{}}
	if !t.shows(sample(userTurn)) {
		for _, role := range []string{"system", "user", "assistant", "tool"} {
			t.shape.inParts[role] = true
		}
		if !t.shows(sample(userTurn)) {
			clear(t.shape.inParts)
		}
	}
	for _, c := range []struct {
		role  string
		turns []kind
	}{
		{"system", []kind{systemTurn, userTurn}},
		{"assistant", []kind{userTurn, answerTurn, userTurn}},
		{"tool", []kind{userTurn, callTurn, resultTurn}},
	} {
		messages := sample(c.turns...)
		if t.shows(messages) || t.mendsByReasoning(messages, c.role == "tool") {
			continue
		}
		t.shape.inParts[c.role] = !t.shape.inParts[c.role]
		if !t.shows(messages) {
			t.shape.inParts[c.role] = !t.shape.inParts[c.role]
		}
	}
}

func (t *Template) mendsByReasoning(messages []conversation.Message, withCalls bool) bool {
	for _, name := range []string{"reasoning_content", "reasoning", "thinking"} {
		for _, value := range []string{`""`, `" "`} {
			t.shape.lacking[withCalls] = field{name, value}
			if strings.Contains(t.source, name) && t.shows(messages) {
				return true
			}
		}
	}
	delete(t.shape.lacking, withCalls)
	return false
}

// shows tells whether a rendering has the text of every message, as text and not as a printed list.
func (t *Template) shows(messages []conversation.Message) bool {
	text, _ := t.Render(conversation.Conversation{Messages: messages}, Options{})
	return !slices.ContainsFunc(messages, func(m conversation.Message) bool {
		return !strings.Contains(text, m.Content) || t.shape.inParts[m.Role] && strings.Contains(text, m.Content+"'}")
	})
}

// apply returns a message in the shape. Fields that a format has set stay.
func (s shape) apply(m conversation.Message) conversation.Message {
	fields := Variables{}
	if s.inParts[m.Role] {
		text, _ := json.Marshal(m.Content)
		fields["content"] = json.RawMessage(`[{"type": "text", "text": ` + string(text) + `}]`)
	}
	if f, needed := s.lacking[len(m.Calls) > 0]; needed && m.Role == "assistant" {
		fields[f.name] = json.RawMessage(f.value)
		if m.Reasoning != "" {
			fields[f.name], _ = json.Marshal(m.Reasoning)
		}
	}
	if len(fields) > 0 {
		maps.Copy(fields, m.Fields)
		m.Fields = fields
	}
	return m
}
