package toolparsers

import (
	"cmp"
	"encoding/json"
	"math/big"
	"strconv"
	"strings"
)

const (
	maxDepth   = 1000
	gemmaQuote = `<|"|>`
)

// expectation is what a literal may go on with.
type expectation int

const (
	wantValue expectation = iota
	wantKey
	wantColon
	wantComma
	wantNothing
)

// literal turns one Python, Gemma or JSON value into valid JSON as it arrives.
type literal struct {
	dialect Values
	out     []byte // the JSON so far; the owner may empty it
	want    expectation
	closers []byte // of the open containers; '=' stands for a Python argument list
	comma   bool   // a comma is owed, if another item follows
	quote   string // that ends the open string
	raw     bool   // the open string has no escapes
	word    []byte // the number or keyword being read

	mark  string      // around Gemma's strings, which have no escapes
	slips *quoteSlips // nil where a string needs both its marks
}

// readLiteral returns a reader of a spelling's arguments: PythonValues from after the parenthesis, or GemmaValues,
// which tail follows.
func readLiteral(spelling Spelling, tail string) reader {
	return func(s *scanner, _ bool) state {
		l := literal{dialect: spelling.Values}
		if l.dialect == PythonValues {
			l.push('=', '{', wantKey)
		} else if mark := spelling.quote(); mark != `"` && mark != "'" {
			l.mark = mark
			if !s.tool.Strict { // a constraint lets a strict tool's strings hold what looks like a slip
				l.slips = &quoteSlips{mark: mark, tail: trim(laidOut(tail)), keys: newSchema(s.tool.Parameters).keys()}
			}
		}
		return func() bool {
			if l.slips != nil {
				l.slips.ended = s.ended
			}
			n, v := l.read(s.in)
			s.take(n)
			s.writeArguments(string(l.out))
			l.out = l.out[:0]
			if v != yes {
				return v == no && s.abandon()
			}
			s.endCall()
			return s.then(s.afterCall)
		}
	}
}

// read consumes what it can of in. The verdict is yes once the value is complete. It never guesses at an
// unfinished key, escape or quote, even at the end of a reply.
func (l *literal) read(in string) (int, verdict) {
	w := window{in: in}
	at := 0
	for l.want != wantNothing {
		if at == len(w.in) {
			return at, maybe
		}
		n, v := l.step(w.from(at))
		if v != yes {
			return at, v
		}
		at += n
	}
	return at, yes
}

// step reads one piece from a window that is not empty.
func (l *literal) step(w window) (int, verdict) {
	switch c := w.in[0]; {
	case l.quote != "":
		return l.inString(w)
	case len(l.word) > 0:
		return l.inWord(w)
	case isSpace(c):
		return 1, yes
	case l.want == wantColon && (c == ':' || c == '='):
		l.out = append(l.out, ": "...)
		l.want = wantValue
		return 1, yes
	case l.want == wantColon:
		return 0, no
	case l.closes(c):
		l.pop()
		return 1, yes
	case l.want == wantComma && c == ',':
		l.comma, l.want = true, wantKey
		if !l.inObject() {
			l.want = wantValue
		}
		return 1, yes
	case l.want == wantComma:
		return 0, no
	}
	return l.atItem(w)
}

func (l *literal) top() byte {
	if len(l.closers) == 0 {
		return 0
	}
	return l.closers[len(l.closers)-1]
}

func (l *literal) inObject() bool { return l.top() == '}' || l.top() == '=' }

func (l *literal) closes(c byte) bool {
	if len(l.closers) == 0 || l.inObject() && l.want == wantValue {
		return false
	}
	if l.top() == '=' {
		return c == ')'
	}
	return c == l.top()
}

func (l *literal) push(closer, opener byte, want expectation) {
	l.closers = append(l.closers, closer)
	l.out = append(l.out, opener)
	l.want = want
}

func (l *literal) pop() {
	closer := byte(']')
	if l.inObject() {
		closer = '}'
	}
	l.closers = l.closers[:len(l.closers)-1]
	l.out = append(l.out, closer)
	l.comma = false
	l.want = wantValue
	l.endItem()
}

func (l *literal) endItem() {
	switch {
	case l.want == wantKey:
		l.want = wantColon
	case len(l.closers) == 0:
		l.want = wantNothing
	default:
		l.want = wantComma
	}
}

// atItem begins a key or a value.
func (l *literal) atItem(w window) (int, verdict) {
	if l.comma {
		l.out = append(l.out, ", "...)
		l.comma = false
	}
	if n, v := l.atString(w); v != no {
		return n, v
	}
	switch c := w.in[0]; {
	case l.want == wantKey:
		return l.atBareKey(w)
	case len(l.closers) == maxDepth:
		return 0, no
	case c == '{':
		l.push('}', '{', wantKey)
	case c == '[':
		l.push(']', '[', wantValue)
	case c == '(' && l.dialect == PythonValues:
		l.push(')', '[', wantValue)
	case l.slips != nil && isScalar(w) != yes:
		if isScalar(w) == maybe {
			return 0, maybe
		}
		l.quote, l.raw = l.mark, false // the opening mark was left out
		l.out = append(l.out, '"')
		return 0, yes
	case isWordByte(c):
		l.word = append(l.word, c)
	default:
		return 0, no
	}
	return 1, yes
}

