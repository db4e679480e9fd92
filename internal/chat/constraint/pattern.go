package constraint

import (
	"regexp"
	"slices"
	"strings"

	"verbatim/internal/chat/grammar"
	"verbatim/toolparsers"
)

const (
	namePlaceholder      = "{name}"
	argumentsPlaceholder = "{arguments}"
	anyPlaceholder       = "{any}"
)

var placeholder = regexp.MustCompile(`\{(?:name|index|id|label|word|any|\?[^{}]+)\}|(?:\{_\})+`)

// manner is a way to turn the patterns of toolparsers.Syntax into rules.
type manner struct {
	literal func(string) grammar.Rule
	space   grammar.Rule
	name    grammar.Rule // for openers, and for a call that repeats its name
}

var (
	// offered is for what a model is led to write.
	offered = manner{literal: grammar.Literal, space: grammar.Space}
	// tolerated is for what it may write, but is not led to.
	tolerated = manner{literal: grammar.Voluntary, space: grammar.VoluntarySpace(1)}
	// inProse is like tolerated where free text has let white space pass that cannot be taken back.
	inProse = manner{literal: grammar.Voluntary, space: grammar.VoluntarySpace(4)}

	anySpace = grammar.Repeat(grammar.Byte(func(c byte) bool { return strings.IndexByte(" \t\r\n", c) >= 0 }))
	anyText  = grammar.Repeat(grammar.Byte(func(byte) bool { return true }))
	wordByte = grammar.Byte(func(c byte) bool { return c > ' ' && c != '<' && c != '[' })
)

// compile returns the rule for a pattern without arguments.
func (m manner) compile(pattern string) grammar.Rule {
	var parts []grammar.Rule
	for pattern != "" {
		at := placeholder.FindStringIndex(pattern)
		if at == nil {
			parts = append(parts, m.literal(pattern))
			break
		}
		if at[0] > 0 {
			parts = append(parts, m.literal(pattern[:at[0]]))
		}
		parts = append(parts, m.placeholder(pattern[at[0]:at[1]]))
		pattern = pattern[at[1]:]
	}
	return grammar.Sequence(parts...)
}

func (m manner) placeholder(text string) grammar.Rule {
	switch text {
	case namePlaceholder:
		return m.name
	case "{index}":
		return grammar.Digits()
	case "{id}":
		return grammar.CallID()
	case "{label}":
		return grammar.Label()
	case "{word}":
		return grammar.Sequence(wordByte, grammar.Repeat(wordByte))
	case anyPlaceholder:
		return anyText
	}
	if optional, ok := strings.CutPrefix(text[:len(text)-1], "{?"); ok {
		return grammar.Choice(grammar.Sequence(), grammar.Sequence(m.literal(optional), m.space))
	}
	return m.space
}

func (m manner) compileAny(patterns []string) grammar.Rule {
	options := make([]grammar.Rule, len(patterns))
	for i, pattern := range patterns {
		options[i] = m.compile(pattern)
	}
	return grammar.Choice(options...)
}

// literals matches any of the texts.
func literals(texts []string) grammar.Rule {
	words := map[string]grammar.Rule{}
	for _, text := range texts {
		words[text] = nil
	}
	return grammar.Words(words)
}

// triggersOf returns the literal texts with which openers begin.
func triggersOf(openers []string) (triggers []string) {
	for _, opener := range openers {
		if at := placeholder.FindStringIndex(opener); at != nil {
			opener = opener[:at[0]]
		}
		if !slices.Contains(triggers, opener) {
			triggers = append(triggers, opener)
		}
	}
	return triggers
}

// spellingsOf returns all of a syntax's spellings, the usual one first.
func spellingsOf(s toolparsers.Syntax) []toolparsers.Spelling {
	return slices.Concat([]toolparsers.Spelling{s.Spelling}, s.Others)
}

// proseMarkers joins the texts that a reply without calls may need control tokens for.
func proseMarkers(s toolparsers.Syntax) string {
	return strings.Join(append([]string{s.ReasoningOpen, s.ReasoningClose, s.AnswerOpen, s.AnswerClose}, s.Headers...), "\x00")
}

// markers joins all the texts that control tokens may spell.
func markers(syntax toolparsers.Syntax) string {
	texts := []string{proseMarkers(syntax)}
	for _, s := range spellingsOf(syntax) {
		texts = append(append(texts, s.Open, s.Separator, s.Close, s.Tags.BeforeKey, s.Tags.AfterKey, s.Tags.AfterValue, s.Tags.Separator), s.Call...)
		for _, q := range s.Quotings {
			texts = append(texts, q.AfterKey, q.AfterValue)
		}
		if s.Values == toolparsers.GemmaValues {
			texts = append(texts, quoteOf(s))
		}
	}
	return strings.Join(texts, "\x00")
}
