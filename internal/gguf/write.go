package gguf

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"slices"

	parser "github.com/gpustack/gguf-parser-go"
)

const (
	version          = 3
	defaultAlignment = 32
)

// Type is ggml's number for the way that a tensor stores its weights.
type Type uint32

// Some tensor types.
const (
	F32 Type = 0
	F16 Type = 1
	Q8  Type = 8  // Q8_0
	Q4K Type = 12 // Q4_K
	Q5K Type = 13 // Q5_K
	Q6K Type = 14 // Q6_K
)

// Block returns how many weights one block of the type holds, and in how many bytes.
func (t Type) Block() (weights, size int) {
	trait, _ := parser.GGMLType(t).Trait()
	return int(trait.BlockSize), int(trait.TypeSize)
}

// String returns ggml's name for the type.
func (t Type) String() string { return parser.GGMLType(t).String() }

// Field is one entry of metadata. Its value is a uint32, int32, float32, bool or string, or a slice of one of them.
type Field struct {
	Key   string
	Value any
}

// Tensor is one named array of weights.
type Tensor struct {
	Name  string
	Shape []int // outermost dimension first, as in PyTorch
	Type  Type
	// Data is called once, when the tensor's turn comes, so that a model never has to be in memory whole.
	Data func() ([]byte, error)
}

// Size returns the number of bytes that Data must return.
func (t Tensor) Size() int {
	count := 1
	for _, n := range t.Shape {
		count *= n
	}
	weights, size := t.Type.Block()
	return count / weights * size
}

// Write writes a whole file.
func Write(w io.Writer, fields []Field, tensors []Tensor) error {
	header, err := encodeHeader(fields, tensors)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(w)
	if err := writeAligned(out, header); err != nil {
		return err
	}
	for _, tensor := range tensors {
		data, err := tensor.Data()
		if err != nil {
			return fmt.Errorf("tensor %s: %w", tensor.Name, err)
		}
		if len(data) != tensor.Size() {
			return fmt.Errorf("tensor %s has %d bytes, and its shape needs %d", tensor.Name, len(data), tensor.Size())
		}
		if err := writeAligned(out, data); err != nil {
			return err
		}
	}
	return out.Flush()
}

func padding(size int) int { return -size & (defaultAlignment - 1) }

func writeAligned(w io.Writer, data []byte) error {
	if _, err := w.Write(data); err != nil {
		return err
	}
	_, err := w.Write(make([]byte, padding(len(data))))
	return err
}

func encodeHeader(fields []Field, tensors []Tensor) ([]byte, error) {
	header := bytes.NewBufferString(magic)
	put(header, uint32(version), uint64(len(tensors)), uint64(len(fields)))
	for _, field := range fields {
		code, count := describe(field.Value)
		switch {
		case code == unsupported:
			return nil, fmt.Errorf("metadata %s has the unsupported type %T", field.Key, field.Value)
		case count == scalar:
			put(header, field.Key, code, field.Value)
		default:
			put(header, field.Key, array, code, uint64(count), field.Value)
		}
	}
	offset := 0
	for _, tensor := range tensors {
		put(header, tensor.Name, uint32(len(tensor.Shape)))
		for _, n := range slices.Backward(tensor.Shape) {
			put(header, uint64(n))
		}
		put(header, tensor.Type, uint64(offset))
		offset += tensor.Size() + padding(tensor.Size())
	}
	return header.Bytes(), nil
}

const (
	unsupported = ^ValueType(0)
	scalar      = -1 // the count of a value that is no array
)

// describe returns the type code of a value or of its elements, and their count.
func describe(value any) (code ValueType, count int) {
	switch v := value.(type) {
	case uint32:
		return Uint32, scalar
	case int32:
		return Int32, scalar
	case float32:
		return Float32, scalar
	case bool:
		return Bool, scalar
	case string:
		return String, scalar
	case []uint32:
		return Uint32, len(v)
	case []int32:
		return Int32, len(v)
	case []float32:
		return Float32, len(v)
	case []bool:
		return Bool, len(v)
	case []string:
		return String, len(v)
	default:
		return unsupported, scalar
	}
}

func put(out *bytes.Buffer, values ...any) {
	for _, value := range values {
		switch v := value.(type) {
		case string:
			put(out, uint64(len(v)))
			out.WriteString(v)
		case []string:
			for _, s := range v {
				put(out, s)
			}
		default:
			_ = binary.Write(out, binary.LittleEndian, v) // fails only for types that describe refuses
		}
	}
}
