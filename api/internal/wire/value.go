package wire

import (
	"bytes"
	"encoding/json"
	"encoding/json/jsontext"
	"fmt"
	"iter"
	"math"
	"slices"
	"strconv"
	"strings"

	"verbatim/internal/chat"
	"verbatim/internal/conversation"
)

// Value is a place in a request's JSON. Null and absent are alike. Reading it as the wrong type gives a zero
// result and records an error that names the field; the first such error is the whole request's Err.
type Value struct {
	raw     json.RawMessage // valid JSON, or nil
	parent  *Value
	key     string
	index   int // in the parent's list, from one
	reading *reading
}

// reading is what all values of a request share.
type reading struct {
	err    *chat.Error
	images *conversation.Images // nil unless the model sees
}

// Err returns the first fault found anywhere in the request, or nil.
func (v Value) Err() error {
	if v.reading.err == nil {
		return nil
	}
	return v.reading.err
}

// Path names the field, as in messages[2].content.
func (v Value) Path() string {
	switch {
	case v.parent == nil:
		return ""
	case v.index > 0:
		return fmt.Sprintf("%s[%d]", v.parent.Path(), v.index-1)
	default:
		return strings.TrimPrefix(fmt.Sprintf("%s.%.100s", v.parent.Path(), v.key), ".")
	}
}

// Failf records that the field is wrong, unless a fault is already known.
func (v Value) Failf(format string, args ...any) {
	if v.reading.err == nil {
		v.reading.err = chat.Invalidf(v.Path(), format, args...)
		if v.parent == nil {
			v.reading.err = badBody(format, args...)
		}
	}
}

// Key is the name of the field in its object.
func (v Value) Key() string { return v.key }

// Raw returns the JSON as the client wrote it, or nil.
func (v Value) Raw() json.RawMessage { return v.raw }

// Present reports whether the field is there and not null.
func (v Value) Present() bool { return v.raw != nil }

// Required records a fault if the field is absent.
func (v Value) Required() Value {
	if !v.Present() {
		v.Failf("is required")
	}
	return v
}

// Or returns the other field if this one is absent.
func (v Value) Or(other Value) Value {
	if v.Present() {
		return v
	}
	return other
}

// IsString reports whether the field is a string.
func (v Value) IsString() bool { return v.Present() && v.raw[0] == '"' }

// IsBool reports whether the field is true or false.
func (v Value) IsBool() bool { return v.Present() && (v.raw[0] == 't' || v.raw[0] == 'f') }

// IsList reports whether the field is an array.
func (v Value) IsList() bool { return v.Present() && v.raw[0] == '[' }

// IsObject reports whether the field is an object.
func (v Value) IsObject() bool { return v.Present() && v.raw[0] == '{' }

// is reports whether the field is there and has the wanted type, and records a fault if it has another.
func (v Value) is(right bool, wanted string) bool {
	if v.Present() && !right {
		v.Failf("must be %s, not %.40s", wanted, v.raw)
	}
	return v.Present() && right
}

// Text reads a string. Half a surrogate pair becomes U+FFFD.
func (v Value) Text() (text string) {
	if v.is(v.IsString(), "a string") {
		_ = json.Unmarshal(v.raw, &text) // it is valid
	}
	return text
}

// Keyword reads a string that names one of a few choices, so that case and spaces do not count.
func (v Value) Keyword() string { return strings.ToLower(strings.TrimSpace(v.Text())) }

// scalar returns a number or boolean as it is spelled. Forms and shell scripts put those in quotes.
func (v Value) scalar() string {
	if v.IsString() {
		return strings.TrimSpace(v.Text())
	}
	return string(v.raw)
}

// Bool reads a boolean, which is false if absent.
func (v Value) Bool() bool {
	value, err := strconv.ParseBool(v.scalar())
	return v.is(err == nil, "true or false") && value
}

// BoolOr reads a boolean, or returns the fallback if it is absent.
func (v Value) BoolOr(fallback bool) bool {
	if !v.Present() {
		return fallback
	}
	return v.Bool()
}

