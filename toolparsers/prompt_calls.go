package toolparsers

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// usualSpace matches the one placeholder that only this package uses: white space in braces is optional,
// like {_}, and is how the family usually lays the call out.
var usualSpace = regexp.MustCompile(`\{(\s+)\}`)

// callObject is the pattern of a JSON object that holds a call, with further members before and after.
func callObject(before, nameKey, argumentsKey, after string) string {
	return `{{_}` + before + `"` + nameKey + `":{ }"{name}",{ }"` + argumentsKey + `":{ }{arguments}` + after + `{_}}`
}

// writeCalls spells calls as the model would, in one of the Call patterns, numbered from first.
func (s Spelling) writeCalls(form string, calls []Call, first int) string {
	usual := func(p string) string { return strings.ReplaceAll(usualSpace.ReplaceAllString(p, "$1"), "{_}", "") }
	written := make([]string, len(calls))
	for i, call := range calls {
		written[i] = strings.NewReplacer(
			"{name}", call.Name, "{arguments}", s.writeArguments(call.Arguments),
			"{index}", strconv.Itoa(first+i), "{id}", call.ID,
		).Replace(usual(form))
	}
	return usual(s.Open) + strings.Join(written, usual(s.Separator)) + usual(s.Close)
}

// writeArguments spells a JSON object as Values says.
func (s Spelling) writeArguments(object string) string {
	var written []string
	switch s.Values {
	case PythonValues:
		for _, m := range members(object) {
			written = append(written, m.key+"="+respell(m.value, PythonValues))
		}
		return strings.Join(written, ", ")
	case TaggedValues:
		for _, m := range members(object) {
			if m.value[0] == '"' {
				m.value = unquote(m.value)
			}
			written = append(written, s.Tags.BeforeKey+m.key+s.Tags.AfterKey+m.value+s.Tags.AfterValue)
		}
		return strings.Join(written, "")
	case GemmaValues:
		return respell(object, GemmaValues)
	default:
		return object
	}
}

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

// jsonTokens matches the parts of valid JSON that other dialects spell differently.
var jsonTokens = regexp.MustCompile(`"(?:[^"\\]|\\.)*"(?:\s*:)?|true|false|null|\s+`)

var pythonKeywords = map[string]string{"true": "True", "false": "False", "null": "None"}

// respell writes valid JSON in PythonValues or GemmaValues.
func respell(value string, dialect Values) string {
	return jsonTokens.ReplaceAllStringFunc(value, func(token string) string {
		text, isKey := strings.CutSuffix(token, ":")
		isString := token[0] == '"'
		switch {
		case dialect == GemmaValues && isKey:
			return unquote(text) + ":"
		case dialect == GemmaValues && isString:
			return gemmaQuote + unquote(text) + gemmaQuote
		case dialect == GemmaValues:
			return strings.TrimSpace(token)
		case isString:
			return quote(unquote(text)) + token[len(text):]
		case pythonKeywords[token] != "":
			return pythonKeywords[token]
		}
		return token
	})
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
