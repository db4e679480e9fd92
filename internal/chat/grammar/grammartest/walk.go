package grammartest

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// Vocabulary is a tokenizer.Vocabulary. Its first 256 tokens are the bytes, and the next is End.
type Vocabulary struct {
	Pieces   []string
	controls int // the tokens from End up to here are control tokens
}

// End is the token that ends generation.
const End = 256

// awkward holds pieces that cross the borders of values, escapes and characters.
var awkward = []string{
	"", `{"`, `":`, `": "`, `",`, `", "`, `"}`, `"]`, `"},{"`, `":1,"a"`, `a":`, `ab`, `ab"`, "name", `[[`, `]]`, `}}`, `[]`, `{}`,
	"true", "null", "12", "007", ".5", "e-", "1,", "0}", `\n`, `\"`, `\\`, `\u`, `\ud83d`, `\udc00`, `\u00`, `\U0001`, "青", "🟢", "\xe9\x9d", "\x92\xe9",
	"\xf0\x9f", "\xed\xa0", "größe", " the", "\n\n", ",\n", "    ", "a", `'''`, `")`, "</", ">\n", "\n</parameter>", "-01", "T12:", "://", "@a.bc",
	strings.Repeat("x", 40), strings.Repeat(" ", 40),
}

// NewVocabulary returns a small vocabulary with the given control tokens.
func NewVocabulary(controls ...string) *Vocabulary {
	v := &Vocabulary{}
	for b := range 256 {
		v.Pieces = append(v.Pieces, string([]byte{byte(b)}))
	}
	v.Pieces = append(append(v.Pieces, "<end>", "<unused>"), controls...)
	v.controls = len(v.Pieces)
	v.Pieces = append(v.Pieces, awkward...)
	return v
}

// Size is the number of tokens.
func (v *Vocabulary) Size() int { return len(v.Pieces) }

// Piece returns a token's bytes.
func (v *Vocabulary) Piece(token int32) string { return v.Pieces[token] }

// IsControl reports whether a token is a control token.
func (v *Vocabulary) IsControl(token int32) bool { return token >= End && int(token) < v.controls }

// IsEnd reports whether a token is End.
func (v *Vocabulary) IsEnd(token int32) bool { return token == End }

// Encode returns a token for each byte.
func (v *Vocabulary) Encode(text string) ([]int32, error) {
	tokens := make([]int32, len(text))
	for i := range tokens {
		tokens[i] = int32(text[i])
	}
	return tokens, nil
}

// Token returns the first token with a piece, which must exist.
func (v *Vocabulary) Token(piece string) int32 { return int32(slices.Index(v.Pieces, piece)) }

// Matcher is the constraint on one text.
type Matcher interface {
	Allows(token int32) bool
	Mask(logits []float32)
	Accept(token int32)
}

// Feed gives a matcher the bytes of text, and returns how many it allowed.
func Feed(m Matcher, text string) int {
	for i := range len(text) {
		if !m.Allows(int32(text[i])) {
			return i
		}
		m.Accept(int32(text[i]))
	}
	return len(text)
}

// Accepts reports whether a matcher allows the bytes of text, and then the end.
func Accepts(m Matcher, text string) bool { return Feed(m, text) == len(text) && m.Allows(End) }

// Offered returns the tokens that a mask leaves.
func (v *Vocabulary) Offered(m Matcher) []int32 {
	logits := make([]float32, v.Size())
	m.Mask(logits)
	var offered []int32
	for token, logit := range logits {
		if logit == 0 {
			offered = append(offered, int32(token))
		}
	}
	return offered
}

// ErrEndless tells that a walk was given up. Chance alone can cause it.
var ErrEndless = errors.New("the walk did not end")

// Walk plays a model that samples at random, with a growing taste for the tokens that end things, and
// returns what it said. It fails at a dead end, and where Mask offers a token that Allows refuses.
func (v *Vocabulary) Walk(r *rand.Rand, m Matcher) (string, error) {
	var text strings.Builder
	for step := range 2000 {
		token := int32(r.IntN(v.Size()))
		if r.IntN(100) < min(5+step/2, 90) {
			token = v.closer(r, m)
		}
		if !m.Allows(token) || r.IntN(400) < step-100 { // only a mask finds a required key
			offered := v.Offered(m)
			if !slices.Contains(offered, token) {
				token = offered[r.IntN(len(offered))]
			}
			for _, t := range []int32{token, offered[len(offered)-1-r.IntN(min(len(offered), len(awkward)))]} {
				if !m.Allows(t) {
					return text.String(), fmt.Errorf("the mask offers %q, which is refused", v.Piece(t))
				}
			}
		}
		if token == End {
			return text.String(), nil
		}
		m.Accept(token)
		text.WriteString(v.Piece(token))
	}
	return text.String(), ErrEndless
}

// closer returns a token that tends to end something, and is allowed if a few tries find one.
func (v *Vocabulary) closer(r *rand.Rand, m Matcher) (token int32) {
	const closers = "\"']})</\n,:=>@.xy"
	for range 8 {
		token = int32(closers[r.IntN(len(closers))])
		if r.IntN(5) == 0 {
			token = End + int32(r.IntN(v.controls-End))
		}
		if m.Allows(token) {
			break
		}
	}
	return token
}
