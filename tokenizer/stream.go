package tokenizer

import (
	"strings"
	"unicode/utf8"
)

// Stream turns the bytes of successive tokens into whole characters. Each character is emitted as soon as it
// is complete, and invalid bytes become U+FFFD, one per maximal subpart as Unicode recommends. A character
// that is unfinished when the bytes end is never emitted. The zero value is ready to use.
type Stream struct {
	held string // the valid start of a character: at most three bytes
}

// Feed takes the next bytes and returns the text that they complete.
func (s *Stream) Feed(piece string) string {
	rest := s.held + piece
	s.held = ""
	if utf8.ValidString(rest) {
		return rest
	}
	var text strings.Builder
	for rest != "" {
		if !utf8.FullRuneInString(rest) {
			s.held = rest
			break
		}
		r, size := utf8.DecodeRuneInString(rest)
		if r == utf8.RuneError && size == 1 {
			size = maximalSubpart(rest)
		}
		text.WriteRune(r)
		rest = rest[size:]
	}
	return text.String()
}

// maximalSubpart returns how many bytes of an invalid sequence could still have begun a character, at least one.
func maximalSubpart(invalid string) int {
	size := 1
	for !utf8.FullRuneInString(invalid[:size]) && !utf8.FullRuneInString(invalid[:size+1]) {
		size++
	}
	return size
}
