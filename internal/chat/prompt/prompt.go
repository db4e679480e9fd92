package prompt

import (
	"errors"
	"slices"
	"strings"
	"sync"

	"verbatim/internal/conversation"
	"verbatim/internal/vision"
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
	images    *conversation.Images
	dialogue  *Dialogue
	build     func(disguise) (*Prompt, error) // renders it again in another disguise
}

// Dialogue is a template and the format in which a model answers its prompts. It is safe for concurrent use.
type Dialogue struct {
	Template *Template
	Format   toolparsers.Format
	// ThoughtEnd is the line break, if any, that the template puts before the marker that closes reasoning.
	ThoughtEnd string
	steps      sync.Map // whether the template takes each step that has come up

	findMarkup sync.Once
	markup     string // see markupOf
}

// Dialogue finds the format, by choose, within the limits of probes.
func (t *Template) Dialogue(choose func() (toolparsers.Format, error)) (d *Dialogue, err error) {
	d = &Dialogue{Template: t}
	t.probe(func() {
		d.Format, err = choose()
		if err == nil {
			d.findThoughtEnd()
		}
	})
	return d, err
}

// render fits a conversation to the template where that would refuse it or drop a part.
func (d *Dialogue) render(c conversation.Conversation, options Options) (string, error) {
	fitted := reorder(c, d.takes)
	isSame := func(a, b conversation.Message) bool { return a.Role == b.Role && a.Content == b.Content }
	if !slices.EqualFunc(fitted.Messages, c.Messages, isSame) && d.takesWhole(c, Options{Done: options.Done}) {
		fitted = c // a step that is refused in one conversation may pass in another
	}
	text, err := d.Template.Render(d.Format.Prepare(fitted), options)
	if err == nil || errors.Is(err, errTooCostly) {
		return text, err
	}
	// The template may have a rule about more than two messages.
	strictly := func(s step) bool { return isOrdinary(s) && d.takes(s) }
	if text, again := d.Template.Render(d.Format.Prepare(reorder(c, strictly)), options); again == nil {
		return text, nil
	}
	return "", err
}

// Build does the part of fitting that depends on the model, and renders the result: the client's control tokens
// are disguised, the messages take an order and a form that the template has, and a prefill follows what that writes.
func (d *Dialogue) Build(vocabulary *vocab.Vocabulary, arranged Arranged, options Options) (*Prompt, error) {
	return d.build(newDisguise(vocabulary), arranged, options)
}

func (d *Dialogue) build(as disguise, arranged Arranged, options Options) (*Prompt, error) {
	p := &Prompt{Format: d.Format, disguise: as, images: options.Images, dialogue: d}
	p.build = func(other disguise) (*Prompt, error) { return d.build(other, arranged, options) }
	hidden := options
	hidden.Variables = as.fields(options.Variables)
	listed := arranged.Conversation
	listed.Tools = slices.DeleteFunc(slices.Clone(listed.Tools), func(tool conversation.Tool) bool { return options.Unlisted[tool.Name] })
	listed = as.conversation(listed)
	var err error
	p.disguised, err = d.render(listed, hidden)
	p.Turn = toolparsers.Turn{Conversation: arranged.Conversation, Prompt: as.reveal(p.disguised), Structured: options.Structured}
	if err == nil {
		err = p.addPrefill(listed, arranged.Prefill, hidden)
	}
	if err != nil && !errors.Is(err, errTooCostly) {
		err = errors.New(as.reveal(err.Error()))
	}
	return p, err
}

// findThoughtEnd sets ThoughtEnd.
func (d *Dialogue) findThoughtEnd() {
	messages := sample(userTurn, answerTurn)
	messages[1].Reasoning = "probe_thought"
	text, _ := d.Template.Model(nil).RenderThinking(d.Format.Prepare(conversation.Conversation{Messages: messages}))
	_, after, _ := strings.Cut(text, messages[1].Reasoning)
	if strings.HasPrefix(after, "\n") {
		d.ThoughtEnd = "\n"
	}
}

// Text returns the prompt as Hugging Face transformers would render it.
func (p *Prompt) Text() string { return p.Turn.Prompt }

// Tokens tokenizes the prompt. It begins with one BOS if the model wants it, whether or not the template wrote it.
// Pictures are those of its images, by index.
func (p *Prompt) Tokens(pictures ...*vision.Picture) (tokens []tokenizer.Token, _ error) {
	vocabulary := p.disguise.vocabulary
	p, err := p.unforged()
	if err != nil {
		return nil, err
	}
	for stretch, index := range p.images.Split(p.disguised) {
		text, err := vocabulary.EncodeMarkup(stretch, p.disguise.reveal)
		if err != nil {
			return nil, err
		}
		tokens = append(tokens, text...)
		if index >= 0 {
			tokens = append(tokens, pictures[index].Tokens...)
		}
	}
	if vocabulary.AddBOS {
		tokens = vocabulary.WithBOS(tokens)
	}
	return tokens, nil
}
