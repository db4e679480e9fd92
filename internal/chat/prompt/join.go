package prompt

import (
	"slices"
	"strings"

	"verbatim/internal/conversation"
)

// joinPieces turns a conversation whose turns come in pieces into the shape that the strictest templates want: at
// most one system message, which is first, and no two user or assistant messages in a row. One more piece changes
// only the last message, so an agent's next prompt begins with its last one.
func joinPieces(pieces []conversation.Message) []conversation.Message {
	var h history // the pieces of a reply join without a gap, as the model wrote them
	for _, piece := range pieces {
		switch piece.Role {
		case "system":
			h.addSystem(piece.Content)
		case "user":
			h.addUser(piece.Content)
		case "assistant":
			h.addAssistant(piece)
		default:
			h.addResult(piece)
		}
	}
	return h.messages()
}

// history holds the pieces that have been joined so far.
type history struct {
	turns []*turn
	// waiting is system text that came between calls and their results, which nothing may part.
	waiting []string
	// answerGap stands between the pieces of an assistant's turn.
	answerGap string
	begun     bool // there is a turn that is not the system's
}

// turn holds a message's texts in pieces, since joining them one by one would take quadratic time.
type turn struct {
	conversation.Message
	content, reasoning []string
}

func (h *history) last() *turn {
	if len(h.turns) == 0 {
		return &turn{}
	}
	return h.turns[len(h.turns)-1]
}

// continued returns the last turn if it has this role, and otherwise a new one.
func (h *history) continued(role string) *turn {
	if h.last().Role != role {
		h.keep(conversation.Message{Role: role})
	}
	return h.last()
}

// keep adds a message as a turn of its own.
func (h *history) keep(m conversation.Message) {
	t := &turn{Message: m}
	t.Calls = slices.Clip(m.Calls)
	t.add(m.Content)
	t.reason(m.Reasoning)
	h.turns = append(h.turns, t)
	h.begun = h.begun || m.Role != "system"
}

func (t *turn) reason(text string) {
	if text != "" {
		t.reasoning = append(t.reasoning, text)
	}
}

func (t *turn) add(texts ...string) {
	for _, text := range texts {
		if text != "" {
			t.content = append(t.content, text)
		}
	}
}

// addSystem adds instructions. Once the conversation has begun, they join the user's or tool's turn beside them.
func (h *history) addSystem(text string) {
	switch last := h.last(); {
	case text == "":
	case len(h.turns) == 0:
		h.continued("system").add(text)
	case last.Role != "assistant":
		last.add(text)
	case len(last.Calls) > 0:
		h.waiting = append(h.waiting, text)
	default:
		h.addUser(text)
	}
}

// addUser adds what the user said.
func (h *history) addUser(text string) {
	h.continued("user").add(append(h.waiting, text)...)
	h.waiting = nil
}

// addAssistant adds a piece of a reply.
func (h *history) addAssistant(piece conversation.Message) {
	h.stopWaiting()
	t := h.continued("assistant")
	t.add(piece.Content)
	t.reason(piece.Reasoning)
	t.Calls = append(t.Calls, piece.Calls...)
}

// addResult adds a tool's answer.
func (h *history) addResult(piece conversation.Message) {
	h.keep(conversation.Message{Role: "tool", CallID: piece.CallID, Name: piece.Name})
	h.last().add(append([]string{piece.Content}, h.waiting...)...)
	h.waiting = nil
}

// stopWaiting gives system text a turn of its own, since no result has come for it to join.
func (h *history) stopWaiting() {
	if len(h.waiting) > 0 {
		h.addUser("")
	}
}

// messages returns the conversation.
func (h *history) messages() []conversation.Message {
	h.stopWaiting()
	messages := make([]conversation.Message, len(h.turns))
	for i, t := range h.turns {
		gap := "\n\n"
		if t.Role == "assistant" {
			gap = h.answerGap
		}
		messages[i] = t.Message
		messages[i].Content = strings.Join(t.content, gap)
		messages[i].Reasoning = strings.Join(t.reasoning, gap)
	}
	return messages
}
