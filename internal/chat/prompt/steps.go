package prompt

import (
	"encoding/json"
	"regexp"
	"slices"
	"strconv"

	"verbatim/internal/conversation"
)

// kind is what matters of a message to the order of a conversation.
type kind int

const (
	noTurn kind = iota // before the first message, or after the last
	systemTurn
	lateSystemTurn
	userTurn
	answerTurn
	callTurn
	resultTurn
	orphanTurn // a result that answers no call
)

// step is one message after another, in a conversation that may have tools and may have had a system message.
type step struct {
	from, to      kind
	tools, system bool
}

// leadUpTo are the shortest ordinary conversations that end with each kind, after any system message.
var leadUpTo = map[kind][]kind{
	lateSystemTurn: {userTurn, answerTurn, systemTurn},
	userTurn:       {userTurn},
	answerTurn:     {userTurn, answerTurn},
	callTurn:       {userTurn, callTurn},
	resultTurn:     {userTurn, callTurn, resultTurn},
}

// turns returns a conversation in which only the step may be unusual.
func (s step) turns() []kind {
	var before, after []kind
	if s.system {
		before = []kind{systemTurn}
	}
	switch {
	case s.to == noTurn:
		return slices.Concat(before, leadUpTo[s.from])
	case s.to == systemTurn && s.from == callTurn:
		after = []kind{resultTurn, answerTurn, userTurn}
	case s.to == systemTurn && (s.from == userTurn || s.from == resultTurn), s.to == resultTurn, s.to == orphanTurn, s.to == userTurn:
		after = []kind{answerTurn, userTurn}
	case s.to == callTurn:
		after = []kind{resultTurn, answerTurn, userTurn}
	default:
		after = []kind{userTurn}
	}
	return slices.Concat(before, leadUpTo[s.from], []kind{s.to}, after)
}

const sampleTool = `{"type": "function", "function": {"name": "probe_tool", "description": "A tool.", "parameters": ` + sampleParameters + `}}`

const sampleParameters = `{"type": "object", "properties": {"key": {"type": "string", "description": "A key."}}, "required": ["key"]}`

var sampleTools = []conversation.Tool{{
	Name: "probe_tool", Description: "A tool.", Parameters: json.RawMessage(sampleParameters), Definition: json.RawMessage(sampleTool),
}}

// sample returns messages of some kinds, each with a text of its own.
func sample(turns ...kind) (messages []conversation.Message) {
	var call conversation.Call
	for i, turn := range turns {
		m := conversation.Message{Content: sampleText(i)}
		switch turn {
		case systemTurn:
			m.Role = "system"
		case userTurn:
			m.Role = "user"
		case answerTurn:
			m.Role = "assistant"
		case callTurn:
			call = conversation.Call{ID: "probeid0" + strconv.Itoa(i), Name: "probe_tool", Arguments: `{"key": "value"}`}
			m = conversation.Message{Role: "assistant", Calls: []conversation.Call{call}}
		case orphanTurn:
			m.Role = "tool"
		default:
			m.Role, m.CallID, m.Name = "tool", call.ID, call.Name
		}
		if turn != callTurn && turn != systemTurn {
			call = conversation.Call{ID: "probeid99"} // so that a further result answers no call
		}
		messages = append(messages, m)
	}
	return messages
}

// takes tells whether the template renders a step, and loses no text. It asks the template once.
func (d *Dialogue) takes(s step) bool {
	if known, found := d.steps.Load(s); found {
		return known.(bool)
	}
	c := conversation.Conversation{Messages: sample(s.turns()...)}
	if s.from == resultTurn && s.to == resultTurn { // the usual case is parallel calls
		at := slices.IndexFunc(c.Messages, func(m conversation.Message) bool { return len(m.Calls) > 0 })
		second := conversation.Call{ID: "probeid99", Name: "probe_tool", Arguments: "{}"}
		c.Messages[at].Calls = append(c.Messages[at].Calls, second)
		c.Messages[at+2].Name = second.Name
	}
	if s.tools {
		c.Tools = sampleTools
	}
	takes := d.takesWhole(c, Options{isSample: true})
	d.steps.Store(s, takes)
	return takes
}

var sampleTexts = regexp.MustCompile(`probe_\d+_text`)

func sampleText(index int) string { return "probe_" + strconv.Itoa(index) + "_text" }

// takesWhole tells whether the template renders a conversation as it is, and loses no text. It renders samples in
// place of the texts, which may be alike, and which the template may alter.
func (d *Dialogue) takesWhole(c conversation.Conversation, options Options) bool {
	c.Messages = slices.Clone(c.Messages)
	unseen := map[string]bool{}
	for i, m := range c.Messages {
		if m.Content != "" {
			c.Messages[i].Content = sampleText(i)
			unseen[sampleText(i)] = true
		}
	}
	if len(c.Tools) > 0 {
		c.Tools = sampleTools
	}
	text, err := d.Template.Render(d.Format.Prepare(c), options)
	for _, seen := range sampleTexts.FindAllString(text, -1) {
		delete(unseen, seen)
	}
	return err == nil && len(unseen) == 0
}

// isOrdinary tells whether a step is one that the strictest template has.
func isOrdinary(s step) bool {
	switch s.from {
	case noTurn:
		return s.to == systemTurn || s.to == userTurn
	case systemTurn, answerTurn:
		return s.to == userTurn
	case userTurn:
		return s.to == answerTurn || s.to == callTurn || s.to == noTurn
	case callTurn:
		return s.to == resultTurn
	default:
		return s.to != systemTurn
	}
}
