package chat

import (
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"verbatim/runtime"
	"verbatim/tokenizer/vocab"
	"verbatim/toolparsers"
)

// thoughtBudget is the constraint that makes one sequence write the marker that closes its reasoning, once that has
// had its tokens. It runs on the decoding goroutine, so it follows the reply with a parser of its own.
type thoughtBudget struct {
	vocabulary     *vocab.Vocabulary
	newParser      func() toolparsers.Parser
	opener, closer string
	layout         string // before the closer
	inner          runtime.Constraint

	left     int
	inside   bool // of reasoning
	answered bool // something other than reasoning has come
	// reopener is the opener once a thought has been cut short, if that is one token. It is refused, or a model
	// might begin again for ever.
	reopener []Token
	parser   toolparsers.Parser
	tail     string  // the end of the reply
	forced   []Token // the rest of the closer, while that is being written
}

// around returns a copy for one sequence, within which its other constraint, if any, still holds.
func (b thoughtBudget) around(inner runtime.Constraint) runtime.Constraint {
	b.inner = inner
	b.plan()
	return &b
}

func (b *thoughtBudget) Allows(token Token) bool {
	if len(b.forced) > 0 {
		return token == b.forced[0]
	}
	return !slices.Contains(b.reopener, token) && (b.inner == nil || b.inner.Allows(token))
}

func (b *thoughtBudget) Mask(logits []float32) {
	if len(b.forced) == 0 {
		for _, token := range b.reopener {
			logits[token] = float32(math.Inf(-1))
		}
		if b.inner != nil {
			b.inner.Mask(logits)
		}
		return
	}
	for i := range logits {
		logits[i] = float32(math.Inf(-1))
	}
	logits[b.forced[0]] = 0
}

func (b *thoughtBudget) Forced() []Token {
	if len(b.forced) > 0 || b.inner == nil {
		return b.forced
	}
	return b.inner.Forced()
}

func (b *thoughtBudget) Accept(token Token) {
	if b.inner != nil {
		b.inner.Accept(token)
	}
	if len(b.forced) > 0 {
		b.forced = b.forced[1:]
		if opener, _ := b.vocabulary.EncodeContinuation(b.opener); len(opener) == 1 {
			b.reopener = opener
		}
	}
	wasInside := b.inside
	b.follow(b.vocabulary.Piece(token))
	if wasInside {
		b.left--
	}
	b.plan()
}

// follow finds whether the reply is in reasoning after one more piece. The markers tell sooner than the parser.
func (b *thoughtBudget) follow(piece string) {
	if b.parser == nil {
		b.parser = b.newParser()
	}
	for _, delta := range b.parser.Feed(piece) {
		b.inside = delta.Kind == toolparsers.Reasoning
		b.answered = b.answered || !b.inside
	}
	recent := b.tail[max(0, len(b.tail)-len(b.closer)+1):] + piece
	b.tail = b.tail[max(0, len(b.tail)-len(b.opener+b.closer)-utf8.UTFMax):] + piece
	switch {
	case strings.Contains(recent, b.closer):
		b.inside = false
	case !b.answered && strings.HasSuffix(strings.TrimRight(b.tail, " \n"), b.opener):
		b.inside = true
	}
}

// plan sets what must come next. It waits for the end of a character, and for the other constraint.
func (b *thoughtBudget) plan() {
	if !b.inside || b.left > 0 {
		b.forced = nil
		return
	}
	if len(b.forced) == 0 && !inCharacter(b.tail) {
		b.forced, _ = b.vocabulary.EncodeContinuation(b.restOfCloser()) // if that fails, the thought goes on
	}
	if len(b.forced) > 0 && b.inner != nil && !b.inner.Allows(b.forced[0]) {
		b.forced = nil
	}
}

// restOfCloser goes on from the whole markers of a long closer that the model has begun by itself.
func (b *thoughtBudget) restOfCloser() string {
	for n := len(b.closer) - 1; n > 0; n-- {
		if b.closer[n-1] == '>' && strings.HasSuffix(b.tail, b.closer[:n]) {
			return b.closer[n:]
		}
	}
	if strings.HasSuffix(b.tail, b.layout) {
		return b.closer
	}
	return b.layout + b.closer
}

func inCharacter(text string) bool {
	start := len(text) - 1
	for start > 0 && start > len(text)-utf8.UTFMax && !utf8.RuneStart(text[start]) {
		start--
	}
	return start >= 0 && !utf8.FullRuneInString(text[start:])
}
