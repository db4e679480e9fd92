package toolparsers

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Bounds on what a pattern matches. They bound how much text is held for a marker, and so how much is
// read again when more arrives.
const (
	maxSpace = 128
	maxName  = 256
)

const spaces = " \t\r\n"

// verdict is what the text so far says about a match.
type verdict int

const (
	no verdict = iota
	maybe
	yes
)

// A pattern is a sequence of words, with optional white space between them.
type pattern []word

type word struct {
	kind  wordKind
	text  string  // of a literal
	inner pattern // of an optional word
	glued bool    // no white space may come before it
}

type wordKind int

const (
	literalWord  wordKind = iota
	nameWord              // NAME: a tool's name
	anyWord               // WORD: any other run of name characters
	keyWord               // KEY: the text on this line up to the next word
	optionalWord          // ?text: its inner words, or nothing
	lookAhead             // &: the words after it must match, but are not consumed
	turnEnd               // $: the model ended its turn here
)

var wordKinds = map[string]wordKind{"NAME": nameWord, "WORD": anyWord, "KEY": keyWord, "&": lookAhead, "$": turnEnd}

// words makes a pattern of blank-separated words, which are literal unless they spell a wordKind.
func words(text string) (p pattern) {
	for field := range strings.FieldsSeq(text) {
		if kind, special := wordKinds[field]; special {
			p = append(p, word{kind: kind})
		} else if field[0] == '?' {
			p = append(p, optional(exactly(field[1:])))
		} else {
			p = append(p, word{text: field})
		}
	}
	return p
}

// exactly matches one text, white space and all.
func exactly(text string) pattern {
	if text == "" {
		return nil
	}
	return pattern{{text: text}}
}

func optional(inner pattern) word { return word{kind: optionalWord, inner: inner} }

// then returns p followed by others.
func (p pattern) then(others ...pattern) pattern { return slices.Concat(p, slices.Concat(others...)) }

// before returns p where ahead follows it, which is not consumed.
func (p pattern) before(ahead pattern) pattern { return p.then(words("&"), ahead) }

// glued returns p without the white space that may come before it.
func (p pattern) glued() pattern {
	p = slices.Clone(p)
	if len(p) > 0 {
		p[0].glued = true
	}
	return p
}

func (p pattern) has(kind wordKind) bool {
	return slices.ContainsFunc(p, func(w word) bool { return w.kind == kind })
}

// lead returns the literal that a match begins with, if there is one.
func (p pattern) lead() string {
	for _, w := range p {
		if w.kind != lookAhead {
			return w.text
		}
	}
	return ""
}

// match is what a pattern found.
type match struct {
	length     int
	name, word string // NAME, and WORD or KEY, where they are consumed
}

// window is the text that has arrived and is not yet consumed.
type window struct {
	in    string
	last  bool // no more text will come
	ended bool // and the model ended its turn
}

// from returns the window without its first n bytes.
func (w window) from(n int) window {
	w.in = w.in[n:]
	return w
}

// short is the verdict on a match that ran out of text.
func (w window) short() verdict {
	if w.last {
		return no
	}
	return maybe
}

// has tells whether the window begins with text.
func (w window) has(text string) verdict {
	switch {
	case strings.HasPrefix(w.in, text):
		return yes
	case strings.HasPrefix(text, w.in):
		return w.short()
	}
	return no
}

// hasAny tells whether the window begins with one of texts, and that text's length.
func (w window) hasAny(texts ...string) (int, verdict) {
	for _, text := range texts {
		if v := w.has(text); v != no {
			return len(text), v
		}
	}
	return 0, no
}

// span counts the leading bytes that pass the test, up to limit.
func (w window) span(limit int, test func(byte) bool) int {
	n := 0
	for n < len(w.in) && n < limit && test(w.in[n]) {
		n++
	}
	return n
}

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\t' || c == '\r' }
func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isAlphanumeric(c byte) bool { return isDigit(c) || 'a' <= c|0x20 && c|0x20 <= 'z' }

func isNameByte(c byte) bool { return c > ' ' && strings.IndexByte("<>[](){}\"'`=,", c) < 0 }

// match matches p at the start of the window. If declared is not nil, NAME is one of those names.
func (w window) match(p pattern, declared []string) (match, verdict) {
	var m match
	at, end, begun := 0, -1, false
	for i, word := range p {
		if word.kind == lookAhead {
			end = at
			continue
		}
		if begun && !word.glued {
			at += w.from(at).span(maxSpace, isSpace)
		}
		begun = true
		n, v := w.from(at).matchWord(p[i:], declared)
		if v != yes {
			return m, v
		}
		switch {
		case end >= 0:
		case word.kind == nameWord:
			m.name = w.in[at : at+n]
		case word.kind == keyWord, word.kind == anyWord && m.word == "":
			m.word = strings.TrimRight(w.in[at:at+n], spaces)
		}
		at += n
	}
	m.length = at
	if end >= 0 {
		m.length = end
	}
	return m, yes
}

// matchAny returns the match of the first pattern that is not ruled out.
func (w window) matchAny(patterns []pattern) (match, verdict) {
	for _, p := range patterns {
		if m, v := w.match(p, nil); v != no {
			return m, v
		}
	}
	return match{}, no
}

// matchWord matches the first word of p.
func (w window) matchWord(p pattern, declared []string) (int, verdict) {
	switch word := p[0]; word.kind {
	case nameWord, anyWord:
		if word.kind == nameWord && declared != nil {
			return w.matchDeclared(declared)
		}
		return w.matchUntil(p[1:].lead(), isNameByte)
	case keyWord:
		return w.matchUntil(p[1:].lead(), func(c byte) bool { return c != '\n' })
	case turnEnd:
		if w.in != "" {
			return 0, no
		}
		if w.ended {
			return 0, yes
		}
		return 0, w.short()
	case optionalWord:
		if m, v := w.match(word.inner, declared); v != no {
			return m.length, v
		}
		return 0, yes
	default:
		return len(word.text), w.has(word.text)
	}
}

// matchUntil matches a run of bytes that pass a test, which ends early at the punctuation that next begins with.
func (w window) matchUntil(next string, test func(byte) bool) (int, verdict) {
	first, size := utf8.DecodeRuneInString(next)
	if next == "" || unicode.IsLetter(first) || unicode.IsDigit(first) {
		return w.matchRun(test)
	}
	if strings.ContainsRune("_-.", first) { // which names have too
		size = len(next)
	}
	if at := strings.Index(w.in[:min(len(w.in), maxName+size)], next[:size]); at >= 0 {
		w = window{in: w.in[:at], last: true}
	}
	return w.matchRun(test)
}

func (w window) matchRun(test func(byte) bool) (int, verdict) {
	n := w.span(maxName+1, test)
	switch {
	case n > maxName:
		return 0, no
	case n == len(w.in) && !w.last:
		return 0, maybe
	case n == 0:
		return 0, no
	}
	return n, yes
}

// matchDeclared matches the longest declared name, whatever characters it has.
func (w window) matchDeclared(declared []string) (int, verdict) {
	longest, result := 0, no
	for _, name := range declared {
		switch w.has(name) {
		case maybe:
			return 0, maybe
		case yes:
			longest = max(longest, len(name))
			result = yes
		case no:
		}
	}
	return longest, result
}
