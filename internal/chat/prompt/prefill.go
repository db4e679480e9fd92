package prompt

import (
	"errors"
	"slices"
	"strings"

	"verbatim/internal/conversation"
)

// addPrefill adds the start of the reply, if the client wrote one, to the prompt of a disguised conversation.
func (p *Prompt) addPrefill(c conversation.Conversation, prefill conversation.Message, options Options) (err error) {
	hidden := p.disguise.message(prefill)
	switch {
	case len(prefill.Calls) > 0:
		err = p.endAfterCalls(c, hidden, options)
		p.Turn.Prefill = prefill.Content + "\n" // anything that is an answer
	case prefill.Content != "" || prefill.Reasoning != "":
		p.addText(hidden)
	default:
		return nil
	}
	p.Turn.Prompt = p.disguise.reveal(p.disguised)
	return err
}

// addText leaves reasoning open unless an answer follows it, or the reply is a series of messages.
func (p *Prompt) addText(m conversation.Message) {
	syntax := p.Format.Syntax(p.Turn)
	inside := syntax.InReasoning
	switch {
	case m.Reasoning == "":
	case syntax.ReasoningClose == "": // the model has no other place for it
		m.Content = strings.TrimSuffix(m.Reasoning+"\n\n"+m.Content, "\n\n")
	case inside:
		p.disguised += m.Reasoning
	default:
		p.disguised += syntax.ReasoningOpen + p.dialogue.ThoughtEnd + m.Reasoning
		inside = true
	}
	if m.Content == "" && len(syntax.Headers) == 0 {
		p.Turn.Prefill = syntax.ReasoningOpen + p.disguise.reveal(m.Reasoning)
		return
	}
	if inside {
		p.disguised += syntax.ReasoningClose
	}
	if m.Content != "" {
		p.disguised += strings.ReplaceAll(syntax.AnswerOpen, "{_}", "") + m.Content
		p.Turn.Prefill = p.disguise.reveal(m.Content)
	}
}

// endAfterCalls has the template write the message, and cuts at the token that ends it.
func (p *Prompt) endAfterCalls(c conversation.Conversation, m conversation.Message, options Options) error {
	c.Messages = append(slices.Clip(c.Messages), m)
	whole, err := p.dialogue.render(c, options)
	if err != nil {
		return err
	}
	last := strings.LastIndex(whole, m.Calls[len(m.Calls)-1].Name)
	for at, token := range controlsIn(p.disguise.vocabulary, whole) {
		if last >= 0 && at > last && p.disguise.vocabulary.IsEnd(token) {
			p.disguised = whole[:at]
			return nil
		}
	}
	return errors.New("it does not show where a turn with calls ends, so that cannot be continued")
}
