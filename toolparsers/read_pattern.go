package toolparsers

import "strings"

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

// A pattern is a sequence of words, with optional white space between them. A word is literal, or one of:
//
//	NAME   a tool's name
//	WORD   any other run of name characters
//	KEY    the text on this line up to the first byte of the next word
//	?text  text, or nothing
//	&      the words after it must match, but are not consumed
//	$      the model ended its turn here
type pattern []string

// words makes a pattern of blank-separated words.
func words(text string) pattern { return strings.Fields(text) }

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
func (w window) match(p pattern, declared []Tool) (match, verdict) {
	var m match
	at, end := 0, -1
	for i, word := range p {
		if word == "&" {
			end = at
			continue
		}
		if i > 0 {
			at += w.from(at).span(maxSpace, isSpace)
		}
		n, v := w.from(at).matchWord(p[i:], declared)
		if v != yes {
			return m, v
		}
		switch {
		case end >= 0:
		case word == "NAME":
			m.name = w.in[at : at+n]
		case word == "WORD" || word == "KEY":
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
func (w window) matchWord(p pattern, declared []Tool) (int, verdict) {
	switch word := p[0]; {
	case word == "NAME" && declared != nil:
		return w.matchDeclared(declared)
	case word == "NAME" || word == "WORD":
		return w.matchRun(isNameByte)
	case word == "KEY":
		return w.matchRun(func(c byte) bool { return c != p[1][0] && c != '\n' })
	case word == "$":
		if w.in != "" {
			return 0, no
		}
		if w.ended {
			return 0, yes
		}
		return 0, w.short()
	case word[0] == '?':
		if v := w.has(word[1:]); v != no {
			return len(word) - 1, v
		}
		return 0, yes
	default:
		return len(word), w.has(word)
	}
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
func (w window) matchDeclared(declared []Tool) (int, verdict) {
	longest, result := 0, no
	for _, tool := range declared {
		switch w.has(tool.Name) {
		case maybe:
			return 0, maybe
		case yes:
			longest = max(longest, len(tool.Name))
			result = yes
		case no:
		}
	}
	return longest, result
}
