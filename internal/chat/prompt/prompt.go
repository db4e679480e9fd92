package prompt

import (
	"errors"
	"strings"

	"verbatim/tokenizer"
	"verbatim/tokenizer/vocab"
	"verbatim/toolparsers"
)

// Prompt is a rendered conversation that still knows the template's control tokens from the client's text.
type Prompt struct {
	// Format and Turn are what is needed to read the reply.
	Format toolparsers.Format
	Turn   toolparsers.Turn

	disguised string
	disguise  disguise
}

// Build does the part of fitting that depends on the model, and renders the result: the client's control tokens
// are disguised, format rewrites the conversation for the template, and a prefill follows what that writes.
func (t *Template) Build(vocabulary *vocab.Vocabulary, format toolparsers.Format, arranged Arranged, options Options) (*Prompt, error) {
	disguise := newDisguise(vocabulary)
	options.Variables = disguise.fields(options.Variables)
	text, err := t.Render(format.Prepare(disguise.conversation(arranged.Conversation)), options)
	if err != nil {
		return nil, errors.New(disguise.reveal(err.Error()))
	}
	turn := toolparsers.Turn{Conversation: arranged.Conversation, Prompt: disguise.reveal(text), Structured: options.Structured}
	if arranged.Prefill != "" {
		text += answerOpening(format.Syntax(turn)) + disguise.hide(arranged.Prefill)
		turn.Prompt = disguise.reveal(text)
		turn.Prefill = arranged.Prefill
	}
	return &Prompt{Format: format, Turn: turn, disguised: text, disguise: disguise}, nil
}

// answerOpening returns the markup that takes a reply from its start to the text of its answer.
func answerOpening(syntax toolparsers.Syntax) string {
	opening := strings.ReplaceAll(syntax.AnswerOpen, "{_}", "")
	if syntax.InReasoning {
		return syntax.ReasoningClose + opening
	}
	return opening
}

// Text returns the prompt as Hugging Face transformers would render it.
func (p *Prompt) Text() string { return p.Turn.Prompt }

// Tokens tokenizes the prompt. It begins with one BOS if the model wants it, whether or not the template wrote it.
func (p *Prompt) Tokens() ([]tokenizer.Token, error) {
	vocabulary := p.disguise.vocabulary
	tokens, err := vocabulary.EncodeMarkup(p.disguised, p.disguise.reveal)
	if vocabulary.AddBOS {
		tokens = vocabulary.WithBOS(tokens)
	}
	return tokens, err
}
