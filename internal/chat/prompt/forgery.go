package prompt

import (
	"errors"
	"iter"
	"strings"
	"unicode"

	"verbatim/tokenizer/vocab"
)

// A template that deletes or joins text can put a control token together from parts that the client supplied. So the
// conversation is rendered once more, with every character of markup disguised. That rendering has only the template's
// control tokens, but the template could not see markup that it may act on, such as </think>. It is used only if the
// first has a token that it lacks.

// unforged returns the prompt, or one in which no control token has a part of the client's.
func (p *Prompt) unforged() (*Prompt, error) {
	vocabulary := p.disguise.vocabulary
	d := p.dialogue
	d.findMarkup.Do(func() { d.markup = markupOf(vocabulary) })
	thorough := p.disguise
	thorough.markup = d.markup
	other, err := p.build(thorough)
	if errors.Is(err, errTooCostly) {
		return nil, err
	}
	if err != nil || other.disguised == p.disguised {
		return p, nil //nolint:nilerr // a template may insist on the markup of a variable
	}
	next, stop := iter.Pull2(controlsIn(vocabulary, other.disguised))
	defer stop()
	for _, token := range controlsIn(vocabulary, p.disguised) {
		for found := false; !found; {
			_, genuine, more := next()
			if !more {
				return other, nil
			}
			found = genuine == token
		}
	}
	return p, nil
}

// controlsIn yields the control tokens in a text, with their offsets.
func controlsIn(vocabulary *vocab.Vocabulary, text string) iter.Seq2[int, vocab.Token] {
	return func(yield func(int, vocab.Token) bool) {
		for at := range vocabulary.Controls(text) {
			if !yield(at, vocabulary.ControlAt(text[at:])) {
				return
			}
		}
	}
}

// markupOf returns the characters of control tokens that names and sentences lack.
func markupOf(vocabulary *vocab.Vocabulary) (markup string) {
	for token := range vocab.Token(vocabulary.Size()) {
		if !vocabulary.IsControl(token) {
			continue
		}
		for _, r := range vocabulary.Piece(token) {
			if !unicode.IsLetter(r) && !unicode.IsDigit(r) && !unicode.IsSpace(r) && !strings.ContainsRune(`_-.,:/"'\`+markup, r) {
				markup += string(r)
			}
		}
	}
	return markup
}
