package toolparsers

import (
	"encoding/json"
	"fmt"
	"strings"
)

// member is one member of a JSON object. The value is JSON text.
type member struct{ key, value string }

// members returns the members of a JSON object in order, up to its first fault.
func members(object string) []member {
	var found []member
	decoder := json.NewDecoder(strings.NewReader(object))
	if token, err := decoder.Token(); err != nil || token != json.Delim('{') {
		return nil
	}
	for decoder.More() {
		var value json.RawMessage
		key, err := decoder.Token()
		if err != nil || decoder.Decode(&value) != nil {
			break
		}
		found = append(found, member{fmt.Sprint(key), string(value)})
	}
	return found
}

// appendEscaped appends text as the inside of a JSON string, escaping only what must be.
func appendEscaped(out []byte, text string) []byte {
	for i := range len(text) {
		c := text[i]
		if c >= ' ' && c != '"' && c != '\\' {
			out = append(out, c)
		} else if short := strings.IndexByte("\"\\\n\r\t", c); short >= 0 {
			out = append(out, '\\', `"\nrt`[short])
		} else {
			out = fmt.Appendf(out, `\u%04x`, c)
		}
	}
	return out
}

func quote(text string) string { return string(append(appendEscaped([]byte{'"'}, text), '"')) }

// unquote decodes a JSON string, and returns anything else as it is.
func unquote(value string) string {
	var text string
	if json.Unmarshal([]byte(value), &text) != nil {
		return value
	}
	return text
}

// marshal encodes a value that was decoded from JSON, or is made of strings, and so cannot fail.
func marshal(value any) json.RawMessage {
	text, _ := json.Marshal(value)
	return text
}

// spaced lays valid JSON out as Python's json.dumps does, which is what models were trained on. Characters
// that the client's encoder chose to escape are written as themselves.
func spaced(value string) string {
	var out []byte
	for i := 0; i < len(value); i++ {
		switch c := value[i]; {
		case c == '"':
			start := i
			for i++; i < len(value)-1 && value[i] != '"'; i++ {
				if value[i] == '\\' {
					i++
				}
			}
			out = append(out, quote(unquote(value[start:min(i+1, len(value))]))...)
		case c == ',' || c == ':':
			out = append(out, c, ' ')
		case !isSpace(c):
			out = append(out, c)
		}
	}
	return string(out)
}
