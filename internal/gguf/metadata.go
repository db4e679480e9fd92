package gguf

import (
	"encoding/binary"
	"math"
)

// ValueType is GGUF's number for the type of a metadata value.
type ValueType uint32

// The types of metadata values.
const (
	Uint8 ValueType = iota
	Int8
	Uint16
	Int16
	Uint32
	Int32
	Float32
	Bool
	String
	array
	Uint64
	Int64
	Float64
)

// The values of tokenizer.ggml.token_type.
const (
	TokenUnknown     = 2
	TokenControl     = 3
	TokenUserDefined = 4
	TokenByte        = 6
)

var widths = map[ValueType]uint64{
	Uint8: 1, Int8: 1, Bool: 1, Uint16: 2, Int16: 2, Uint32: 4, Int32: 4, Float32: 4, Uint64: 8, Int64: 8, Float64: 8,
}

// Value is a scalar, held as one element, or an array.
type Value struct {
	Type    ValueType // of the elements
	IsArray bool
	Len     int
	// A vocabulary is held in two allocations, since the front reads headers and should stay small.
	raw  []byte
	ends []uint32 // of the strings in raw; nil for the merges, which are long and of use only to the engine
}

// Bytes returns an element of a value of strings. It must not be changed.
func (v Value) Bytes(i int) []byte {
	if i == 0 {
		return v.raw[:v.ends[0]]
	}
	return v.raw[v.ends[i-1]:v.ends[i]]
}

// Strings returns the elements of a value of strings, and nil for any other.
func (v Value) Strings() (texts []string) {
	for i := range v.ends {
		texts = append(texts, string(v.Bytes(i)))
	}
	return texts
}

// EachInt yields the index and the value of each element of an integer or boolean value, and nothing for any other.
func (v Value) EachInt(yield func(int, int64) bool) {
	width := int(widths[v.Type])
	if v.raw == nil || width == 0 || v.Type == Float32 || v.Type == Float64 {
		return
	}
	signed := v.Type == Int8 || v.Type == Int16 || v.Type == Int32
	for i := range v.Len {
		var word [8]byte
		copy(word[:], v.raw[i*width:(i+1)*width])
		n := int64(binary.LittleEndian.Uint64(word[:]))
		if spare := 64 - 8*width; signed {
			n = n << spare >> spare
		}
		if !yield(i, n) {
			return
		}
	}
}

// Ints returns the elements of an integer or boolean value, and nil for any other.
func (v Value) Ints() (ints []int64) {
	for _, n := range v.EachInt {
		ints = append(ints, n)
	}
	return ints
}

// Metadata holds a file's values by key.
type Metadata map[string]Value

// Text returns a string value, or "" where there is none.
func (m Metadata) Text(key string) string {
	if v := m[key]; v.Type == String && !v.IsArray {
		return string(v.Bytes(0))
	}
	return ""
}

// Int returns a single integer or boolean.
func (m Metadata) Int(key string) (int64, bool) {
	if v := m[key]; !v.IsArray {
		if ints := v.Ints(); ints != nil {
			return ints[0], true
		}
	}
	return 0, false
}

// Float returns a single number of any type.
func (m Metadata) Float(key string) (float64, bool) {
	switch v := m[key]; {
	case v.IsArray:
		return 0, false
	case v.Type == Float32:
		return float64(math.Float32frombits(binary.LittleEndian.Uint32(v.raw))), true
	case v.Type == Float64:
		return math.Float64frombits(binary.LittleEndian.Uint64(v.raw)), true
	}
	n, ok := m.Int(key)
	return float64(n), ok
}

// Scalar returns a single value in the Go type that suits it, and nil for an array or a number that is not finite.
func (m Metadata) Scalar(key string) any {
	number, isNumber := m.Float(key)
	integer, isInteger := m.Int(key)
	switch v := m[key]; {
	case v.Type == String && !v.IsArray:
		return m.Text(key)
	case isInteger && v.Type == Bool:
		return integer != 0
	case isInteger:
		return integer
	case !isNumber || math.IsNaN(number) || math.IsInf(number, 0):
		return nil
	case v.Type == Float32:
		return float32(number)
	default:
		return number
	}
}

func (r *reader) value(key string) Value {
	v := Value{Type: ValueType(r.uint(4)), Len: 1}
	if v.Type == array {
		v.IsArray = true
		v.Type = ValueType(r.uint(4))
		limit := uint64(maxValueBytes)
		if v.Type == String {
			limit = maxStrings
		}
		v.Len = int(r.count("elements in one array", limit))
	}
	switch width, fixed := widths[v.Type]; {
	case fixed:
		v.raw = r.bytes(uint64(v.Len) * width)
	case v.Type != String:
		r.corrupt("metadata %.80q has the unknown type %d", key, v.Type)
	case v.IsArray && key == "tokenizer.ggml.merges":
		for i := 0; i < v.Len && r.err == nil; i++ {
			r.skipString()
		}
	default:
		v.ends = make([]uint32, 0, min(v.Len, maxEntries))
		for len(v.ends) < v.Len && r.err == nil {
			v.raw = r.appendString(v.raw)
			v.ends = append(v.ends, uint32(len(v.raw)))
		}
	}
	return v
}

// Sees reports whether the file is a projector for pictures. Some only hear.
func (m Metadata) Sees() bool {
	_, found := m.Int("clip.vision.block_count")
	return found && m.Text("general.architecture") == "clip"
}