func (l *literal) atBareKey(w window) (int, verdict) {
	if l.dialect == JSONValues {
		return 0, no
	}
	ends := ":\n{}[],"
	if l.top() == '=' {
		ends = "=\n{}[](),"
	}
	n, v := w.matchRun(func(c byte) bool { return strings.IndexByte(ends, c) < 0 })
	if v == yes {
		l.out = append(l.out, quote(strings.TrimRight(w.in[:n], spaces))...)
		l.endItem()
	}
	return n, v
}

func (l *literal) atString(w window) (int, verdict) {
	prefix := 0
	if l.dialect == PythonValues && w.in[0] == 'r' {
		prefix = 1
	}
	n, v := w.from(prefix).hasAny(cmp.Or(l.mark, `"""`), `"""`, `'''`, `"`, `'`)
	if v != yes {
		return 0, v
	}
	l.quote = w.in[prefix : prefix+n]
	l.raw = prefix > 0
	l.out = append(l.out, '"')
	return prefix + n, yes
}

func (l *literal) inString(w window) (int, verdict) {
	n, v := len(l.quote), w.has(l.quote)
	mayLoseMark := l.slips != nil && l.quote == l.mark && len(l.closers) == 1
	if v == no && mayLoseMark {
		n, v = 0, l.slips.endsString(w)
	}
	switch v {
	case maybe:
		return 0, maybe
	case yes:
		l.out = append(l.out, '"')
		l.quote = ""
		l.endItem()
		return n, yes
	case no:
	}
	if w.in[0] == '\\' && l.quote != l.mark {
		return l.atEscape(w)
	}
	n = 1 + w.from(1).span(len(w.in), func(c byte) bool {
		return c != l.quote[0] && c != '\\' && (!mayLoseMark || c != ',' && c != '}')
	})
	l.out = appendEscaped(l.out, w.in[:n])
	return n, yes
}

var simpleEscapes = map[byte]string{
	'n': "\n", 't': "\t", 'r': "\r", 'b': "\b", 'f': "\f", 'a': "\a", 'v': "\v",
	'\\': `\`, '\'': "'", '"': `"`, '\n': "",
}

func (l *literal) atEscape(w window) (int, verdict) {
	if len(w.in) < 2 {
		return 0, maybe
	}
	c := w.in[1]
	text, simple := simpleEscapes[c]
	switch {
	case l.raw && simple:
		text = w.in[:2]
	case simple:
	case c == '/' && l.dialect == JSONValues:
		text = "/"
	case l.raw:
		l.out = append(l.out, `\\`...)
		return 1, yes
	default:
		return l.atNumericEscape(w)
	}
	l.out = appendEscaped(l.out, text)
	return 2, yes
}

// atNumericEscape reads \xHH, \uHHHH, \UHHHHHHHH or \OOO. As in Python, an unknown escape keeps its backslash.
func (l *literal) atNumericEscape(w window) (int, verdict) {
	start := 2
	base := 16
	digits := "0123456789abcdefABCDEF"
	most := 0
	if i := strings.IndexByte("xuU", w.in[1]); i >= 0 {
		most = 2 << i
	} else {
		start = 1
		base = 8
		digits = "01234567"
		most = 3
	}
	n := w.from(start).span(most, func(c byte) bool { return strings.IndexByte(digits, c) >= 0 })
	if n < most && start+n == len(w.in) {
		return 0, maybe
	}
	code, err := strconv.ParseInt(w.in[start:start+n], base, 32)
	switch {
	case err != nil || base == 16 && n < most:
		l.out = append(l.out, `\\`...)
		return 1, yes
	case w.in[1] == 'u':
		l.out = append(l.out, w.in[:start+n]...) // as written, so that surrogates stay paired
	default:
		l.out = appendEscaped(l.out, string(rune(code)))
	}
	return start + n, yes
}

func isWordByte(c byte) bool { return isAlphanumeric(c) || strings.IndexByte("+-._", c) >= 0 }

var keywords = map[string]string{
	"true": "true", "True": "true", "false": "false", "False": "false", "null": "null", "None": "null",
}

func (l *literal) inWord(w window) (int, verdict) {
	if c := w.in[0]; isWordByte(c) {
		if l.word[0] > '9' && len(l.word) == len("false") {
			return 0, no
		}
		l.word = append(l.word, c)
		return 1, yes
	}
	word := string(l.word)
	if keyword, ok := keywords[word]; ok {
		word = keyword
	} else if l.dialect == PythonValues {
		word = pythonNumber(word)
	}
	if !json.Valid([]byte(word)) {
		return 0, no
	}
	l.out = append(l.out, word...)
	l.word = l.word[:0]
	l.endItem()
	return 0, yes
}

// pythonNumber respells the numbers that Python has and JSON lacks: +1, 1_000, .5, 5. and 0xff.
func pythonNumber(word string) string {
	if len(word) <= maxName && strings.ContainsAny(word, "xXoObB") {
		if n, ok := new(big.Int).SetString(word, 0); ok {
			return n.String()
		}
	}
	word = strings.ReplaceAll(strings.TrimPrefix(word, "+"), "_", "")
	whole, fraction, found := strings.Cut(word, ".")
	if !found {
		return word
	}
	if whole == "" || whole == "-" {
		whole += "0"
	}
	if fraction == "" || !isDigit(fraction[0]) {
		fraction = "0" + fraction
	}
	return whole + "." + fraction
}
