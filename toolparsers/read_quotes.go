package toolparsers

import (
	"encoding/json"
	"strings"
)

// quoteSlips finds the end of a string in GemmaValues whose closing mark the model left out.
type quoteSlips struct {
	mark  string
	tail  string   // of the call, after its arguments
	keys  []string // that the tool declares
	ended bool     // the model has ended its turn
}

// maxQuoteSearch bounds how much is held to learn whether a string's mark is still to come.
const maxQuoteSearch = 1024

// endsString tells whether the window begins with the end of the arguments, or with the next of them.
func (q *quoteSlips) endsString(w window) verdict {
	end := "}" + q.tail
	if !isMarked(q.tail) {
		return no
	}
	if w.in[0] != ',' {
		w.last, w.ended = q.ended, q.ended
		_, v := w.matchAny([]pattern{exactly(end).then(words("$")), exactly(end).then(exactly(q.mark[:1]).glued())})
		return v
	}
	m, v := w.match(words(", NAME :"), q.keys)
	if v != yes {
		return v
	}
	// The string may only mention that key. Then the next mark closes it, where otherwise it opens a value.
	rest := window{in: w.in[m.length:min(len(w.in), m.length+maxQuoteSearch)]}
	at, length, v := rest.search(q.mark, end)
	after := rest.from(min(at+length, len(rest.in)))
	switch {
	case v == yes && rest.in[at] == '}':
		return yes
	case v == yes && after.in != "":
		before := trim(":" + rest.in[:at])
		opens := strings.HasSuffix(before, ":") || strings.HasSuffix(before, "[")
		if opens && after.in[0] != ',' && after.in[0] != '}' {
			return yes
		}
		return no
	case len(rest.in) < maxQuoteSearch && !q.ended:
		return maybe
	}
	return no
}

// isScalar tells whether the window begins with a whole number or keyword, and then the next item or none.
func isScalar(w window) verdict {
	n, v := w.matchRun(isWordByte)
	if v != yes {
		return v
	}
	if keywords[w.in[:n]] == "" && !json.Valid([]byte(w.in[:n])) {
		return no
	}
	rest := w.from(n)
	_, v = rest.from(rest.span(maxSpace, isSpace)).hasAny(",", "}", "]")
	return v
}