// OptionalBool reads a boolean, or returns nil.
func (v Value) OptionalBool() *bool {
	if !v.Present() {
		return nil
	}
	return new(v.Bool())
}

// Float reads a number within limits, or returns nil.
func (v Value) Float(lowest, highest float64) *float32 {
	value, err := strconv.ParseFloat(v.scalar(), 64)
	if err == nil && lowest <= value && value <= highest {
		return new(float32(value))
	}
	v.is(false, fmt.Sprintf("a number from %v to %v", lowest, highest))
	return nil
}

// Int reads a whole number within limits, or returns nil. It may be spelled 50.0, and one beyond 64 bits counts
// as the largest.
func (v Value) Int(lowest, highest int) *int {
	value, err := strconv.Atoi(v.scalar())
	if err != nil {
		var number float64
		number, err = strconv.ParseFloat(v.scalar(), 64)
		if number != math.Trunc(number) {
			err = strconv.ErrSyntax
		}
		value = int(max(number, math.MinInt))
		if number >= math.MaxInt {
			value = math.MaxInt
		}
	}
	switch {
	case err == nil && lowest <= value && value <= highest:
		return &value
	case highest == math.MaxInt:
		v.is(false, fmt.Sprintf("a whole number, %d or more", lowest))
	default:
		v.is(false, fmt.Sprintf("a whole number from %d to %d", lowest, highest))
	}
	return nil
}

// OrZero returns what a pointer points to, or zero.
func OrZero[T any](pointer *T) (value T) {
	if pointer != nil {
		value = *pointer
	}
	return value
}

// MaxItems bounds every array or object that has no limit of its own.
const MaxItems = 1 << 16

// List reads an array.
func (v Value) List() []Value { return v.AtMost(MaxItems) }

// AtMost reads an array, and stops at the first item too many.
func (v Value) AtMost(limit int) []Value {
	if !v.is(v.IsList(), "an array") {
		return nil
	}
	return slices.Collect(v.children(limit))
}

// OneOrMany reads an array, or a value that stands for an array of itself.
func (v Value) OneOrMany() []Value { return v.OneOrAtMost(MaxItems) }

// OneOrAtMost is OneOrMany with a limit.
func (v Value) OneOrAtMost(limit int) []Value {
	if v.Present() && !v.IsList() {
		return []Value{v}
	}
	return v.AtMost(limit)
}

// Object is a JSON object's fields in the client's order.
type Object struct {
	Value
	Fields []Value
}

// Object reads an object.
func (v Value) Object() Object {
	if !v.is(v.IsObject(), "an object") {
		return Object{Value: v}
	}
	return Object{Value: v, Fields: slices.Collect(v.children(MaxItems))}
}

// Get returns a field, which may be absent. Of two with one name the last counts.
func (o Object) Get(key string) Value {
	for i := len(o.Fields) - 1; i >= 0; i-- {
		if o.Fields[i].key == key {
			return o.Fields[i]
		}
	}
	return Value{parent: &o.Value, key: key, reading: o.reading}
}

// children splits valid JSON, so the decoder cannot fail.
func (v Value) children(limit int) iter.Seq[Value] {
	return func(yield func(Value) bool) {
		decoder := jsontext.NewDecoder(bytes.NewBuffer(v.raw), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
		_, _ = decoder.ReadToken()
		for count := 1; decoder.PeekKind() != ']' && decoder.PeekKind() != '}'; count++ {
			if count > limit {
				v.Failf("has more than the limit of %d items", limit)
			}
			if v.reading.err != nil { // the request is lost, so the rest is not worth reading
				return
			}
			child := Value{parent: &v, reading: v.reading}
			if v.IsList() {
				child.index = count
			} else {
				name, _ := decoder.ReadToken()
				child.key = name.String()
			}
			raw, err := decoder.ReadValue()
			if end := int(decoder.InputOffset()); raw.Kind() != 'n' {
				child.raw = v.raw[end-len(raw) : end : end]
			}
			if err != nil || !yield(child) {
				return
			}
		}
	}
}
