// Package vocab wraps the engine's tokenizer: it decides which spellings become special tokens, and feeds the
// engine only pieces of text that it can tokenize quickly and safely.
package vocab

import (
	"slices"
	"strings"

	"verbatim/tokenizer"
)

// Token is an index into the vocabulary.
type Token = tokenizer.Token

// None stands for a token that the vocabulary lacks.
const None Token = -1

// Traits are the properties of a token.
type Traits uint8

// The traits.
const (
	Control     Traits = 1 << iota // only markup can spell it
	UserDefined                    // the engine matches it anywhere; with Control, against the file's word
	End                            // it ends generation
	StripsLeft                     // it swallows the white space before it
	StripsRight                    // it swallows the white space after it
)

// Roles names the tokens that have a part to play. Each may be None.
type Roles struct {
	BOS, EOS, Separator             Token
	FillPrefix, FillSuffix, FillGap Token
	AddBOS, AddEOS, AddSeparator    bool
}

// Source is what an engine knows of its vocabulary.
type Source struct {
	Roles
	Pieces []string
	Traits []Traits
	// Tokenize tokenizes valid UTF-8 without matching control tokens or adding any.
	Tokenize func(text string) ([]Token, error)
	// UsesRegex tells that Tokenize splits text with regular expressions, and so needs it in bounded pieces.
	UsesRegex bool
}

// Vocabulary implements tokenizer.Vocabulary. It is safe for concurrent use.
type Vocabulary struct {
	Roles
	source Source

	controls, userDefined index
	retyped               index // control tokens that the engine would match in plain text
	addsSpace             bool  // the engine writes a space before each stretch of text
}

// New indexes a source, which it keeps.
func New(source Source) *Vocabulary {
	v := &Vocabulary{Roles: source.Roles, source: source}
	for i, traits := range source.Traits {
		switch traits & (Control | UserDefined) {
		case Control | UserDefined:
			v.retyped.add(source.Pieces[i], Token(i))
			fallthrough
		case Control:
			v.controls.add(source.Pieces[i], Token(i))
		case UserDefined:
			v.userDefined.add(source.Pieces[i], Token(i))
		}
	}
	if probe, err := source.Tokenize("a"); err == nil && len(probe) > 0 {
		v.addsSpace = strings.HasPrefix(v.Piece(probe[0]), " ")
	}
	return v
}

// Size is the number of tokens.
func (v *Vocabulary) Size() int { return len(v.source.Pieces) }

// Has reports whether a number is a token of this vocabulary.
func (v *Vocabulary) Has(token Token) bool { return token >= 0 && int(token) < v.Size() }

// Piece returns a token's raw bytes, and nothing for None.
func (v *Vocabulary) Piece(token Token) string {
	if token == None {
		return ""
	}
	return v.source.Pieces[token]
}

// IsControl reports whether only markup can spell the token.
func (v *Vocabulary) IsControl(token Token) bool { return v.is(token, Control) }

// IsEnd reports whether the token ends generation.
func (v *Vocabulary) IsEnd(token Token) bool { return v.is(token, End) }

func (v *Vocabulary) is(token Token, traits Traits) bool { return v.source.Traits[token]&traits != 0 }

// HasSpecial reports whether text is exactly one control or user-defined token.
func (v *Vocabulary) HasSpecial(text string) bool {
	_, control := v.controls.match(text)
	_, userDefined := v.userDefined.match(text)
	return text != "" && max(control, userDefined) == len(text)
}

// Spell returns the bytes that each token stands for in tokenized text: its piece, less a space that the
// tokenizer added. Joined, they undo EncodeMarkup.
func (v *Vocabulary) Spell(tokens []Token) []string {
	pieces := make([]string, len(tokens))
	startsText := true
	for i, token := range tokens {
		pieces[i] = v.Piece(token)
		special := v.is(token, Control|UserDefined)
		if v.addsSpace && startsText && !special {
			pieces[i] = strings.TrimPrefix(pieces[i], " ")
		}
		startsText = special
	}
	return pieces
}

// WithBOS returns tokens that begin with one BOS, which the vocabulary must have.
func (v *Vocabulary) WithBOS(tokens []Token) []Token {
	if len(tokens) > 0 && tokens[0] == v.BOS {
		return tokens
	}
	return append([]Token{v.BOS}, tokens...)
}

// Enclose adds the tokens that the model wants around a whole input.
func (v *Vocabulary) Enclose(tokens []Token) []Token {
	enclosed := slices.Clip(tokens)
	if v.AddBOS {
		enclosed = v.WithBOS(enclosed)
	}
	switch {
	case v.AddSeparator:
		enclosed = append(enclosed, v.Separator)
	case v.AddEOS:
		enclosed = append(enclosed, v.EOS)
	}
	return enclosed
}
