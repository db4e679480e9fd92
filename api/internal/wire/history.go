package wire

import (
	"strings"

	"verbatim/internal/chat"
)

// History gathers a conversation whose turns come in pieces, in the shape that the strictest templates want: at
// most one system message, which is first, and no two user or assistant messages in a row. Adding a piece changes
// only the last message, so an agent's next prompt begins with its last one.
type History struct {
	turns []*turn
	// waiting is system text that came between calls and their results, which nothing may part.
	waiting []string
}

// turn holds a message's texts in pieces, since joining them one by one would take quadratic time.
type turn struct {
	chat.Message
	content, reasoning []string
}

func (h *History) last() *turn {
	if len(h.turns) == 0 {
		return &turn{}
	}
	return h.turns[len(h.turns)-1]
}

// continued returns the last turn if it has this role, and otherwise a new one.
func (h *History) continued(role string) *turn {
	if h.last().Role != role {
		h.turns = append(h.turns, &turn{Message: chat.Message{Role: role}})
	}
	return h.last()
}

func (t *turn) add(texts ...string) {
	for _, text := range texts {
		if text != "" {
			t.content = append(t.content, text)
		}
	}
}

// System adds instructions. Once the conversation has begun, they join the user's or tool's turn beside them.
func (h *History) System(text string) {
	switch last := h.last(); {
	case text == "":
	case len(h.turns) == 0:
		h.continued("system").add(text)
	case last.Role != "assistant":
		last.add(text)
	case len(last.Calls) > 0:
		h.waiting = append(h.waiting, text)
	default:
		h.User(text)
	}
}

// User adds what the user said.
func (h *History) User(text string) {
	h.continued("user").add(append(h.waiting, text)...)
	h.waiting = nil
}

// Assistant adds a piece of a reply. The pieces join without a gap, as the model wrote them.
func (h *History) Assistant(piece chat.Message) {
	h.stopWaiting()
	t := h.continued("assistant")
	t.add(piece.Content)
	t.reasoning = append(t.reasoning, piece.Reasoning)
	t.Calls = append(t.Calls, piece.Calls...)
}

// Result adds a tool's answer.
func (h *History) Result(callID, text string) {
	h.turns = append(h.turns, &turn{Message: chat.Message{Role: "tool", CallID: callID}})
	h.last().add(append([]string{text}, h.waiting...)...)
	h.waiting = nil
}

// stopWaiting gives system text a turn of its own, since no result has come for it to join.
func (h *History) stopWaiting() {
	if len(h.waiting) > 0 {
		h.User("")
	}
}

// Messages returns the conversation.
func (h *History) Messages() []chat.Message {
	h.stopWaiting()
	messages := make([]chat.Message, len(h.turns))
	for i, t := range h.turns {
		gap := "\n\n"
		if t.Role == "assistant" {
			gap = ""
		}
		messages[i] = t.Message
		messages[i].Content, messages[i].Reasoning = strings.Join(t.content, gap), strings.Join(t.reasoning, "")
	}
	return messages
}
