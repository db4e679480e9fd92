package toolparsers

import (
	"cmp"
	"encoding/json"
	"html"
	"maps"
	"regexp"
	"slices"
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
	written := make([]string, len(calls))
	for i, call := range calls {
		written[i] = strings.NewReplacer(
			"{name}", call.Name, "{arguments}", s.writeArguments(call.Arguments),
			"{index}", strconv.Itoa(first+i), "{id}", call.ID, "{label}", call.ID,
		).Replace(laidOut(form))
	}
	return laidOut(s.Open) + strings.Join(written, laidOut(s.Separator)) + laidOut(s.Close)
}

// writeArguments spells a JSON object as Values says.
func (s Spelling) writeArguments(object string) string {
	var written []string
	switch s.Values {
	case PythonValues:
		for _, m := range members(object) {
			written = append(written, m.key+"="+s.respell(m.value))
		}
		return strings.Join(written, ", ")
	case TaggedValues:
		return s.writeTagged(members(object))
	case GemmaValues:
		return s.respell(object)
	default:
		return object
	}
}

func (s Spelling) writeTagged(arguments []member) string {
	written := make([]string, len(arguments))
	for i, m := range arguments {
		q := s.quotingOf(m.value)
		switch {
		case m.value[0] == '"':
			m.value = escape(unquote(m.value), q.Escapes)
		case m.value[0] == '{' && s.Tags.Item != "":
			m.value = s.writeTagged(members(m.value))
		case m.value[0] == '[' && s.Tags.Item != "":
			m.value = s.writeTagged(items(m.value, s.Tags.Item))
		}
		written[i] = laidOut(s.Tags.BeforeKey) + m.key + laidOut(q.AfterKey) + m.value + strings.ReplaceAll(q.AfterValue, "{key}", m.key)
	}
	return strings.Join(written, laidOut(s.Tags.Separator))
}

// quotings returns the tags around each type of value.
func (s Spelling) quotings() []Quoting {
	if len(s.Quotings) > 0 {
		return s.Quotings
	}
	return []Quoting{{Types: slices.Sorted(maps.Keys(typeNames)), AfterKey: s.Tags.AfterKey, AfterValue: s.Tags.AfterValue}}
}

// quotingOf returns the tags around a JSON value: of several, the last, which is for the most awkward strings.
func (s Spelling) quotingOf(value string) Quoting {
	all := s.quotings()
	for _, q := range slices.Backward(all) {
		if slices.ContainsFunc(q.Types, func(name string) bool { return typeNames[name] == typeOfJSON([]byte(value)) }) {
			return q
		}
	}
	return all[0]
}

func (s Spelling) quote() string { return cmp.Or(s.Tags.Quote, gemmaQuote) }

func escape(text string, escapes byte) string {
	switch escapes {
	case '\\':
		return string(appendEscaped(nil, text))
	case '&':
		return html.EscapeString(text)
	}
	return text
}

// items returns the items of a JSON array as members with one key.
func items(array, key string) (found []member) {
	var values []json.RawMessage
	_ = json.Unmarshal([]byte(array), &values) // it is a part of valid JSON
	for _, value := range values {
		found = append(found, member{key, string(value)})
	}
	return found
}

// jsonTokens matches the parts of valid JSON that other dialects spell differently.
var jsonTokens = regexp.MustCompile(`"(?:[^"\\]|\\.)*"(?:\s*:)?|true|false|null|\s+`)

var pythonKeywords = map[string]string{"true": "True", "false": "False", "null": "None"}

// respell writes valid JSON in PythonValues or GemmaValues.
func (s Spelling) respell(value string) string {
	dialect := s.Values
	return jsonTokens.ReplaceAllStringFunc(value, func(token string) string {
		text, isKey := strings.CutSuffix(token, ":")
		isString := token[0] == '"'
		switch {
		case dialect == GemmaValues && isKey:
			return unquote(text) + ":"
		case dialect == GemmaValues && isString && s.quote() != `"`:
			return s.quote() + unquote(text) + s.quote()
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
