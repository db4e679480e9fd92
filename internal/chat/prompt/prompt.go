package prompt

import (
	"errors"

	"verbatim/tokenizer"
	"verbatim/tokenizer/vocab"
	"verbatim/toolparsers"
)

// Prompt is a rendered conversation that still knows the template's control tokens from the client's text.
type Prompt struct {
	disguised string
	disguise  disguise
}

// Build renders a conversation as the client sent it, after format has rewritten it for the template.
func (t *Template) Build(vocabulary *vocab.Vocabulary, format toolparsers.Format, conversation toolparsers.Conversation, options Options) (*Prompt, error) {
	disguise := newDisguise(vocabulary)
	options.Variables = disguise.fields(options.Variables)
	text, err := t.Render(format.Prepare(disguise.conversation(conversation)), options)
	if err != nil {
		return nil, errors.New(disguise.reveal(err.Error()))
	}
	return &Prompt{disguised: text, disguise: disguise}, nil
}

// Text returns the prompt as Hugging Face transformers would render it.
func (p *Prompt) Text() string { return p.disguise.reveal(p.disguised) }

// Append adds markup, whose control tokens count, and then a client's text, whose control tokens do not.
func (p *Prompt) Append(markup, text string) { p.disguised += markup + p.disguise.hide(text) }

// Tokens tokenizes the prompt. It begins with one BOS if the model wants it, whether or not the template wrote it.
func (p *Prompt) Tokens() ([]tokenizer.Token, error) {
	vocabulary := p.disguise.vocabulary
	tokens, err := vocabulary.EncodeMarkup(p.disguised, p.disguise.reveal)
	if vocabulary.AddBOS {
		tokens = vocabulary.WithBOS(tokens)
	}
	return tokens, err
}
