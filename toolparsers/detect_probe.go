package toolparsers

import (
	"encoding/json"
	"errors"
	"strings"
	"sync"
)

// The texts of sample conversations, which no template holds by itself.
const (
	sampleName        = "probe_tool"
	sampleDescription = "probe_description"
	sampleValue       = "probe_value"
	sampleText        = "probe_text"
	sampleThought     = "probe_thought"
	sampleResult      = "probe_result"
	sampleSystem      = "probe_system"
	sampleParameters  = `{"type": "object", "properties": {"probe_key": {"type": "string", "description": "A key."}}, "required": ["probe_key"]}`
)

var (
	sampleUser  = Message{Role: "user", Content: "probe_question"}
	sampleTools = []Tool{{
		Name: sampleName, Description: sampleDescription, Parameters: json.RawMessage(sampleParameters),
		Definition: json.RawMessage(`{"type": "function", "function": {"name": "` + sampleName +
			`", "description": "` + sampleDescription + `", "parameters": ` + sampleParameters + `}}`),
	}}
)

// sampleCall returns a call whose id suits every template. That takes a suffix of one character.
func sampleCall(suffix string) Call {
	return Call{ID: "probeid0" + suffix, Name: sampleName, Arguments: `{"probe_key": "` + sampleValue + suffix + `"}`}
}

// sampleRound returns an assistant message with calls, and their results.
func sampleRound(text string, suffixes ...string) []Message {
	round := []Message{{Role: "assistant", Content: text}}
	for _, suffix := range suffixes {
		call := sampleCall(suffix)
		round[0].Calls = append(round[0].Calls, call)
		round = append(round, Message{Role: "tool", Content: sampleResult + suffix, CallID: call.ID, Name: call.Name})
	}
	return round
}

// argumentsForm is how a template wants a call's arguments.
type argumentsForm int

const (
	notShown argumentsForm = iota
	asObject
	asString
)

// probe learns what a template does by rendering samples. A rendering that fails is empty.
type probe struct {
	Model
	offered string                   // tools and a question
	called  map[argumentsForm]string // the same, then a call and its result

	rendered map[string]string // by afterQuestion

	// What follows the question, with thinking on: in a prompt, and in a history up to the reply.
	prompt, header string
	answerEnd      string // what follows the text of an answer
	framing        framing
	learned        func() *family // nil unless the template's calls can be learned
}

func newProbe(m Model) *probe {
	if m.HasToken == nil {
		m.HasToken = func(string) bool { return false }
	}
	if m.Render == nil {
		m.Render = func(Conversation) (string, error) { return "", errors.ErrUnsupported }
	}
	if m.RenderThinking == nil {
		m.RenderThinking = m.Render
	}
	p := &probe{Model: m, rendered: map[string]string{}}
	p.offered = p.ask()
	round := sampleRound("", "1")
	p.called = map[argumentsForm]string{asObject: p.ask(round...), asString: p.ask(withStringArguments(round[0]), round[1])}
	p.learnFraming()
	p.learned = sync.OnceValue(p.learnCalls)
	return p
}

func (p *probe) render(c Conversation) string {
	prompt, err := p.Render(c)
	if err != nil {
		return ""
	}
	return prompt
}

// ask renders the sample tools and question, followed by messages.
func (p *probe) ask(messages ...Message) string {
	return p.render(Conversation{Messages: append([]Message{sampleUser}, messages...), Tools: sampleTools})
}

func containsAll(text string, parts ...string) bool {
	for _, part := range parts {
		if !strings.Contains(text, part) {
			return false
		}
	}
	return true
}

// mentions tells whether the template's source holds all the texts.
func (p *probe) mentions(texts ...string) bool { return containsAll(p.Template, texts...) }

// writes tells whether the sample call's prompt holds the text.
func (p *probe) writes(text string) bool {
	return strings.Contains(p.called[asObject], text) || strings.Contains(p.called[asString], text)
}

func (p *probe) showsTools() bool { return strings.Contains(p.offered, sampleDescription) }
func (p *probe) showsCalls() bool { return p.writes(sampleValue) }

// knowsTools tells whether the template has a tool format of any kind.
func (p *probe) knowsTools() bool {
	return p.showsTools() || p.showsCalls() || p.mentions("tool_calls") || p.hasForeignFormat()
}

// hasForeignFormat tells whether the template asks for an unknown format while it borrows a known one's markers.
func (p *probe) hasForeignFormat() bool { return p.mentions("<use_mcp_tool>") }

// printsRoles tells whether the template writes any role that it is given.
func (p *probe) printsRoles() bool {
	odd := Message{Role: "probe_role", Content: sampleText}
	prompt := p.render(Conversation{Messages: []Message{odd, sampleUser, odd, odd}})
	return strings.Count(prompt, odd.Role) == 3 && strings.Count(prompt, odd.Content) == 3
}

func squeeze(text string) string { return strings.Join(strings.Fields(text), "") }

// argumentsFor tells in which form, if any, the template takes a call to write it in this spelling, layout aside.
func (p *probe) argumentsFor(s Spelling) argumentsForm {
	lead := ""
	if s.First && s.Unmarked { // an unmarked call must begin the turn, or it may stand inside another format's markers
		const enough = 16
		lead = squeeze(p.offered)
		lead = lead[max(0, len(lead)-enough):]
	}
	for _, form := range []argumentsForm{asObject, asString} {
		prompt := squeeze(p.called[form])
		for _, call := range s.Call {
			if strings.Contains(prompt, lead+squeeze(s.writeCalls(call, []Call{sampleCall("1")}, 0))) {
				return form
			}
		}
	}
	return notShown
}
