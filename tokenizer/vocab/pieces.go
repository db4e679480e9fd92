package vocab

import (
	"unicode"
	"unicode/utf8"
)

// The engine's regular expressions recurse once per character of a match, and some take quadratic time on a
// run of white space. So long text is cut: between two words where possible, which changes no token, and by
// force only inside runs that are longer than any in real text.
const (
	usualPiece  = 16 << 10  // bytes after which a piece ends at the next gap between words
	maxPiece    = 128 << 10 // bytes after which it ends anyway
	maxBlankRun = 1024      // characters
)

// regexPieceLength returns the length of the first piece of text for a tokenizer that uses regular expressions.
func regexPieceLength(text string) int {
	length := wordPieceLength(text)
	blankRun := 0
	for at, r := range text[:length] {
		if !unicode.IsSpace(r) {
			blankRun = 0
		} else if blankRun++; blankRun > maxBlankRun {
			return at
		}
	}
	return length
}

// wordPieceLength returns the length of the first piece of text for any tokenizer.
func wordPieceLength(text string) int {
	limit := runeBoundary(text, maxPiece)
	for at := usualPiece; at+1 < limit; at++ {
		if text[at] == ' ' && isLetter(text[at-1]) && isLetter(text[at+1]) {
			return at
		}
	}
	return limit
}

func isLetter(b byte) bool { return 'a' <= b|0x20 && b|0x20 <= 'z' }

// runeBoundary returns the first offset at or after at that is not inside a character.
func runeBoundary(text string, at int) int {
	for at < len(text) && !utf8.RuneStart(text[at]) {
		at++
	}
	return min(at, len(text))
}
