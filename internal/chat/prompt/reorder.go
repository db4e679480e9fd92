package prompt

import (
	"slices"
	"strings"

	"verbatim/internal/conversation"
)

// reorderer fits a conversation to the order that a template demands. Each message is placed by what precedes it,
// so a longer conversation begins with the same messages.
type reorderer struct {
	history
	takes         func(step) bool
	tools, system bool
	absorbs       bool // the last turn is text that had no place of its own, and the user's next joins it
}

// reorder returns a conversation in which every step is one that is taken. Steps that are stay as they were.
func reorder(c conversation.Conversation, takes func(step) bool) conversation.Conversation {
	r := &reorderer{history: history{answerGap: "\n\n"}, takes: takes, tools: len(c.Tools) > 0}
	for _, m := range c.Messages {
		switch m.Role {
		case "system":
			r.placeSystem(m)
		case "user":
			r.placeUser(m)
		case "assistant":
			r.placeAssistant(m)
		default:
			r.placeResult(m)
		}
	}
	r.end()
	c.Messages = r.messages()
	return c
}

func (r *reorderer) lastKind() kind {
	switch last := r.last(); last.Role {
	case "":
		return noTurn
	case "system":
		if r.begun {
			return lateSystemTurn
		}
		return systemTurn
	case "user":
		return userTurn
	case "assistant":
		if len(last.Calls) > 0 {
			return callTurn
		}
		return answerTurn
	}
	return resultTurn
}

func (r *reorderer) allows(to kind) bool {
	return r.takes(step{from: r.lastKind(), to: to, tools: r.tools, system: r.system})
}

func (r *reorderer) placeSystem(m conversation.Message) {
	from := r.lastKind()
	switch {
	case len(r.waiting) == 0 && !r.absorbs && r.allows(systemTurn):
		r.keep(m)
		r.system = true
	case from == noTurn, from == answerTurn:
		r.addUser(m.Content)
		r.absorbs = true
	default:
		r.addSystem(m.Content)
	}
}

func (r *reorderer) placeUser(m conversation.Message) {
	if r.lastKind() == callTurn && !r.allows(userTurn) {
		r.answerCalls()
	}
	switch {
	case r.absorbs || len(r.waiting) > 0 || r.lastKind() == userTurn && !r.allows(userTurn):
		r.addUser(m.Content)
	case r.lastKind() == resultTurn && !r.allows(userTurn):
		r.last().add(m.Content)
	default:
		r.keep(m)
	}
	r.absorbs = false
}

func (r *reorderer) placeAssistant(m conversation.Message) {
	to := answerTurn
	if len(m.Calls) > 0 {
		to = callTurn
	}
	if r.lastKind() == callTurn && (len(r.waiting) > 0 || !r.allows(to)) {
		r.answerCalls()
	}
	r.absorbs = false
	switch from := r.lastKind(); {
	case from == userTurn || from == resultTurn || r.allows(to):
		r.keep(m)
	case from == answerTurn:
		r.addAssistant(m)
	default:
		r.addUser("")
		r.keep(m)
	}
}

func (r *reorderer) placeResult(m conversation.Message) {
	to := resultTurn
	if m.Name == "" {
		to = orphanTurn
	}
	if !r.absorbs && r.allows(to) {
		r.keep(m)
		r.last().add(r.waiting...)
		r.waiting = nil
		return
	}
	r.placeUser(conversation.Message{Role: "user", Content: strings.TrimSpace("Result of the tool "+m.Name) + ":\n" + m.Content})
	r.absorbs = r.lastKind() == userTurn
}

// answerCalls gives an empty result to calls that the client has left without one.
func (r *reorderer) answerCalls() {
	if !r.allows(resultTurn) {
		r.addUser("")
		return
	}
	for _, call := range r.last().Calls {
		r.addResult(conversation.Message{CallID: call.ID, Name: call.Name})
	}
}

func (r *reorderer) end() {
	if r.lastKind() == callTurn && (len(r.waiting) > 0 || !r.allows(noTurn)) {
		r.answerCalls()
	}
	switch from := r.lastKind(); {
	case r.allows(noTurn):
	case from != userTurn && from != resultTurn:
		r.addUser("")
	case r.system && r.takes(step{from: from, tools: r.tools}):
		r.moveSystemToLastQuestion()
	}
}

// moveSystemToLastQuestion does what a template does that shows the system message only before a last message of the
// user's, and so would lose it in a tool loop.
func (r *reorderer) moveSystemToLastQuestion() {
	for _, t := range slices.Backward(r.turns) {
		if first := r.turns[0]; t.Role == "user" && first.Role == "system" {
			t.content = slices.Concat(first.content, t.content)
			r.turns = r.turns[1:]
			return
		}
	}
}
