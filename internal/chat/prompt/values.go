package prompt

import (
	"bytes"
	"encoding/json"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/ardanlabs/jinja"

	"verbatim/toolparsers"
)

// maxDepth bounds the nesting of JSON that becomes template values: templates walk it recursively.
const maxDepth = 128

// converter builds the template's values for one rendering, keeping key order and the kind of each number.
type converter struct {
	// standIns pairs a random integer with each number that 64 bits cannot hold.
	standIns []string
	bytes    int // of all that it has converted
}

func (c *converter) tools(tools []toolparsers.Tool) jinja.Value {
	return listOf(tools, func(tool toolparsers.Tool) jinja.Value { return c.fromJSON(tool.Definition) })
}

func listOf[T any](items []T, convert func(T) jinja.Value) jinja.Value {
	values := make([]jinja.Value, len(items))
	for i, item := range items {
		values[i] = convert(item)
	}
	return jinja.NewList(values)
}

func (c *converter) message(message toolparsers.Message) jinja.Value {
	c.bytes += len(message.Content) + len(message.Reasoning)
	value := jinja.NewDict()
	fields := value.AsDict()
	setIfAny := func(key, text string) {
		if text != "" {
			fields.Set(key, jinja.NewString(text))
		}
	}
	fields.Set("role", jinja.NewString(message.Role))
	fields.Set("content", jinja.NewString(message.Content))
	setIfAny("reasoning_content", message.Reasoning)
	if len(message.Calls) > 0 {
		fields.Set("tool_calls", listOf(message.Calls, c.call))
	}
	setIfAny("tool_call_id", message.CallID)
	setIfAny("name", message.Name)
	for _, key := range slices.Sorted(maps.Keys(message.Fields)) {
		fields.Set(key, c.fromJSON(message.Fields[key]))
	}
	return value
}

func (c *converter) call(call toolparsers.Call) jinja.Value {
	arguments := jinja.NewDict()
	if strings.TrimSpace(call.Arguments) != "" {
		arguments = c.fromJSON([]byte(call.Arguments))
		if !arguments.IsDict() {
			arguments = jinja.NewString(call.Arguments)
		}
	}
	function := jinja.NewDict()
	value := jinja.NewDict()
	function.AsDict().Set("name", jinja.NewString(call.Name))
	function.AsDict().Set("arguments", arguments)
	value.AsDict().Set("id", jinja.NewString(call.ID))
	value.AsDict().Set("type", jinja.NewString("function"))
	value.AsDict().Set("function", function)
	return value
}

// fromJSON returns an undefined value for text that is not JSON.
func (c *converter) fromJSON(raw []byte) jinja.Value {
	c.bytes += len(raw)
	if !json.Valid(raw) {
		return jinja.Undefined()
	}
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	return c.next(decoder, 0)
}

// next reads one value of valid JSON, so the decoder cannot fail. What is nested too deep stays JSON text.
func (c *converter) next(decoder *json.Decoder, depth int) jinja.Value {
	if depth > maxDepth {
		var raw json.RawMessage
		_ = decoder.Decode(&raw)
		return jinja.NewString(string(raw))
	}
	token, _ := decoder.Token()
	switch token := token.(type) {
	case json.Delim:
		return c.container(decoder, token, depth)
	case json.Number:
		return c.number(string(token))
	default:
		return jinja.FromGoValue(token)
	}
}

func (c *converter) container(decoder *json.Decoder, opening json.Delim, depth int) jinja.Value {
	value := jinja.NewList(nil)
	if opening == '{' {
		value = jinja.NewDict()
	}
	for decoder.More() {
		if value.IsList() {
			value.AsList().Append(c.next(decoder, depth+1))
			continue
		}
		key, _ := decoder.Token()
		value.AsDict().Set(key.(string), c.next(decoder, depth+1))
	}
	_, _ = decoder.Token()
	return value
}

func (c *converter) number(text string) jinja.Value {
	if strings.ContainsAny(text, ".eE") {
		if value, err := strconv.ParseFloat(text, 64); err == nil {
			return jinja.NewFloat(value)
		}
	} else if value, err := strconv.ParseInt(text, 10, 64); err == nil {
		return jinja.NewInt(value)
	}
	standIn := randomDigits()
	c.standIns = append(c.standIns, strconv.FormatInt(standIn, 10), text)
	return jinja.NewInt(standIn)
}

func (c *converter) restoreNumbers(text string) string {
	if len(c.standIns) == 0 {
		return text
	}
	return strings.NewReplacer(c.standIns...).Replace(text)
}

// randomDigits returns a number of 19 digits that no client can foresee.
func randomDigits() int64 {
	const lowest = 1e18
	return lowest + rand.Int64N(8*lowest)
}
