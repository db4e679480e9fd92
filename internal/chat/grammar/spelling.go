package grammar

import (
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

type escapes uint8

const (
	noEscapes escapes = iota
	jsonEscapes
	pythonEscapes
)

// spelling is a way to write a string's characters as bytes.
type spelling struct {
	escapes escapes
	ban     string // what would end the string, if anything would
}

// character is what the bytes of one character have shown so far.
type character struct {
	spans [2]span // it is in one of the first n
	n     int
	whole bool
}

func wholeCharacter(r rune) character { return character{spans: [2]span{{r, r}}, n: 1, whole: true} }

// or adds the characters from lo to hi that are also in limits.
func (c character) or(lo, hi rune, limits span) character {
	if s := (span{max(lo, limits.lo), min(hi, limits.hi)}); s.lo <= s.hi {
		c.spans[c.n] = s
		c.n++
	}
	return c
}

// decode reads the bytes of one character, of which all but the last are known to be a valid start. An
// invalid one has no spans.
func (s spelling) decode(b string) character {
	switch first := b[0]; {
	case first >= utf8.RuneSelf:
		return decodeUTF8(b)
	case s.escapes == noEscapes:
	case first == '\\':
		return s.decodeEscape(b)
	case first < ' ' && (s.escapes == jsonEscapes || first != '\n' && first != '\t'):
		return character{}
	}
	return wholeCharacter(rune(b[0]))
}

func decodeUTF8(b string) character {
	if utf8.FullRuneInString(b) {
		if r, size := utf8.DecodeRuneInString(b); size > 1 {
			return wholeCharacter(r)
		}
		return character{}
	}
	size := 2
	limits := span{0x80, 0x7FF}
	switch {
	case b[0] >= 0xF0:
		size = 4
		limits = span{0x10000, unicode.MaxRune}
	case b[0] >= 0xE0:
		size = 3
		limits = span{0x800, 0xFFFF}
	}
	r := rune(b[0] & (0x7F >> size))
	for _, c := range []byte(b[1:]) {
		r = r<<6 | rune(c&0x3F)
	}
	missing := 6 * (size - len(b))
	return character{}.or(r<<missing, (r+1)<<missing-1, limits)
}

func (s spelling) decodeEscape(b string) character {
	if len(b) == 1 {
		return character{spans: [2]span{anyRune}, n: 1}
	}
	letters, meanings := `"\bfnrt/`, "\"\\\b\f\n\r\t/"
	if s.escapes == pythonEscapes {
		letters, meanings = `"\bfnrt'av`, "\"\\\b\f\n\r\t'\a\v"
	}
	if i := strings.IndexByte(letters, b[1]); i >= 0 {
		return wholeCharacter(rune(meanings[i]))
	}
	if s.escapes == jsonEscapes {
		if b[1] != 'u' {
			return character{}
		}
		return decodeUTF16(b[2:])
	}
	i := strings.IndexByte("xuU", b[1])
	if i < 0 {
		return character{}
	}
	digits, ok := hexSpan(b[2:], 2<<i)
	if !ok || digits.lo >= firstSurrogate && digits.hi <= lastSurrogate {
		return character{}
	}
	return character{whole: len(b) == 2+2<<i}.or(digits.lo, digits.hi, anyRune)
}

// decodeUTF16 reads what follows \u in JSON, where a high surrogate needs a low one.
func decodeUTF16(b string) character {
	first, ok := hexSpan(b[:min(4, len(b))], 4)
	if !ok {
		return character{}
	}
	var c character
	if first.lo < firstSurrogate || first.hi > lastSurrogate {
		c = character{whole: len(b) == 4}.or(first.lo, first.hi, anyRune)
	}
	low := span{firstLowSurrogate, lastSurrogate}
	if len(b) > 4 {
		marker := b[4:min(6, len(b))]
		second, ok := hexSpan(b[4+len(marker):], 4)
		if !ok || marker != `\u`[:len(marker)] {
			return character{}
		}
		low = span{max(low.lo, second.lo), min(low.hi, second.hi)}
		c.whole = len(b) == 10
	}
	high := span{max(first.lo, firstSurrogate), min(first.hi, firstLowSurrogate-1)}
	if high.lo > high.hi || low.lo > low.hi {
		return c
	}
	return c.or(utf16.DecodeRune(high.lo, low.lo), utf16.DecodeRune(high.hi, low.hi), anyRune)
}

// hexSpan returns the characters whose code, written with width digits, begins with digits.
func hexSpan(digits string, width int) (s span, ok bool) {
	var value int64
	for _, c := range []byte(digits) {
		digit := strings.IndexByte("0123456789abcdefABCDEF", c)
		if digit < 0 {
			return span{}, false
		}
		if digit >= 16 {
			digit -= 6
		}
		value = value<<4 | int64(digit)
	}
	missing := 4 * (width - len(digits))
	lo := value << missing
	hi := (value+1)<<missing - 1
	return span{rune(lo), rune(min(hi, unicode.MaxRune))}, lo <= unicode.MaxRune
}

// needEscapes holds the characters that some spelling cannot write as they are.
var needEscapes = []span{{0, ' ' - 1}, {'"', '"'}, {'\'', '\''}, {'\\', '\\'}}

// read takes x's byte into the character that f is reading, in pending. It reports whether there is a
// character that the byte can be part of and that fits accepts.
func (s spelling) read(x *stepper, f *frame, fits func(span) bool) (c character, ok bool) {
	if x.symbol < 0 || x.control {
		return c, false
	}
	f.pending += x.byteText()
	c = s.decode(f.pending)
	spans := c.spans[:c.n]
	if c.whole {
		f.pending = ""
	} else if f.pending == `\` && x.mode == steering {
		spans = needEscapes
	}
	for _, s := range spans {
		if fits(s) {
			return c, true
		}
	}
	return c, false
}
