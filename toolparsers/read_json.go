package toolparsers

import (
	"encoding/json"
	"strings"
)

// jsonValue finds the end of one JSON value. It follows only strings and brackets, so that a model's
// mistake reaches the client as written. The one repair is to escape control characters in strings.
type jsonValue struct {
	depth             int
	inString, escaped bool
}

// scan writes the part of in that belongs to the value, and returns its length. The verdict is no if a
// marker stands where the value should go on.
func (v *jsonValue) scan(in string, write func(string)) (int, verdict) {
	written, at, result := 0, 0, maybe
	for ; at < len(in) && result == maybe; at++ {
		c := in[at]
		switch {
		case v.inString:
			if c < ' ' {
				write(in[written:at])
				write(escapeControl(c, v.escaped))
				written = at + 1
			}
			v.inString = v.escaped || c != '"'
			v.escaped = !v.escaped && c == '\\'
			if !v.inString && v.depth == 0 {
				result = yes
			}
		case c == '"':
			v.inString = true
		case c == '{' || c == '[':
			v.depth++
		case c == '<' || c == '`':
			write(in[written:at])
			return at, no
		case v.depth == 0 && (c == ',' || c == '}' || c == ']' || isSpace(c)): // after a number or a word
			write(in[written:at])
			return at, yes
		case c == '}' || c == ']':
			v.depth--
			if v.depth == 0 {
				result = yes
			}
		}
	}
	write(in[written:at])
	return at, result
}

func escapeControl(c byte, afterBackslash bool) string {
	escape := string(appendEscaped(nil, string(rune(c))))
	if afterBackslash {
		return escape[1:]
	}
	return escape
}

// jsonArguments reads an arguments object, or a JSON string that holds one, or null.
type jsonArguments struct {
	write  func(string)
	value  jsonValue
	begun  bool
	quoted bool
	inner  verdict // on the object inside the string
	filled bool    // the string is not blank
}

func (a *jsonArguments) read(s *scanner) verdict {
	if !a.begun {
		n, v := s.hasAny("{", `"`, "null")
		if v != yes {
			return v
		}
		a.begun = true
		a.quoted = s.in[0] == '"'
		a.inner = maybe
		if s.in[0] != '{' && s.take(n) == "null" {
			a.write("{}")
			return yes
		}
	}
	if a.quoted {
		return a.readQuoted(s)
	}
	n, v := a.value.scan(s.in, a.write)
	s.take(n)
	return v
}

func (a *jsonArguments) readQuoted(s *scanner) verdict {
	for s.in != "" {
		if s.in[0] == '"' {
			s.take(1)
			if !a.filled {
				a.write("{}")
				return yes
			}
			if a.inner == yes {
				return yes
			}
			return no
		}
		text, n := unescape(s.in)
		if n == 0 {
			break
		}
		s.take(n)
		if !a.filled {
			text = strings.TrimLeft(text, spaces)
			a.filled = text != ""
			if a.filled && text[0] != '{' {
				a.value.depth = 1 // not an object: forward it all, and never call it complete
			}
		}
		if a.inner == maybe {
			_, a.inner = a.value.scan(text, a.write)
		}
	}
	return maybe
}

// unescape decodes the plain run or the one escape that begins the inside of a JSON string. It returns
// the length read, which is 0 if the escape is unfinished.
func unescape(in string) (string, int) {
	if n := strings.IndexAny(in, `"\`); n < 0 {
		return in, len(in)
	} else if n > 0 {
		return in[:n], n
	}
	n := 2
	if strings.HasPrefix(in, `\u`) {
		n = 6
		if len(in) >= n && in[2]|0x20 == 'd' && strings.IndexByte("89abAB", in[3]) >= 0 { // a high surrogate
			if (window{in: in[n:]}).has(`\u`) != no {
				n = 12
			}
		}
	}
	if len(in) < n {
		return "", 0
	}
	if in[1] == '"' || in[1] == '\\' {
		return in[1:2], 2
	}
	var text string
	if json.Unmarshal([]byte(`"`+in[:n]+`"`), &text) != nil {
		return `\`, 1
	}
	return text, n
}

// readJSON reads the arguments of a call whose opener gave the name.
func readJSON(s *scanner, _ bool) state {
	arguments := jsonArguments{write: s.writeArguments}
	return func() bool {
		if !arguments.begun && !s.skipSpace() && !s.last {
			return false
		}
		switch v := arguments.read(s); {
		case v == maybe:
			return false
		case v == yes:
			s.endCall()
			return s.then(s.afterCall)
		case arguments.begun:
			return s.abandon()
		}
		return s.then(s.withoutArguments)
	}
}

// withoutArguments ends a call that has a name and nothing else, if it is closed.
func (s *scanner) withoutArguments() bool {
	switch s.atBoundary() {
	case maybe:
		return false
	case no:
		return s.abandon()
	default:
		s.writeArguments("{}")
		s.endCall()
		return s.then(s.afterCall)
	}
}
