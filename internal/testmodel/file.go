// Package testmodel writes GGUF models for tests and benchmarks: scripted ones, whose weights make them say
// chosen tokens, and ones with random weights.
package testmodel

import (
	"encoding/binary"
	"errors"
	"os"
	"slices"

	"verbatim/internal/gguf"
)

// file is a model under construction.
type file struct {
	arch    string
	fields  []gguf.Field
	tensors []gguf.Tensor
	weights map[string][]float32 // of the tensors that floats has added
}

func newFile(arch, name string) *file {
	f := &file{arch: arch, weights: map[string][]float32{}}
	f.set("general.architecture", arch)
	f.set("general.name", name)
	return f
}

// set adds or replaces a field. An int is stored as a uint32 and a float64 as a float32, as the engine expects.
func (f *file) set(key string, value any) {
	switch v := value.(type) {
	case int:
		value = uint32(v)
	case float64:
		value = float32(v)
	}
	f.fields = slices.DeleteFunc(f.fields, func(field gguf.Field) bool { return field.Key == key })
	f.fields = append(f.fields, gguf.Field{Key: key, Value: value})
}

// param sets one of the architecture's own fields.
func (f *file) param(key string, value any) { f.set(f.arch+"."+key, value) }

// floats adds an F32 tensor of zeros and returns its weights, which the caller may change until the file is written.
func (f *file) floats(name string, shape ...int) []float32 {
	tensor := gguf.Tensor{Name: name, Shape: shape, Type: gguf.F32}
	weights := make([]float32, tensor.Size()/4)
	tensor.Data = func() ([]byte, error) { return binary.Append(nil, binary.LittleEndian, weights) }
	f.tensors = append(f.tensors, tensor)
	f.weights[name] = weights
	return weights
}

// ones adds a vector of ones, such as the weights of a neutral norm.
func (f *file) ones(name string, size int) {
	fill(f.floats(name, size), func() float64 { return 1 })
}

func fill(weights []float32, next func() float64) {
	for i := range weights {
		weights[i] = float32(next())
	}
}

func (f *file) write(path string) error {
	out, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(gguf.Write(out, f.fields, f.tensors), out.Close())
}
